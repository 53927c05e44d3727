package quarantine

import (
	"context"
	"slices"

	"github.com/glassbox/glassbox/internal/each"
	"github.com/glassbox/glassbox/internal/impact"
	"github.com/glassbox/glassbox/internal/store"
	"github.com/glassbox/glassbox/internal/system"
)

// Judged is what a change would mean for one receipt.
type Judged struct {
	store.Ref      `json:",embed"`
	impact.Finding `json:",embed"`
}

// Forecast is what a change would do.
type Forecast struct {
	DryRun      bool          `json:"dry_run"`
	CampaignID  string        `json:"campaign_id"`
	Change      impact.Change `json:"change"`
	Judged      int64         `json:"judged"`
	Quarantined int64         `json:"quarantined"`
	Groups      []Group       `json:"groups"`
	Warnings    []string      `json:"warnings"`
}

// Group counts the receipts that are judged alike.
type Group struct {
	State    impact.State `json:"state"`
	Reason   string       `json:"reason_code"`
	Receipts int64        `json:"receipts"`
	Example  string       `json:"example_run_id"`
}

// Preview stores nothing. It gives visit the finding on every receipt that names the changed entity.
func Preview(ctx context.Context, sys *system.System, change impact.Change, visit func(Judged) error) (Forecast, error) {
	change, warnings, err := admit(ctx, sys, change)
	if err != nil {
		return Forecast{}, err
	}
	forecast := Forecast{DryRun: true, CampaignID: impact.CampaignID(change.ID(), 0), Change: change, Warnings: warnings}
	for after, cited := int64(0), false; ; {
		page, err := sys.Store.Readers(ctx, change.EntityURN, after, store.PageSize)
		if err != nil || len(page) == 0 {
			return forecast, err
		}
		var hit []string
		for _, judged := range each.InParallel(page, func(r store.Reader) Judged {
			_, finding := judge(r.Receipt, r.Superseded, change)
			return Judged{r.Ref, finding}
		}) {
			forecast.count(judged)
			if err := visit(judged); err != nil {
				return forecast, err
			}
			if after = judged.Seq; judged.Quarantines() {
				hit = append(hit, judged.Ref.ID)
			}
		}
		if cited || len(hit) == 0 {
			continue
		}
		if cited, err = sys.Store.AnyCited(ctx, hit); err != nil {
			return forecast, err
		} else if cited {
			forecast.Warnings = append(forecast.Warnings, "other decisions rest on these and would be quarantined too; a dry run does not count them")
		}
	}
}

func (f *Forecast) count(j Judged) {
	if f.Judged++; j.Quarantines() {
		f.Quarantined++
	}
	i := slices.IndexFunc(f.Groups, func(g Group) bool { return g.State == j.State && g.Reason == j.Reason })
	if i < 0 {
		i, f.Groups = len(f.Groups), append(f.Groups, Group{State: j.State, Reason: j.Reason, Example: j.RunID})
	}
	f.Groups[i].Receipts++
}
