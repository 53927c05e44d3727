package changelog

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/impact"
	"github.com/glassbox/glassbox/internal/receipt"
)

// Meaning is what an event says about the data. The zero value is nothing.
type Meaning struct {
	Changes  []impact.Change
	Incident *Incident // needs [Track], since its effect depends on the incident's earlier events
}

// lastMillisecond ends the year 9999, as RFC 3339 does.
const lastMillisecond = 253402300799999

var (
	errNoTime   = errors.New("the event has no time in epoch milliseconds in created.time or systemMetadata.lastObserved")
	changeTypes = []string{"UPSERT", "CREATE", "UPDATE", "DELETE", "PATCH", "RESTATE", "CREATE_ENTITY"}
)

func firstTime(milliseconds ...int64) time.Time {
	for _, ms := range milliseconds {
		// A time in seconds would date the change to January 1970, before every reading, and so quarantine nothing.
		inSeconds := ms >= 1e9 && ms < 1e10
		if ms > 0 && ms <= lastMillisecond && !inSeconds {
			return time.UnixMilli(ms).UTC()
		}
	}
	return time.Time{}
}

// Time returns when the event happened, or the zero time if it does not say.
func (e *Event) Time() time.Time { return firstTime(e.CreatedAt, e.LastObserved) }

// Classify says what an event means. An incident with no start reaches back from its creation by lookback. An error
// means that the event is malformed; whatever could still be understood comes with it.
func Classify(e *Event, lookback time.Duration) (Meaning, error) {
	switch {
	case e.ChangeType == "" || e.ChangeType == "RESTATE":
		return Meaning{}, nil
	case !slices.Contains(changeTypes, e.ChangeType):
		return Meaning{}, errors.New("the event's changeType is not one of DataHub's")
	case e.EntityType == "incident":
		return e.incident(lookback)
	case e.ChangeType == "DELETE":
		return e.deletion()
	}
	switch e.AspectName {
	case "schemaMetadata":
		return e.schema()
	case "deprecation", "status":
		return e.retirement()
	case "glossaryTermInfo":
		return e.definition()
	case "assertionRunEvent":
		return e.assertion()
	}
	return Meaning{}, nil
}

// values parses the aspect, and the one before it if there was one. The parser's own error could quote them.
func values[T any](e *Event) (now, before *T, err error) {
	if canon.Unmarshal(e.Aspect, &now, anyText) != nil || now == nil {
		return nil, nil, fmt.Errorf("the value of %s is missing, or is not that aspect as JSON", e.AspectName)
	}
	if len(e.Previous) > 0 && canon.Unmarshal(e.Previous, &before, anyText) != nil {
		return nil, nil, fmt.Errorf("the previous value of %s is not that aspect as JSON", e.AspectName)
	}
	return now, before, nil
}

// changeOn returns a change to an entity, or to the field of a dataset that a schemaField URN names.
func changeOn(urn string, kind impact.Kind, at time.Time, origin string) (impact.Change, error) {
	change := impact.Change{EntityURN: urn, Kind: kind, OccurredAt: canon.At(at), Origin: "datahub:" + origin}
	if entity, _, isField := receipt.SplitFieldURN(urn); isField {
		change.EntityURN, change.SchemaFieldURN = entity, &urn
	}
	if at.IsZero() {
		return change, errNoTime
	}
	return change, change.Validate()
}

func only(change impact.Change, err error) (Meaning, error) {
	if err != nil {
		return Meaning{}, err
	}
	return Meaning{Changes: []impact.Change{change}}, nil
}

func (e *Event) means(kind impact.Kind) (Meaning, error) {
	return only(changeOn(e.EntityURN, kind, e.Time(), e.AspectName))
}

func (e *Event) deletesEntity() bool {
	return e.ChangeType == "DELETE" && (e.AspectName == "" || strings.HasSuffix(e.AspectName, "Key"))
}

// isField marks the entities whose deletion says nothing: a switch of path versions deletes them too, and a field that
// is really gone shows in its dataset's schema.
func (e *Event) isField() bool { return e.EntityType == "schemaField" }

func (e *Event) deletion() (Meaning, error) {
	switch {
	case e.deletesEntity() && !e.isField():
		return e.means(impact.AssetDeprecated)
	case e.AspectName == "schemaMetadata":
		return e.means(impact.SchemaChanged)
	}
	return Meaning{}, nil
}

func (e *Event) retirement() (Meaning, error) {
	type flags struct {
		Deprecated bool `json:"deprecated"`
		Removed    bool `json:"removed"`
	}
	retired := func(f *flags) bool { return f != nil && (f.Deprecated || f.Removed && !e.isField()) }
	now, before, err := values[flags](e)
	if !retired(now) || retired(before) {
		return Meaning{}, err
	}
	return e.means(impact.AssetDeprecated)
}

func (e *Event) definition() (Meaning, error) {
	now, before, err := values[struct {
		Definition string `json:"definition"`
	}](e)
	if before == nil || *now == *before {
		return Meaning{}, err
	}
	return e.means(impact.GlossaryDefinitionChanged)
}

func (e *Event) assertion() (Meaning, error) {
	run, _, err := values[struct {
		At       int64  `json:"timestampMillis"`
		Assertee string `json:"asserteeUrn"`
		Result   struct {
			Type string `json:"type"`
		} `json:"result"`
	}](e)
	if err != nil || run.Result.Type != "FAILURE" {
		return Meaning{}, err
	}
	if _, err := receipt.EntityType(e.EntityURN); err != nil {
		return Meaning{}, fmt.Errorf("the assertion: %w", err)
	}
	return only(changeOn(run.Assertee, impact.AssertionFailed, firstTime(e.CreatedAt, e.LastObserved, run.At), e.EntityURN))
}
