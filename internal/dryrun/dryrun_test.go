package dryrun_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/glassbox/glassbox/internal/dryrun"
	"github.com/glassbox/glassbox/internal/fault"
	"github.com/glassbox/glassbox/internal/fixture"
	"github.com/glassbox/glassbox/internal/replay"
)

func TestImportsNothingThatCouldRunATool(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	imports := strings.Fields(string(output))
	if err != nil || !slices.Contains(imports, "github.com/glassbox/glassbox/internal/replay") {
		t.Fatalf("listing imports gave %q, %v", output, err)
	}
	for _, path := range imports {
		if slices.Contains([]string{"os/exec", "net", "net/http", "plugin"}, path) ||
			strings.Contains(path, "sandbox") || strings.Contains(path, "wazero") {
			t.Errorf("the dry run imports %s", path)
		}
	}
}

func TestDescribe(t *testing.T) {
	source := fixture.Seal(t, fixture.Receipt("run"))
	installed := replay.Inventory{Resources: replay.Pins(source.Payload())}
	bundle, dry := fixture.Bundle(t, source, fixture.Correction()), fixture.Bundle(t, source, replay.Request{Mode: replay.Dry})
	for want, c := range map[dryrun.Status]struct {
		bundle    *replay.VerifiedBundle
		inventory replay.Inventory
	}{dryrun.Ready: {bundle, installed}, dryrun.Blocked: {bundle, replay.Inventory{}}, dryrun.PolicyLimited: {dry, installed}} {
		report, err := dryrun.Describe(c.bundle, replay.NewPlan(c.bundle, c.inventory, fixture.At))
		if err != nil || report.Status != want || len(report.Steps) != 1 ||
			report.Steps[0].InputDigest != c.bundle.Payload().Recipe.Actions[0].InputDigest {
			t.Errorf("want %s, got %+v, %v", want, report, err)
		}
	}
	edited := replay.NewPlan(bundle, replay.Inventory{}, fixture.At)
	edited.Decision, edited.ExecutionPermitted = replay.Allow, true
	for name, plan := range map[string]*replay.Plan{"edited": edited, "for another bundle": replay.NewPlan(dry, installed, fixture.At)} {
		if _, err := dryrun.Describe(bundle, plan); fault.FamilyOf(err) != fault.Refused {
			t.Errorf("a plan that is %s: got %v", name, err)
		}
	}
}
