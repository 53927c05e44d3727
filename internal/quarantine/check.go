package quarantine

import (
	"context"
	"slices"

	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/each"
	"github.com/glassbox/glassbox/internal/impact"
	"github.com/glassbox/glassbox/internal/store"
	"github.com/glassbox/glassbox/internal/system"
)

// Verdict is whether a decision can be relied on.
type Verdict string

// The verdicts.
const (
	Clear       Verdict = "CLEAR"
	Quarantined Verdict = "QUARANTINED"
	Superseded  Verdict = "SUPERSEDED"
)

// Finding is why one campaign quarantined a decision.
type Finding struct {
	CampaignID     string `json:"campaign_id"`
	impact.Finding `json:",embed"`
	Change         impact.Change `json:"change"`        // with its window as it is now
	Wave           int64         `json:"wave,omitzero"` // how many decisions lie between the change and this one
	Path           []store.Ref   `json:"path,omitzero"` // those decisions, from the change down; only [Check] fills it in
}

// Answer is where one decision stands.
type Answer struct {
	Status            Verdict `json:"status"`
	store.Ref         `json:",embed"`
	Successor         *string         `json:"successor"` // the newest one's receipt ID
	SuccessorStatus   *Verdict        `json:"successor_status"`
	SuccessorFindings []Finding       `json:"successor_findings,omitzero"`
	EvidenceComplete  bool            `json:"evidence_complete"`
	Findings          []Finding       `json:"findings"`
	Queue             *store.Standing `json:"queue"` // nil if clear, or if the scan has yet to reach it
	WrittenOff        bool            `json:"written_off"`
	Warnings          []string        `json:"warnings"`
	Next              Step            `json:"next_step,omitzero"`
}

// Check says whether a decision can be relied on. It counts every change stored before the call, scanned or not.
func Check(ctx context.Context, sys *system.System, ref string) (Answer, error) {
	gate, err := sys.Store.Gate(ctx, ref)
	if err != nil {
		return Answer{}, err
	}
	answer := Answer{Status: Clear, Ref: gate.Ref}
	if gate.HasFindings || gate.Superseded || gate.ScansUnderWay {
		if answer, err = examine(ctx, sys, gate.Ref); err != nil {
			return Answer{}, err
		}
	}
	if answer.EvidenceComplete = gate.EvidenceComplete; !gate.EvidenceComplete {
		answer.Warnings = []string{"its evidence is incomplete: it has none, or some that names no entity, so a change can miss it"}
	}
	if answer.Status == Superseded {
		err = answer.follow(ctx, sys)
	}
	return answer, err
}

func examine(ctx context.Context, sys *system.System, ref store.Ref) (Answer, error) {
	// Scans are read before findings: one that ends in between has then stored its own.
	scans, err := scansUnderWay(ctx, sys)
	if err != nil {
		return Answer{}, err
	}
	spreading, err := sys.Store.Spreading(ctx)
	if err != nil {
		return Answer{}, err
	}
	cases, err := sys.Store.Cases(ctx, []int64{ref.Seq})
	if err != nil {
		return Answer{}, err
	}
	entries, err := entriesOf(ctx, sys, cases)
	if err != nil {
		return Answer{}, err
	}
	c, entry := cases[0], entries[0]
	answer := Answer{Status: Clear, Ref: ref, Findings: entry.Findings, WrittenOff: c.State == store.WrittenOff, Next: entry.Next}
	for i, f := range c.Findings {
		if answer.Findings[i].Path, err = sys.Store.Path(ctx, f); err != nil {
			return Answer{}, err
		}
	}
	if c.State != "" {
		answer.Queue = &c.Standing
	}
	if c.Superseded {
		answer.Status = Superseded
		return answer, nil
	}
	if answer.Findings = withScans(c, answer.Findings, scans); len(answer.Findings) == 0 && (spreading || len(scans) > 0) {
		answer.Findings, err = onItsWay(ctx, sys, c, scans)
	}
	if len(answer.Findings) > len(c.Findings) {
		answer.Next = runWorker("let a worker finish judging the decisions")
	}
	if len(answer.Findings) > 0 {
		answer.Status = Quarantined
	}
	return answer, err
}

// withScans adds to a decision's stored findings those that the scans under way will store when they reach it.
func withScans(c store.Case, findings []Finding, scans []store.Campaign) []Finding {
	for _, campaign := range scans {
		if c.Seq <= campaign.ScannedTo || c.Seq > campaign.ScanUntil {
			continue
		}
		change := campaign.Change.Current()
		payload, finding := judge(c.Receipt, c.Superseded, change)
		unreadable := payload.SpecVersion == ""
		if finding.Quarantines() && (unreadable || slices.Contains(payload.Entities(), change.EntityURN)) &&
			!slices.ContainsFunc(findings, func(f Finding) bool { return f.CampaignID == campaign.ID }) {
			findings = append(findings, Finding{CampaignID: campaign.ID, Finding: finding, Change: change})
		}
	}
	return findings
}

func scansUnderWay(ctx context.Context, sys *system.System) (scans []store.Campaign, err error) {
	for before := int64(0); ; before = scans[len(scans)-1].Seq {
		page, err := sys.Store.Campaigns(ctx, store.ScanningCampaigns, before, store.PageSize)
		if scans = append(scans, page...); err != nil || len(page) < store.PageSize {
			return scans, err
		}
	}
}

// follow adds the newest successor, whose next step is the one that matters.
func (a *Answer) follow(ctx context.Context, sys *system.System) error {
	newest, err := sys.Store.Newest(ctx, []string{a.RunID})
	if err != nil {
		return err
	}
	successor, err := examine(ctx, sys, newest[a.RunID])
	if err != nil {
		return err
	}
	a.Successor, a.SuccessorStatus, a.Next = &successor.ID, &successor.Status, successor.Next
	if successor.Status == Clear {
		a.Next = run("rely on its successor instead", "receipt", "show", canon.Short(successor.ID))
	} else {
		a.SuccessorFindings = successor.Findings
	}
	return nil
}

func entriesOf(ctx context.Context, sys *system.System, cases []store.Case) ([]Entry, error) {
	var seqs []int64
	for _, c := range cases {
		seqs = append(seqs, each.Map(c.Findings, func(f store.Finding) int64 { return f.CampaignSeq })...)
	}
	slices.Sort(seqs)
	campaigns, err := sys.Store.CampaignsBySeq(ctx, slices.Compact(seqs)...)
	bySeq := each.Index(campaigns, func(c store.Campaign) int64 { return c.Seq })
	return each.Map(cases, func(c store.Case) Entry {
		findings := each.Map(c.Findings, func(f store.Finding) Finding {
			return Finding{CampaignID: f.CampaignID, Finding: f.Judged.Is, Change: bySeq[f.CampaignSeq].Change.Current(), Wave: f.Wave}
		})
		return Entry{c.Ref, c.Standing, findings, stepForDecision(c.Standing, findings)}
	}), err
}
