package quarantine

import (
	"slices"

	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/reason"
	"github.com/glassbox/glassbox/internal/store"
)

// Step is what a person should do next. The zero Step says that nothing is left.
type Step struct {
	Advice  string   `json:"advice"`
	Command []string `json:"command,omitzero"` // the arguments of glassbox, if one command does it
}

func run(advice string, command ...string) Step { return Step{advice, command} }

func runWorker(advice string) Step { return run(advice, "work", "--until-idle") }

// stepForDecision says what one quarantined decision waits for.
func stepForDecision(s store.Standing, findings []Finding) Step {
	switch {
	case s.State == store.Superseded:
		return Step{}
	case s.State == store.WrittenOff:
		return Step{Advice: "nothing: it was written off, and stays quarantined"}
	case s.State == store.Running:
		return runWorker("let a worker replay it")
	case s.State == store.AwaitingApproval:
		return run("review its batch, then approve it", "recover", "review", canon.Short(s.BatchID))
	case s.State == store.NeedsCorrection && len(findings) > 0 && !slices.ContainsFunc(findings, func(f Finding) bool { return f.Wave == 0 }):
		return followWave(findings[0].CampaignID)
	case s.Reason != "" && s.Reason != reason.UpstreamQuarantined && s.Reason != reason.ChangeOngoing && s.Reason != reason.EvidenceNotReobserved:
		return Step{Advice: s.Reason.NextStep()}
	}
	for _, f := range findings {
		if f.Change.Ongoing {
			return endChange(f.CampaignID)
		}
	}
	if len(findings) == 0 {
		return Step{}
	}
	return fillTemplate(findings[0].CampaignID)
}

func endChange(campaignID string) Step {
	return run("fix the data, then end the change; readings count only after that", "change", "end", canon.Short(campaignID))
}

func fillTemplate(campaignID string) Step {
	return run("save the corrections file, fill in its values, and give it to `glassbox recover prepare`",
		"queue", "--campaign", canon.Short(campaignID), "--format", "csv")
}

// stepForState says what those of a campaign's decisions that are in one state wait for.
func stepForState(c store.Campaign, state store.State) Step {
	list := []string{"queue", "--campaign", canon.Short(c.ID), "--state", string(state)}
	switch state {
	case store.NeedsCorrection:
		if c.Change.Current().Ongoing {
			return endChange(c.ID)
		}
		if len(c.Waves) > 0 && c.Waves[0].Superseded == c.Waves[0].Decisions {
			return followWave(c.ID)
		}
		return fillTemplate(c.ID)
	case store.AwaitingApproval:
		return run("review the prepared batch, then approve it", "recover", "list")
	case store.Running:
		return runWorker("let a worker replay the approved decisions")
	case store.RecoveryFailed:
		return run("see why recovery failed, then prepare and approve again", list...)
	case store.NotReplayable:
		return run("see what cannot be replayed; redo it by hand and write it off", list...)
	case store.WrittenOff:
		return Step{Advice: "nothing: written-off decisions stay quarantined, so GlassBox leaves the incident open"}
	default:
		return Step{}
	}
}

// byUrgency puts first the states that are nearest to done.
var byUrgency = []store.State{
	store.Running, store.AwaitingApproval, store.NeedsCorrection, store.RecoveryFailed, store.NotReplayable, store.WrittenOff,
}

func stepForCampaign(c store.Campaign) Step {
	switch {
	case c.Phase == store.Closed:
		return Step{}
	case c.Task.Blocked:
		return Step{Advice: c.Task.Reason.NextStep()}
	case c.Phase == store.Scanning:
		return runWorker("let a worker finish judging the decisions")
	case c.Phase == store.Publishing:
		return runWorker("the quarantine stands; let a worker finish publishing it")
	case c.Phase == store.Quiet && c.Change.Current().Ongoing:
		return endChange(c.ID)
	case c.Phase == store.Quiet:
		return Step{}
	}
	for _, state := range byUrgency {
		if c.Counts[state] > 0 {
			return stepForState(c, state)
		}
	}
	return runWorker("every decision is superseded; let a worker close the incident")
}
