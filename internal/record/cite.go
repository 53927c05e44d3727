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

// citations returns the reference of each piece of evidence that cites a decision.
func (d *decision) citations() (references []string) {
	for _, e := range d.Evidence {
		if e.Decision != nil {
			references = append(references, *e.Decision)
		}
	}
	return references
}

func (d *decision) cites() bool { return len(d.citations()) > 0 }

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
		if err := refuseHeavyCiters(ctx, sys, ready, refs); err != nil {
			return err
		}
		// Each citation is weighed, since each may become a copy of what it cites.
		if err := system.InParts(ctx, sys, unsettled(ready), system.WithValues,
			func(d draft) []int64 { return seqsOf(d.decision.citations(), refs) },
			func(part []draft) error { return r.admitResolved(ctx, sys, part, refs) },
		); err != nil {
			return err
		}
		drafts = later
	}
	return nil
}

func seqsOf(references []string, refs map[string]store.Ref) []int64 {
	return each.Map(references, func(r string) int64 { return refs[r].Seq })
}

// refuseHeavyCiters keeps out decisions whose upstreams could not be held at once, now or when they are recovered.
func refuseHeavyCiters(ctx context.Context, sys *system.System, drafts []draft, refs map[string]store.Ref) error {
	drafts = slices.DeleteFunc(slices.Clone(drafts), func(d draft) bool { return len(citedBy(d)) < 2 })
	if len(drafts) == 0 {
		return nil
	}
	sizes, err := system.Weigh(ctx, sys, seqsOf(citedBy(drafts...), refs), system.WithValues)
	for _, d := range drafts {
		if sizes.Of(seqsOf(citedBy(d), refs)) > maxCitedBytes {
			d.refuse(fault.BadInputf("the decisions that it cites are together larger than the limit of %d MiB", maxCitedBytes>>20).
				Next("record decisions that each sum up a part of them, and cite those"))
		}
	}
	return err
}

func (r *recorder) admitResolved(ctx context.Context, sys *system.System, drafts []draft, refs map[string]store.Ref) error {
	cited, err := lookUpCited(ctx, sys, citedBy(drafts...), refs)
	if err != nil {
		return err
	}
	refuseInParallel(drafts, func(d draft) error {
		if err := d.decision.resolve(cited); err != nil {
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
		references = append(references, d.decision.citations()...)
	}
	return slices.Compact(slices.Sorted(slices.Values(references)))
}

// lookUpCited returns what each reference names, leaving out those that name nothing.
func lookUpCited(ctx context.Context, sys *system.System, references []string, refs map[string]store.Ref) (map[string]citedOutput, error) {
	receipts, err := sys.Store.Receipts(ctx, seqsOf(references, refs))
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

// resolve fills in a decision's citations. A line that leaves their values out must not grow past what a line may be.
func (d *decision) resolve(cited map[string]citedOutput) error {
	size := 0
	return canon.Each("evidence", d.Evidence, func(e *evidence) error {
		if err := e.resolve(cited); err != nil || e.Decision == nil {
			return err
		}
		if size += len(e.Value.JSON()); size > canon.MaxBytes {
			return fault.BadInputf("the cited values are together larger than the limit of %d MiB", canon.MaxBytes>>20).
				Next(`cite only the parts that the decision used, with "pointer"`)
		}
		return nil
	})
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
