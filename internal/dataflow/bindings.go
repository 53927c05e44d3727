package dataflow

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/receipt"
)

// Extension is the receipt extension that holds the [Bindings].
const Extension = "glassbox.dataflow"

// Source names a part of an evidence item's value, or of an action's output.
type Source struct {
	Action   string `json:"action,omitzero"`
	Evidence string `json:"evidence,omitzero"`
	Pointer  string `json:"pointer,omitzero"`
}

// Uses maps JSON Pointers into an action's input to their sources. Empty means "from nowhere"; nil means "unknown".
type Uses map[string]Source

// Bindings are a decision's declared dataflow.
type Bindings struct {
	Output *Source         `json:"output"` // nil when no action made the output
	Uses   map[string]Uses `json:"uses"`   // by action ID, leaving out those that declared nothing
}

// BindingsOf returns the bindings that a receipt signed. One from elsewhere has none, but its digests can still prove
// that its output is an action's.
func BindingsOf(r *receipt.Receipt) Bindings {
	if bindings, ok := receipt.Extension[Bindings](r, Extension); ok {
		return bindings
	}
	for _, action := range slices.Backward(r.Actions) {
		if action.OutputDigest != nil && *action.OutputDigest == r.Output.Digest {
			return Bindings{Output: &Source{Action: action.ID}}
		}
	}
	return Bindings{}
}

// Check demands that each binding names something earlier, and that the bound parts really are equal.
func (b Bindings) Check(r *receipt.Receipt, values Values) error {
	for i, action := range r.Actions {
		uses := b.Uses[action.ID]
		// With a slash at the end, a pointer sorts directly before those below it.
		pointers := slices.SortedFunc(maps.Keys(uses), func(a, b string) int { return strings.Compare(a+"/", b+"/") })
		for j, pointer := range pointers {
			if j > 0 && canon.Contains(pointers[j-1], pointer) {
				return fmt.Errorf("action %q: uses %q lies inside %q; bind each part once", action.ID, pointer, pointers[j-1])
			}
			if err := checkUse(r, r.Actions[:i], values, values.Actions[action.ID].Input.At(pointer), uses[pointer]); err != nil {
				return fmt.Errorf("action %q: uses %q %w", action.ID, pointer, err)
			}
		}
	}
	if b.Output != nil && (b.Output.Action == "" || !hasAction(r.Actions, b.Output.Action)) {
		return fmt.Errorf("the output names the action %q, which the decision does not have", b.Output.Action)
	}
	return nil
}

func checkUse(r *receipt.Receipt, earlier []receipt.Action, values Values, part canon.Value, source Source) error {
	_, knownEvidence := r.EvidenceByID(source.Evidence)
	switch origin := values.from(source); {
	case (source.Action == "") == (source.Evidence == ""):
		return fmt.Errorf(`must name either "evidence" or "action"`)
	case source.Evidence != "" && !knownEvidence:
		return fmt.Errorf("names the evidence %q, which the decision does not have", source.Evidence)
	case source.Action != "" && !hasAction(earlier, source.Action):
		return fmt.Errorf("names the action %q, which is not an earlier action", source.Action)
	case part.IsZero():
		return fmt.Errorf(`is no part of the input (a JSON Pointer looks like "/name")`)
	case origin.IsZero():
		return fmt.Errorf("has the pointer %q, which is no part of its source", source.Pointer)
	case !origin.Equal(part):
		return fmt.Errorf("differs from the value that it is said to come from")
	}
	return nil
}

func hasAction(actions []receipt.Action, id string) bool {
	return slices.ContainsFunc(actions, func(a receipt.Action) bool { return a.ID == id })
}
