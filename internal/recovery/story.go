package recovery

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/glassbox/glassbox/internal/approval"
	"github.com/glassbox/glassbox/internal/attest"
	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/outcome"
	"github.com/glassbox/glassbox/internal/quarantine"
	"github.com/glassbox/glassbox/internal/reason"
	"github.com/glassbox/glassbox/internal/receipt"
	"github.com/glassbox/glassbox/internal/signing"
	"github.com/glassbox/glassbox/internal/store"
	"github.com/glassbox/glassbox/internal/system"
	"github.com/glassbox/glassbox/internal/trust"
)

// History is all that is known about one decision.
type History struct {
	quarantine.Answer
	Receipt  *receipt.Receipt // nil if the stored one does not verify
	Flow     Flow
	Timeline []Event
	// Replay made this decision's successor, or, if Replay.Successor is this decision, made this one.
	Replay *Replay
	// Problems are the stored documents that do not verify, or whose signers do not count.
	Problems []string
	// Values were asked for, and are still in the vault.
	Values *StoryValues
}

// StoryValues are the raw values of a decision, and the outputs on both sides of its replay.
type StoryValues struct {
	Evidence      map[string]canon.Value
	Output        canon.Value
	Before, After canon.Value
}

// Replay is a sealed execution with the attestations that it names.
type Replay struct {
	Source, Successor store.Ref
	Execution         *outcome.Execution
	Attestations      []*attest.Verified
}

// The events of a decision that are no stage of a job.
const (
	Decided    store.Stage = "DECIDED"
	Recorded   store.Stage = "RECORDED"
	Flagged    store.Stage = "QUARANTINED"
	WrittenOff store.Stage = "WRITTEN_OFF"
)

// Event is one moment in a decision's life.
type Event struct {
	At         time.Time
	What       store.Stage
	Reason     reason.Code
	CampaignID string
	BatchID    string
}

// Story gathers what is known about a decision. A damaged document is reported in Problems, and none of it is shown.
func Story(ctx context.Context, sys *system.System, ref string, withValues bool) (*History, error) {
	answer, err := quarantine.Check(ctx, sys, ref)
	if err != nil {
		return nil, err
	}
	cases, err := sys.Store.Cases(ctx, []int64{answer.Seq})
	if err != nil {
		return nil, err
	}
	d, err := openDesk(ctx, sys)
	if err != nil {
		return nil, err
	}
	h, stored := &History{Answer: answer}, cases[0]
	if verified, err := receipt.Format.Open(stored.Document.Bytes()); err != nil || verified.ID() != stored.ID {
		h.Problems = append(h.Problems, "the stored receipt does not verify")
	} else {
		h.Receipt, h.Flow = verified.Payload(), flowOf(verified.Payload(), answer.Findings)
		h.Timeline = []Event{{At: h.Receipt.Run.StartedAt.Time(), What: Decided}}
	}
	if err := h.addEvents(ctx, sys, stored); err != nil {
		return nil, err
	}
	if err := h.addReplay(ctx, d); err != nil {
		return nil, err
	}
	if withValues && h.Receipt != nil {
		err = unlessAbsent(h.addValues(ctx, sys))
	}
	return h, err
}

func (h *History) addEvents(ctx context.Context, sys *system.System, stored store.Case) error {
	h.Timeline = append(h.Timeline, Event{At: stored.RecordedAt, What: Recorded})
	for _, f := range stored.Findings {
		h.Timeline = append(h.Timeline, Event{At: f.FoundAt, What: Flagged, CampaignID: f.CampaignID})
	}
	jobs, err := sys.Store.JobsOf(ctx, h.Seq)
	if err != nil {
		return err
	}
	for _, job := range jobs {
		events, err := sys.Store.JobEvents(ctx, job.Seq)
		if err != nil {
			return err
		}
		for _, e := range events {
			h.Timeline = append(h.Timeline, Event{At: e.At, What: e.Stage, Reason: e.Reason, BatchID: job.BatchID})
		}
	}
	document, err := sys.Store.WriteOffOf(ctx, h.Seq)
	if len(document) > 0 {
		if signed, err := approval.WriteOffFormat.Open(document); err != nil {
			h.Problems = append(h.Problems, "the stored write-off does not verify")
		} else {
			h.Timeline = append(h.Timeline, Event{At: signed.Payload().IssuedAt.Time(), What: WrittenOff})
		}
	}
	slices.SortStableFunc(h.Timeline, func(a, b Event) int { return a.At.Compare(b.At) })
	return err
}

func (h *History) addReplay(ctx context.Context, d desk) error {
	sealed, err := d.sys.Store.SealedJobsOf(ctx, []int64{h.Seq})
	if err == nil && len(sealed) == 0 && h.Generation > 0 && h.Receipt != nil && h.Receipt.Replay.PriorReceiptDigest != nil {
		var source store.Ref
		if source, err = d.sys.Store.Resolve(ctx, h.Receipt.Replay.PriorReceiptDigest.ID("receipt")); err == nil {
			sealed, err = d.sys.Store.SealedJobsOf(ctx, []int64{source.Seq})
		}
	}
	if err != nil || len(sealed) == 0 {
		return err
	}
	job := sealed[0]
	receipts, err := d.sys.Store.Receipts(ctx, []int64{job.SourceSeq, job.ReplaySeq})
	if err != nil {
		return err
	}
	replay := &Replay{Source: receipts[job.SourceSeq].Ref, Successor: receipts[job.ReplaySeq].Ref}
	if err := replay.open(d, job.Artifacts); err != nil {
		h.Problems = append(h.Problems, err.Error())
	} else {
		h.Replay = replay
	}
	return nil
}

func (r *Replay) open(d desk, packed store.Packed) error {
	artifacts, _ := store.UnpackArtifacts(packed) // damage leaves no execution to open
	execution, err := openWorkers(d, outcome.ExecutionFormat, artifacts.Execution, func(e *outcome.Execution) canon.Time { return e.EndedAt })
	if err != nil {
		return err
	}
	r.Execution = execution.Payload()
	for _, text := range artifacts.Attestations {
		attestation, err := openWorkers(d, attest.Format, text, func(a *attest.Attestation) canon.Time { return a.EndedAt })
		if err != nil {
			return err
		}
		r.Attestations = append(r.Attestations, attestation)
	}
	named := func(run outcome.ActionRun, a *attest.Verified) bool { return run.AttestationID == a.ID() }
	if r.Execution.SourceReceiptID != r.Source.ID || !slices.EqualFunc(r.Execution.Runs(), r.Attestations, named) {
		return fmt.Errorf("the stored execution and attestations are not those of %s", canon.Short(r.Source.ID))
	}
	r.Attestations = r.Attestations[:len(r.Execution.Actions)] // a control's are shown only in the proof
	return nil
}

func openWorkers[P signing.Payload](
	d desk, format signing.Format[P], text []byte, signedAt func(*P) canon.Time,
) (*signing.Signed[P], error) {
	signed, err := format.Open(text)
	if err != nil {
		return nil, fmt.Errorf("the replay's stored %s does not verify", format.Kind)
	}
	if !d.policies.Worker.Judge(signed.Signatures(), trust.Historical, signedAt(signed.Payload()).Time()).Valid {
		return nil, fmt.Errorf("the replay's %s is not signed by a trusted worker", format.Kind)
	}
	return signed, nil
}

func (h *History) addValues(ctx context.Context, sys *system.System) error {
	seqs := []int64{h.Seq}
	if h.Replay != nil {
		seqs = []int64{h.Replay.Source.Seq, h.Replay.Successor.Seq}
	}
	raw, err := fetchValues(ctx, sys, seqs, nil)
	if err != nil {
		return err
	}
	values := new(StoryValues)
	for i, seq := range seqs {
		of, bindings, err := raw.of(seq)
		if err != nil {
			return err
		}
		output := of.FinalOutput(bindings)
		if seq == h.Seq {
			values.Evidence, values.Output = of.Evidence, output
		}
		if i == 0 {
			values.Before = output
		} else {
			values.After = output
		}
	}
	h.Values = values
	return nil
}
