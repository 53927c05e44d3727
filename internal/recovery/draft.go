package recovery

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/glassbox/glassbox/internal/approval"
	"github.com/glassbox/glassbox/internal/attest"
	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/dataflow"
	"github.com/glassbox/glassbox/internal/diff"
	"github.com/glassbox/glassbox/internal/fault"
	"github.com/glassbox/glassbox/internal/impact"
	"github.com/glassbox/glassbox/internal/outcome"
	"github.com/glassbox/glassbox/internal/reason"
	"github.com/glassbox/glassbox/internal/receipt"
	"github.com/glassbox/glassbox/internal/replay"
	"github.com/glassbox/glassbox/internal/store"
	"github.com/glassbox/glassbox/internal/textfile"
	"github.com/glassbox/glassbox/internal/vault"
)

// draft is one decision on its way into a batch. It ends with an item, a problem, or bad lines.
type draft struct {
	store.Case
	correction correction
	source     *receipt.Verified

	problem  *reason.Problem
	waits    bool // the problem is only that an upstream decision is not recovered yet
	errors   []textfile.LineError
	item     store.Item
	leafHash canon.Digest
	readings vault.Record
	policyID string
}

func (p *preparer) open(c store.Case) *draft {
	d := &draft{Case: c}
	d.source, d.problem = approval.OpenSource(c.Document.Bytes(), p.policies)
	if d.problem == nil && d.source.ID() != c.ID {
		d.source, d.problem = nil, reason.SourceInvalid.Because("another receipt is stored under this ID")
	}
	return d
}

// fill checks the decision's lines, and then takes it as far as it goes. Its error is for the whole batch.
//
//nolint:nilerr // a problem leaves one decision out, and is no error of the batch
func (p *preparer) fill(ctx context.Context, d *draft, facts *pageFacts) error {
	if d.problem != nil {
		return nil
	}
	source := d.source.Payload()
	values, valuesErr := facts.values.Values(d.ID, source)
	if fault.FamilyOf(valuesErr) == fault.Unavailable {
		return valuesErr
	}
	original := &values
	if valuesErr != nil {
		original = nil
	}
	fresh := observe(d.correction.rows, source, original, p.nowText())
	uncited, waits := fresh.cite(source, facts.upstreams, p.nowText())
	if d.errors = fresh.errors; len(d.errors) > 0 {
		return nil
	}
	readings := readingsOf(source, fresh)
	if d.problem = obstacle(d.Case, source, readings, facts.changes); uncited != nil && (d.problem == nil || d.problem.Code == reason.EvidenceNotReobserved) {
		d.problem, d.waits = uncited, waits
	}
	if d.problem != nil {
		return nil
	}
	if valuesErr != nil {
		d.problem = reason.ValuesUnavailable.Because("%v", valuesErr)
		return nil
	}
	var corrected *dataflow.Correction
	if corrected, d.problem = dataflow.Correct(source, values, fresh.Fresh); d.problem != nil {
		return nil
	}
	if p.options.Control {
		if _, d.problem = dataflow.Correct(source, values, dataflow.Fresh{}); d.problem != nil {
			return nil
		}
	}
	leaf := approval.Leaf{Control: p.options.Control, Readings: readings, StatedInputs: slices.Sorted(maps.Keys(fresh.Inputs))}
	if leaf.Tools, d.problem = p.toolsFor(ctx, source, facts.inventory); d.problem == nil {
		d.problem = p.bundle(d, &leaf, corrected, facts.inventory)
	}
	d.readings = vault.FreshRecord(d.RunID, d.leafHash, fresh.Fresh)
	return ctx.Err()
}

func readingsOf(source *receipt.Receipt, fresh *observed) []approval.Reading {
	var readings []approval.Reading
	for _, item := range source.Evidence {
		if at, ok := fresh.at[item.ID]; ok {
			digest := fresh.Readings[item.ID].Digest()
			changed := item.RepresentationDigest == nil || *item.RepresentationDigest != digest
			readings = append(readings, approval.Reading{EvidenceID: item.ID, Digest: digest, ObservedAt: at, Changed: changed, Upstream: fresh.upstreams[item.ID]})
		}
	}
	return readings
}

// obstacle finds what stands in the way that needs no raw value to see.
func obstacle(c store.Case, source *receipt.Receipt, readings []approval.Reading, changes map[string][]store.Change) *reason.Problem {
	switch {
	case c.Superseded:
		return reason.NotQuarantined.Because("the decision is already superseded")
	case len(c.Findings) == 0:
		return reason.NotQuarantined.Because("no change has quarantined the decision")
	case c.HasLiveJob:
		return reason.AlreadyInProgress.Because("the decision has a live job in batch %s", canon.Short(c.BatchID))
	}
	if problem := approval.CheckReadOnly(source); problem != nil {
		return problem
	}
	if problem := dataflow.BindingsOf(source).CheckOutput(); problem != nil {
		return problem
	}
	needed := map[string]bool{}
	for _, finding := range c.Findings {
		for _, id := range finding.Judged.Is.MatchedEvidenceIDs {
			needed[id] = true
		}
	}
	for _, reading := range readings {
		delete(needed, reading.EvidenceID)
	}
	// The successor would be judged against every known change the moment it was stored.
	evidence := outcome.Reobserved(source.Evidence, readings)
	for _, entity := range source.Entities() {
		for _, change := range changes[entity] {
			finding := impact.Judge(evidence, c.Lineage.Is, false, change.Current())
			if !finding.Quarantines() {
				continue
			}
			if change.Current().Ongoing {
				return reason.ChangeOngoing.Because("the change of campaign %s has not ended, so a reading of %s cannot be trusted yet",
					canon.Short(impact.CampaignID(change.ID, 0)), canon.List(finding.MatchedEvidenceIDs))
			}
			for _, id := range finding.MatchedEvidenceIDs {
				needed[id] = true
			}
		}
	}
	if len(needed) > 0 {
		return reason.EvidenceNotReobserved.Because("still needs a reading, observed after the change, of: %s",
			canon.List(slices.Sorted(maps.Keys(needed))))
	}
	return nil
}

func (p *preparer) toolsFor(ctx context.Context, source *receipt.Receipt, inventory store.Inventory) ([]approval.Tool, *reason.Problem) {
	var tools []approval.Tool
	for _, pin := range source.Tools {
		tool, registered := inventory.Tool(pin)
		if !registered {
			return nil, reason.ToolUnavailable.Because("the build of %q that made the decision is not registered", pin.ID)
		}
		if err := p.checkImage(ctx, tool.Image); err != nil {
			return nil, reason.ToolUnavailable.Because("the image of %q cannot be used: %v", pin.ID, err)
		}
		tools = append(tools, approval.Tool{ID: tool.ID, Version: tool.Version, Image: tool.Image})
	}
	return tools, nil
}

// checkImage objects only to an image that is here and wrong. One that is absent may be on the workers' hosts.
func (p *preparer) checkImage(ctx context.Context, image attest.Image) error {
	known, ok := p.images.Load(image)
	if !ok {
		err := p.sys.Tools.Has(ctx, image)
		if fault.FamilyOf(err) == fault.Unavailable || errors.Is(err, context.Canceled) {
			err = nil
		}
		known, _ = p.images.LoadOrStore(image, err)
	}
	err, _ := known.(error)
	return err
}

// bundle signs the bundle, plans it, and completes the leaf.
func (p *preparer) bundle(d *draft, leaf *approval.Leaf, corrected *dataflow.Correction, inventory store.Inventory) *reason.Problem {
	payload, err := replay.Derive(d.source, corrected.Request(d.ID, p.options.Authority))
	if err != nil {
		return reason.PlanNotAllow.Because("no bundle can be made: %v", err)
	}
	bundle, err := replay.Format.Seal(payload, p.key)
	if err != nil {
		return reason.PlanNotAllow.Because("no bundle can be made: %v", err)
	}
	plan := replay.NewPlan(bundle, inventory.Inventory, p.now)
	if plan.Decision != replay.Allow {
		return approval.NotAllowed(plan)
	}
	if d.policyID = diff.Exact.ID; p.policy.AppliesTo(d.source.Payload().Output.Kind) {
		d.policyID = p.policy.ID
	}
	leaf.SourceReceiptID, leaf.BundleID, leaf.ActionSetDigest = d.ID, bundle.ID(), plan.ActionSetDigest
	leaf.Authority, leaf.SemanticPolicyID, leaf.FindingIDs = p.options.Authority, d.policyID, store.FindingIDs(d.ID, d.Findings)
	d.leafHash = leaf.Hash()
	d.item = store.Item{Ref: d.Ref, Leaf: store.Pack(canon.MustEncode(leaf)), Bundle: store.Pack(bundle.Bytes()), Plan: store.Pack(plan.Bytes())}
	return nil
}
