// Package dataflow knows where each part of an action's input came from, and so what changes when a reading does.
// It is pure: the same functions check a decision when it is recorded, build its bundle, and feed its replay.
package dataflow

import (
	"fmt"
	"slices"

	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/receipt"
)

// Values are the raw values behind one receipt's digests. An imported receipt may come with only some.
type Values struct {
	Evidence map[string]canon.Value  `json:"evidence,omitzero"`
	Actions  map[string]ActionValues `json:"actions,omitzero"`
	Output   canon.Value             `json:"output,omitzero"`
}

// ActionValues are what one action was given and what it returned.
type ActionValues struct {
	Input  canon.Value `json:"input,omitzero"`
	Output canon.Value `json:"output,omitzero"`
}

// Check demands that every value present has the digest that the receipt signed for it.
func (v Values) Check(r *receipt.Receipt) error {
	for id, value := range v.Evidence {
		if item, known := r.EvidenceByID(id); !known || !matches(value, item.RepresentationDigest) {
			return fmt.Errorf("the value of evidence %q is not the one that the receipt signed", id)
		}
	}
	for id, values := range v.Actions {
		i := slices.IndexFunc(r.Actions, func(a receipt.Action) bool { return a.ID == id })
		if i < 0 || !matches(values.Input, &r.Actions[i].InputDigest) || !matches(values.Output, r.Actions[i].OutputDigest) {
			return fmt.Errorf("a value of action %q is not the one that the receipt signed", id)
		}
	}
	if !matches(v.Output, &r.Output.Digest) {
		return fmt.Errorf("the output is not the one that the receipt signed")
	}
	return nil
}

func matches(value canon.Value, signed *canon.Digest) bool {
	return value.IsZero() || signed != nil && value.Digest() == *signed
}

// FinalOutput returns the decision's output: as given, or else from the action that made it.
func (v Values) FinalOutput(b Bindings) canon.Value {
	if v.Output.IsZero() && b.Output != nil {
		return v.from(*b.Output)
	}
	return v.Output
}

func (v Values) from(source Source) canon.Value {
	if source.Action != "" {
		return v.Actions[source.Action].Output.At(source.Pointer)
	}
	return v.Evidence[source.Evidence].At(source.Pointer)
}
