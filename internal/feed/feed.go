// Package feed turns DataHub's change events into campaigns.
package feed

import (
	"context"
	"errors"

	"github.com/glassbox/glassbox/internal/changelog"
	"github.com/glassbox/glassbox/internal/system"
)

// Message is one delivery: an event, or the reason why it is none.
type Message struct {
	Event *changelog.Event
	Err   error  // why it is malformed, without quoting it
	Raw   []byte // as delivered; kept aside if it is malformed
	Where string // its place in the source, such as a topic, partition and offset
}

// Source delivers events at least once.
type Source interface {
	// Next waits for a batch, which may be empty. It returns io.EOF if the source has an end and has reached it. An
	// error of the family fault.Unavailable is an outage, and is tried again; any other ends the watch.
	Next(ctx context.Context) ([]Message, error)
	// Commit moves the position past all that Next has returned. Its errors are treated as Next's are.
	Commit(ctx context.Context) error
	Close() error
}

// Options are the settings of a watch.
type Options struct{}

// Summary counts what a watch did.
type Summary struct {
	Events      int64 `json:"events"`
	Changes     int64 `json:"changes"`
	Campaigns   int64 `json:"campaigns"`
	Quarantined int64 `json:"quarantined"`
	Ignored     int64 `json:"ignored"`
	Malformed   int64 `json:"malformed"`
}

// Watch takes events from a source until it ends or ctx does. It commits a batch only after its changes are stored.
// The caller closes the source.
func Watch(ctx context.Context, sys *system.System, source Source, options Options) (Summary, error) {
	return Summary{}, errors.ErrUnsupported
}
