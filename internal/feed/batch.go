package feed

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/catalog"
	"github.com/glassbox/glassbox/internal/changelog"
	"github.com/glassbox/glassbox/internal/each"
	"github.com/glassbox/glassbox/internal/impact"
	"github.com/glassbox/glassbox/internal/quarantine"
	"github.com/glassbox/glassbox/internal/store"
)

// batch is what some messages mean.
type batch struct {
	changes   []impact.Change
	incidents []changelog.Incident
	malformed []Message
	newest    time.Time
	live      bool
	// These outlast a try that an outage cuts short, after which the changes would no longer look new.
	ids   []string
	added map[string]bool
}

func isOurs(urn string) bool {
	return strings.HasPrefix(urn, catalog.IncidentPrefix) || strings.HasPrefix(urn, "urn:li:document:glassbox.") ||
		strings.HasPrefix(urn, "urn:li:tag:glassbox.")
}

func (w *watcher) classify(messages []Message) *batch {
	type verdict struct {
		changelog.Meaning
		err error
	}
	b := &batch{added: map[string]bool{}}
	for i, v := range each.InParallel(messages, func(m Message) verdict {
		if m.Err != nil || m.Event == nil {
			return verdict{err: cmp.Or(m.Err, errors.New("the message is empty"))}
		}
		if isOurs(m.Event.EntityURN) {
			return verdict{}
		}
		meaning, err := changelog.Classify(m.Event, w.options.lookback)
		return verdict{w.options.Apply(meaning), err}
	}) {
		message := messages[i]
		if message.Event != nil && message.Event.Time().After(b.newest) {
			b.newest = message.Event.Time()
		}
		b.changes = append(b.changes, v.Changes...)
		if v.Incident != nil {
			b.incidents = append(b.incidents, *v.Incident)
		}
		w.summary.Events++
		if message.Err = v.err; v.err != nil {
			w.summary.Malformed++
			b.malformed = append(b.malformed, message)
		} else if len(v.Changes) == 0 && (v.Incident == nil || len(v.Incident.Changes) == 0 && len(v.Incident.Entities) > 0) {
			w.summary.Ignored++
		}
	}
	return b
}

// take can be run again after any failure.
func (w *watcher) take(ctx context.Context, b *batch) error {
	if len(b.changes)+len(b.incidents) > 0 {
		if err := w.store(ctx, b); err != nil {
			return err
		}
		if err := w.settle(ctx, b); err != nil {
			return err
		}
	}
	if err := w.keepAside(ctx, b.malformed); err != nil {
		return err
	}
	return w.sys.Store.NoteFeed(ctx, b.newest, b.live)
}

func (w *watcher) store(ctx context.Context, b *batch) error {
	// A scan that was cut short ends before its window can: the gate may already have answered by the open one.
	episodes, err := w.sys.Store.Episodes(ctx, b.incidents)
	if err != nil {
		return err
	}
	earlier := each.Map(episodes, func(e changelog.Episode) string { return e.ChangeID })
	campaigns, err := w.sys.Store.CampaignsWithReaders(ctx, earlier)
	if err != nil {
		return err
	}
	if err := quarantine.Scan(ctx, w.sys, campaigns, nil); err != nil {
		return err
	}
	ids, added, err := w.sys.Store.AddFeedChanges(ctx, b.changes, b.incidents)
	if err != nil {
		return err
	}
	b.ids = slices.Concat(ids, earlier)
	w.summary.Changes += int64(len(added))
	for _, id := range added {
		b.added[id] = true
	}
	return nil
}

func (w *watcher) settle(ctx context.Context, b *batch) error {
	campaigns, err := w.sys.Store.CampaignsWithReaders(ctx, b.ids)
	if err != nil {
		return err
	}
	campaigns = slices.DeleteFunc(campaigns, func(c store.Campaign) bool {
		return !b.added[c.Change.ID] && c.Phase != store.Scanning && c.Phase != store.Publishing
	})
	warnings, err := quarantine.Settle(ctx, w.sys, campaigns, nil)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		w.options.Log.Warn(warning)
	}
	for _, campaign := range campaigns {
		if !b.added[campaign.Change.ID] || campaign.Findings() == 0 {
			continue
		}
		further, err := w.sys.Store.QuarantinedBesides(ctx, campaign.Seq, w.counted)
		if err != nil {
			return err
		}
		w.counted = append(w.counted, campaign.Seq)
		delete(b.added, campaign.Change.ID)
		w.summary.Campaigns, w.summary.Quarantined = w.summary.Campaigns+1, w.summary.Quarantined+further
		change := campaign.Change.Reported.Is
		w.options.Log.Info("quarantined", "decisions", campaign.Findings(), "campaign", canon.Short(campaign.ID),
			"kind", change.Kind, "on", *cmp.Or(change.SchemaFieldURN, &change.EntityURN))
	}
	return nil
}
