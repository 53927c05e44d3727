package replay_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/dryrun"
	"github.com/glassbox/glassbox/internal/fault"
	"github.com/glassbox/glassbox/internal/fixture"
	"github.com/glassbox/glassbox/internal/receipt"
	"github.com/glassbox/glassbox/internal/replay"
	"github.com/glassbox/glassbox/internal/testenv"
)

type vector struct {
	Name         string                          `json:"name"`
	Receipt      jsontext.Value                  `json:"receipt"`
	Mode         replay.Mode                     `json:"mode"`
	Supplement   replay.Supplement               `json:"supplement"`
	Context      []replay.ContextReplacement     `json:"context_replacements"`
	ActionInputs []replay.ActionInputReplacement `json:"action_input_replacements"`
	Inventory    replay.Inventory                `json:"inventory"`
	EvaluatedAt  canon.Time                      `json:"evaluated_at"`
	Refused      bool                            `json:"refused"`
	Valid        bool                            `json:"valid"`
	Bundle       jsontext.Value                  `json:"bundle"`
	Plan         jsontext.Value                  `json:"plan"`
	DryRun       jsontext.Value                  `json:"dry_run"`
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestVectors(t *testing.T) {
	schema := fixture.SharedSchema(t, "replay-bundle-0.1.0")
	for _, c := range fixture.Vectors[vector](t, "replay.jsonl") {
		t.Run(c.Name, func(t *testing.T) {
			source := must(receipt.Format.Open(c.Receipt))
			request := replay.Request{Mode: c.Mode, Supplement: c.Supplement, Context: c.Context, ActionInputs: c.ActionInputs}
			if c.Refused {
				if _, err := replay.Derive(source, request); fault.FamilyOf(err) != fault.BadInput {
					t.Fatalf("want a refusal, got %v", err)
				}
				return
			}
			same := func(got, want []byte) {
				t.Helper()
				if want = must(canon.Canonicalize(want)); !bytes.Equal(got, want) {
					t.Fatalf("got  %s\nwant %s", got, want)
				}
			}
			bundle := fixture.Bundle(t, source, request)
			same(bundle.Bytes(), c.Bundle)
			plan := replay.NewPlan(bundle, c.Inventory, c.EvaluatedAt.Time())
			same(plan.Bytes(), c.Plan)
			same(canon.MustEncode(must(dryrun.Describe(bundle, must(replay.ParsePlan(c.Plan))))), c.DryRun)
			if err := errors.Join(
				schema.Check(bundle.Bytes()), c.Inventory.Validate(), replay.CheckSource(must(replay.Format.Open(c.Bundle)), source),
			); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestSourceVectors(t *testing.T) {
	for _, c := range fixture.Vectors[vector](t, "bundle-source.jsonl") {
		bundle, err := replay.Format.Open(c.Bundle)
		if err != nil {
			t.Errorf("%s is well signed, but: %v", c.Name, err)
		} else if err := replay.CheckSource(bundle, must(receipt.Format.Open(c.Receipt))); (err == nil) != c.Valid {
			t.Errorf("%s: got %v", c.Name, err)
		}
	}
}

func TestValidateAgreesWithTheSchema(t *testing.T) {
	_, bundle := fullBundle(t)
	schema, sealed := fixture.SharedSchema(t, "replay-bundle-0.1.0"), bundle.Bytes()
	vocabulary := testenv.SharedFile(t, "conformance", "schemas", "replay-bundle-0.1.0.json")
	accepted := map[bool]int{}
	for change, payload := range fixture.Mutations(fixture.Payload(sealed, "bundle_id"), vocabulary) {
		var b replay.Bundle
		ours := fixture.Decode(payload, &b)
		if ours == nil {
			ours = replay.CheckSchema(b)
		}
		if theirs := schema.Check(fixture.InEnvelopeOf(sealed, "bundle_id", payload)); (ours == nil) != (theirs == nil) {
			t.Errorf("%.200s: we say %v, the schema says %v", change, ours, theirs)
		}
		accepted[ours == nil]++
	}
	if accepted[true] < 100 || accepted[false] < 1000 {
		t.Errorf("too few cases: %v", accepted)
	}
}
