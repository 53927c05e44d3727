package record

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/dataflow"
	"github.com/glassbox/glassbox/internal/each"
	"github.com/glassbox/glassbox/internal/fault"
	"github.com/glassbox/glassbox/internal/receipt"
	"github.com/glassbox/glassbox/internal/store"
	"github.com/glassbox/glassbox/internal/system"
	"github.com/glassbox/glassbox/internal/vault"
)

func (d *decision) cites() bool {
	return slices.ContainsFunc(d.Evidence, func(e evidence) bool { return e.Decision != nil })
}

func (e *evidence) validateCitation() error {
	return cmp.Or(
		checkText("decision", *e.Decision, maxID),
		canon.Require("decision", e.Dataset == "" && e.Field == nil, `stands in place of "dataset" and "field"`),
		canon.Require("pointer", canon.ValidPointer(orZero(e.Pointer)), `must be a JSON Pointer, such as "/name"`),
	)
}

// admitCiting records the decisions of a page that cite others. One may cite an earlier line, whose receipt has its ID
// only once it is stored, so they go in rounds: each takes those that wait for no earlier line.
func (r *recorder) admitCiting(ctx context.Context, sys *system.System, drafts []draft) error {
	for len(drafts) > 0 {
		var ready, later []draft
		earlier := map[string]bool{}
		for _, d := range drafts {
			if earlier[d.RunID] || slices.ContainsFunc(d.decision.Evidence, func(e evidence) bool { return earlier[orZero(e.Decision)] }) {
				later = append(later, d)
			} else {
				ready = append(ready, d)
			}
			earlier[d.RunID] = true
		}
		refs, err := sys.Store.Current(ctx, citedBy(ready...))
		if err != nil {
			return err
		}
		if err := system.InParts(ctx, sys, ready, system.WithValues,
			func(d draft) []int64 { return each.Map(citedBy(d), func(r string) int64 { return refs[r].Seq }) },
			func(part []draft) error { return r.admitResolved(ctx, sys, part, refs) },
		); err != nil {
			return err
		}
		drafts = later
	}
	return nil
}

func (r *recorder) admitResolved(ctx context.Context, sys *system.System, drafts []draft, refs map[string]store.Ref) error {
	cited, err := lookUpCited(ctx, sys, citedBy(drafts...), refs)
	if err != nil {
		return err
	}
	refuseInParallel(drafts, func(d draft) error {
		if err := canon.Each("evidence", d.decision.Evidence, func(e *evidence) error { return e.resolve(cited) }); err != nil {
			return err
		}
		return r.sign(d)
	})
	err = admit(ctx, sys, each.Map(drafts, func(d draft) *candidate { return d.candidate }))
	// A citation may have grown into a copy of a large output, which the rest of the page must not keep.
	for _, d := range drafts {
		d.decision.Evidence, d.values, d.arrival = nil, nil, store.Arrival{}
	}
	return err
}

// citedOutput is a decision that others cite. Its value is absent if the vault does not hold it.
type citedOutput struct {
	receiptID string
	digest    canon.Digest
	value     canon.Value
}

func citedBy(drafts ...draft) (references []string) {
	for _, d := range drafts {
		for _, e := range d.decision.Evidence {
			if e.Decision != nil {
				references = append(references, *e.Decision)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(references)))
}

// lookUpCited returns what each reference names, leaving out those that name nothing.
func lookUpCited(ctx context.Context, sys *system.System, references []string, refs map[string]store.Ref) (map[string]citedOutput, error) {
	receipts, err := sys.Store.Receipts(ctx, each.Map(references, func(r string) int64 { return refs[r].Seq }))
	if err != nil {
		return nil, err
	}
	values, err := sys.Vault.Fetch(ctx, each.Map(references, func(r string) string { return refs[r].ID })...)
	if err != nil {
		return nil, err
	}
	cited := map[string]citedOutput{}
	for _, reference := range references {
		ref, known := refs[reference]
		if !known {
			continue
		}
		payload, err := receipts[ref.Seq].Peek()
		if err != nil {
			return nil, err
		}
		raw, err := values.Values(ref.ID, payload)
		if err != nil && !errors.Is(err, vault.ErrAbsent) {
			return nil, err
		}
		cited[reference] = citedOutput{ref.ID, payload.Output.Digest, raw.FinalOutput(dataflow.BindingsOf(payload))}
	}
	return cited, nil
}

// resolve turns a citation into evidence on a receipt's Document, once its value is shown to be that receipt's output.
func (e *evidence) resolve(cited map[string]citedOutput) error {
	if e.Decision == nil {
		return nil
	}
	output, known := cited[*e.Decision]
	part := output.value.At(orZero(e.Pointer))
	if e.Value.IsZero() {
		e.Value = part
	}
	switch {
	case !known:
		return fault.NotFoundf("the cited decision %.200q is not recorded", *e.Decision).Next("record it first; in a file, put it on an earlier line")
	case orZero(e.Pointer) == "" && !e.Value.IsZero() && e.Value.Digest() == output.digest:
	case output.value.IsZero():
		return canon.Require("value", false, "cannot be checked: it is not the cited decision's whole output, and the vault does not hold that")
	case part.IsZero():
		return canon.Require("pointer", false, "is no part of the cited decision's output")
	case !part.Equal(e.Value):
		return canon.Require("value", false, "is not what the cited decision put out (a run_id means its newest receipt; cite an older one by its ID)")
	}
	e.Dataset, e.entityType = receipt.DocumentURN(output.receiptID), "document"
	return nil
}
