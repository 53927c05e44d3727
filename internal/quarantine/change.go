package quarantine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/fault"
	"github.com/glassbox/glassbox/internal/impact"
	"github.com/glassbox/glassbox/internal/publish"
	"github.com/glassbox/glassbox/internal/reason"
	"github.com/glassbox/glassbox/internal/receipt"
	"github.com/glassbox/glassbox/internal/store"
	"github.com/glassbox/glassbox/internal/system"
)

// clockSlack is how far ahead a time may be before it looks like a mistake rather than another machine's clock.
const clockSlack = 5 * time.Minute

// Outcome is a campaign after its change was reported or ended.
type Outcome struct {
	Summary  `json:",embed"`
	Repeated bool     `json:"repeated"` // this had been done before
	Warnings []string `json:"warnings"`
}

// FieldURN returns the URN of an entity's field, given its path or that URN.
func FieldURN(entity, field string) (string, error) {
	switch {
	case strings.TrimSpace(field) == "":
		return "", fault.BadInputf("the field is empty").Next("name the field, or leave it out to mean the whole entity")
	case strings.HasPrefix(field, "urn:li:"):
		return field, nil
	case field != strings.TrimSpace(field):
		// It would match no evidence, and so quarantine nothing.
		return "", fault.BadInputf("the field %.200q has spaces around it", field).Next("remove them, or give the field's URN")
	}
	return receipt.FieldURN(entity, field), nil
}

// Report stores a change, quarantines the decisions that it puts in doubt, and tries to publish that. A catalog that
// is down is no error: the quarantine stands, and a worker finishes. An empty OccurredAt means now.
func Report(ctx context.Context, sys *system.System, change impact.Change, progress system.Progress) (Outcome, error) {
	change, warnings, err := admit(ctx, sys, change)
	if err != nil {
		return Outcome{}, err
	}
	added, err := sys.Store.AddChanges(ctx, []impact.Change{change})
	if err != nil {
		return Outcome{}, err
	}
	campaign, err := sys.Store.Campaign(ctx, impact.CampaignID(change.ID(), 0))
	if err != nil {
		return Outcome{}, unfinished(err)
	}
	delay, err := Settle(ctx, sys, []store.Campaign{campaign}, progress)
	if err != nil {
		return Outcome{}, unfinished(err)
	}
	return outcomeOf(ctx, sys, campaign.Seq, len(added) == 0, append(warnings, delay...))
}

// Scan finishes the scans of stored campaigns, and updates them in place.
func Scan(ctx context.Context, sys *system.System, campaigns []store.Campaign, progress system.Progress) error {
	for i, campaign := range campaigns {
		if campaign.Phase != store.Scanning {
			continue
		}
		if err := scan(ctx, sys, campaign, progress); err != nil {
			return err
		}
		if err := reload(ctx, sys, &campaigns[i]); err != nil {
			return err
		}
	}
	return nil
}

// Settle is [Scan], and then a try at publishing. At the catalog's first problem, which it returns as a warning, it
// leaves the rest to a worker.
func Settle(ctx context.Context, sys *system.System, campaigns []store.Campaign, progress system.Progress) (warnings []string, err error) {
	err = Scan(ctx, sys, campaigns, progress)
	for _, campaign := range campaigns {
		if err == nil && len(warnings) == 0 && takesMarks(campaign) {
			warnings, err = publishNow(ctx, sys, campaign, progress)
		}
	}
	return warnings, err
}

// unfinished steers away from reporting the change again, which without a time would make a second campaign.
func unfinished(cause error) error {
	const stored, next = "the change is stored, but its campaign is not finished", "run `glassbox work --until-idle`"
	switch {
	case errors.Is(cause, context.Canceled):
		return fault.Refusedf("interrupted: " + stored).Next(next)
	case fault.FamilyOf(cause) == fault.Unavailable:
		return fault.Unavailablef(stored+": %w", cause).Then(next)
	}
	return fmt.Errorf(stored+": %w", cause)
}

// admit completes and checks a change, and says what looks like a slip in it.
func admit(ctx context.Context, sys *system.System, change impact.Change) (_ impact.Change, warnings []string, err error) {
	now, err := sys.Store.Now(ctx)
	if err != nil {
		return change, nil, err
	}
	if change.OccurredAt == "" {
		change.OccurredAt = canon.At(now)
	}
	if err := change.Validate(); err != nil {
		return change, nil, err
	}
	if !store.Storable(change.EntityURN) || change.SchemaFieldURN != nil && !store.Storable(*change.SchemaFieldURN) {
		return change, nil, fault.BadInputf("the changed entity or field is not valid text")
	}
	warnings = warnOfFuture(change.OccurredAt, now)
	readers, err := sys.Store.Readers(ctx, change.EntityURN, 0, 1)
	if len(readers) == 0 {
		warnings = append(warnings, "no recorded decision names this entity; check the URN for a typo, in its case and environment too")
	}
	return change, warnings, err
}

func warnOfFuture(at canon.Time, now time.Time) []string {
	if at.Time().Sub(now) <= clockSlack {
		return nil
	}
	return []string{fmt.Sprintf("%s is in the future: every reading until then is in doubt, corrected ones included", at)}
}

// publishNow returns, as a warning, why the catalog has to wait.
func publishNow(ctx context.Context, sys *system.System, campaign store.Campaign, progress system.Progress) ([]string, error) {
	lease, err := sys.Store.ClaimCampaign(ctx, system.Claimant(system.DefaultLease), campaign.Seq)
	if err != nil || lease == nil {
		return nil, err
	}
	err = sys.Hold(ctx, lease, func(ctx context.Context) error {
		if err := reload(ctx, sys, &campaign); err != nil {
			return err
		}
		return publish.Campaign(ctx, sys, lease, campaign, progress)
	})
	if problem, known := errors.AsType[*reason.Problem](err); known && ctx.Err() == nil {
		return []string{"the quarantine stands, but the catalog does not show it yet: " + problem.Error()}, nil
	}
	if errors.Is(err, store.ErrLeaseLost) {
		return nil, nil
	}
	return nil, err
}

func outcomeOf(ctx context.Context, sys *system.System, seq int64, repeated bool, warnings []string) (Outcome, error) {
	campaign, err := load(ctx, sys, seq)
	if err != nil {
		return Outcome{}, err
	}
	summary, err := summarize(ctx, sys, campaign)
	if err == nil {
		err = summary.findFollowUp(ctx, sys, campaign)
	}
	return Outcome{Summary: summary, Repeated: repeated, Warnings: warnings}, err
}

// End closes an ongoing change's window at a time, or now if that is empty. The first end stands, and no finding is
// cleared by it.
func End(ctx context.Context, sys *system.System, campaignRef string, at canon.Time) (Outcome, error) {
	campaign, err := sys.Store.Campaign(ctx, campaignRef)
	if err != nil {
		return Outcome{}, err
	}
	if !campaign.Change.Reported.Is.Ongoing {
		return Outcome{}, fault.Refusedf("the change of campaign %s was not reported as ongoing, so it has no end", canon.Short(campaign.ID)).
			Next("if the data stayed wrong for longer, report another change with a later --at")
	}
	if !campaign.Change.EndedAt.IsZero() {
		return outcomeOf(ctx, sys, campaign.Seq, true, nil)
	}
	now, err := sys.Store.Now(ctx)
	if err != nil {
		return Outcome{}, err
	}
	if at == "" {
		at = canon.At(now)
	}
	if err := canon.ValidTime("the end", &at); err != nil {
		return Outcome{}, fault.BadInputf("%w", err)
	}
	warnings := warnOfFuture(at, now)
	if occurred := campaign.Change.Reported.Is.OccurredAt; at.Time().Before(occurred.Time()) {
		warnings = append(warnings, fmt.Sprintf("a change cannot end before it occurred, so it ends at %s", occurred))
		at = occurred
	}
	// The scan ends first, under the open window: Check may already have answered by it.
	if err := scan(ctx, sys, campaign, nil); err != nil {
		return Outcome{}, err
	}
	if err := sys.Store.EndChange(ctx, campaign.Change.Seq, at.Time()); err != nil {
		return Outcome{}, err
	}
	return outcomeOf(ctx, sys, campaign.Seq, false, warnings)
}
