package quarantine

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/glassbox/glassbox/internal/approval"
	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/dataflow"
	"github.com/glassbox/glassbox/internal/each"
	"github.com/glassbox/glassbox/internal/impact"
	"github.com/glassbox/glassbox/internal/outcome"
	"github.com/glassbox/glassbox/internal/receipt"
	"github.com/glassbox/glassbox/internal/store"
	"github.com/glassbox/glassbox/internal/system"
	"github.com/glassbox/glassbox/internal/textfile"
)

// Template sums up a corrections file that was written.
type Template struct {
	Decisions int64    `json:"decisions"`
	Rows      int64    `json:"rows"`
	LeftOut   int64    `json:"left_out"` // quarantined, but running, written off, not replayable, or in a later wave
	Warnings  []string `json:"warnings"`
}

// WriteTemplate writes a corrections file to fill in: a row for each reading that a selected decision needs.
func WriteTemplate(ctx context.Context, sys *system.System, filter Filter, w io.Writer) (t Template, err error) {
	selected, err := filter.resolve(ctx, sys)
	if err != nil {
		return t, err
	}
	if t.Warnings, err = warnOfScans(ctx, sys); err != nil {
		return t, err
	}
	out := textfile.NewCSVWriter(w)
	out.Write("run_id", "evidence", "value", "observed_at", "type", "dataset", "field", "state", "reason", "campaign")
	err = selected.pages(ctx, sys, func(seqs []int64) error {
		cases, err := sys.Store.Cases(ctx, seqs)
		if err != nil {
			return err
		}
		cases = slices.DeleteFunc(cases, func(c store.Case) bool { return c.Superseded })
		rows, err := templateRows(ctx, sys, cases)
		if err != nil {
			return err
		}
		t.LeftOut += int64(len(cases) - len(rows))
		for _, decision := range rows {
			t.Decisions, t.Rows = t.Decisions+1, t.Rows+int64(len(decision))
			for _, row := range decision {
				out.Write(row...)
			}
		}
		return out.Flush()
	})
	return t, cmp.Or(err, out.Flush())
}

// templateRows returns the rows of each decision that has any.
func templateRows(ctx context.Context, sys *system.System, cases []store.Case) ([][][]string, error) {
	// A run ID means its newest verified receipt, which a replay receipt is not until it has superseded its source.
	newest, err := sys.Store.Newest(ctx, each.Map(cases, func(c store.Case) string { return c.RunID }))
	if err != nil {
		return nil, err
	}
	type decision struct {
		store.Case
		payload *receipt.Receipt
	}
	decisions := slices.DeleteFunc(each.InParallel(cases, func(c store.Case) decision {
		if c.HasLiveJob || c.State == store.NotReplayable || c.State == store.WrittenOff || newest[c.RunID].Seq != c.Seq {
			return decision{}
		}
		payload, _ := c.Peek() // one that is damaged cannot be replayed
		return decision{c, payload}
	}), func(d decision) bool { return d.payload == nil })
	changes, err := sys.Store.ChangesOn(ctx, slices.Concat(each.Map(decisions, func(d decision) []string { return d.payload.Entities() })...))
	if err != nil {
		return nil, err
	}
	now, err := sys.Store.Now(ctx)
	rows := each.InParallel(decisions, func(d decision) [][]string {
		return each.Map(needs(d.Case, d.payload, changes, now), func(n need) []string { return n.row(d.RunID, d.payload) })
	})
	return slices.DeleteFunc(rows, func(r [][]string) bool { return len(r) == 0 }), err
}

// need is one item of evidence to read again, with the first finding that asks for it.
type need struct {
	evidenceID  string
	finding     impact.Finding
	campaignIDs []string
}

func (n need) row(runID string, payload *receipt.Receipt) []string {
	item, _ := payload.EvidenceByID(n.evidenceID)
	var dataset, field string
	if item.DataHubURN != nil {
		dataset = *item.DataHubURN
	}
	if item.SchemaFieldURN != nil {
		field = receipt.FieldPath(*item.SchemaFieldURN)
	}
	return []string{runID, n.evidenceID, "", "", "", dataset, field, string(n.finding.State), n.finding.Reason, strings.Join(n.campaignIDs, " ")}
}

// needs returns the evidence of a decision's findings, and whatever else would have its successor quarantined at once.
// A finding names only its strongest matches, so the rest shows when those are judged as read again.
func needs(c store.Case, payload *receipt.Receipt, changes map[string][]store.Change, now time.Time) (needed []need) {
	cites := dataflow.BindingsOf(payload).Cites
	add := func(finding impact.Finding, campaignID string) {
		for _, id := range finding.MatchedEvidenceIDs {
			if _, cited := cites[id]; cited && finding.Reason == impact.UpstreamQuarantined {
				continue // prepare reads it from the upstream's successor
			}
			i := slices.IndexFunc(needed, func(n need) bool { return n.evidenceID == id })
			if i < 0 {
				i, needed = len(needed), append(needed, need{evidenceID: id, finding: finding})
			}
			if !slices.Contains(needed[i].campaignIDs, campaignID) {
				needed[i].campaignIDs = append(needed[i].campaignIDs, campaignID)
			}
		}
	}
	for _, f := range c.Findings {
		add(f.Judged.Is, f.CampaignID)
	}
	known := slices.Concat(each.Map(payload.Entities(), func(entity string) []store.Change { return changes[entity] })...)
	// Readings count only once every change is over, so they are imagined then.
	over := now
	for _, change := range known {
		if at := change.Current().OccurredAt.Time(); at.After(over) {
			over = at
		}
	}
	readAt := canon.At(over.Add(time.Second))
	for before := -1; before != len(needed); {
		before = len(needed)
		evidence := outcome.Reobserved(payload.Evidence, each.Map(needed, func(n need) approval.Reading {
			return approval.Reading{EvidenceID: n.evidenceID, ObservedAt: readAt}
		}))
		for _, stored := range known {
			change := stored.Current()
			if change.Ongoing {
				change = change.EndedAt(canon.At(over))
			}
			if finding := impact.Judge(evidence, c.Lineage.Is, false, change); finding.Quarantines() {
				add(finding, campaignOf(stored, c.Findings))
			}
		}
	}
	return needed
}

// campaignOf returns the change's campaign that holds one of the findings, or else its first.
func campaignOf(change store.Change, findings []store.Finding) string {
	for _, f := range findings {
		if f.ChangeSeq == change.Seq {
			return f.CampaignID
		}
	}
	return impact.CampaignID(change.ID, 0)
}
