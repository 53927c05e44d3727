package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/glassbox/glassbox/internal/catalog/datahub"
	"github.com/glassbox/glassbox/internal/fault"
	"github.com/glassbox/glassbox/internal/publish"
	"github.com/glassbox/glassbox/internal/system"
)

func (a *app) campaignRepublishCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "republish CAMPAIGN",
		Short: "Put back what was deleted from the catalog",
		Long: `Put back a campaign's deleted Documents, exactly as they were sealed, with their
marks and the incident. An edited Document is left alone, and makes it exit with 1.`,
		Example: "  glassbox campaign republish 3f9a1c2b7d40",
		Args:    takes("CAMPAIGN"),
		RunE: func(command *cobra.Command, args []string) error {
			return a.withSystem(command, func(ctx context.Context, sys *system.System) error {
				return a.printRepublished(publish.Republish(ctx, sys, args[0]))
			})
		},
	}
}

func (a *app) datahubAdoptCommand() *cobra.Command {
	var embedded bool
	command := &cobra.Command{
		Use:   "adopt",
		Short: "Switch this installation's catalog, and republish the open campaigns",
		Long: `Make the server in DATAHUB_GMS_URL this installation's catalog, and publish there
what the open campaigns need. Stop the workers first. The old catalog is left as it
is. If it is interrupted, run it again.`,
		Example: "  glassbox datahub adopt\n  glassbox datahub adopt --embedded",
		RunE: func(command *cobra.Command, _ []string) error {
			switch set := system.Environment().DataHubURL != ""; {
			case embedded && set:
				return fault.BadInputf("%s is set", datahub.URLVariable).Next("unset it to go back to the embedded catalog")
			case !embedded && !set:
				return fault.BadInputf("%s is not set", datahub.URLVariable).Next("set it, or pass --embedded to leave DataHub")
			}
			return a.withSystem(command, func(ctx context.Context, sys *system.System) error {
				return a.printRepublished(publish.Adopt(ctx, sys))
			})
		},
	}
	command.Flags().BoolVar(&embedded, "embedded", false, "go back to the embedded catalog")
	return command
}

func (a *app) printRepublished(r publish.Republished, err error) error {
	if err != nil {
		return err
	}
	return answer(r.LeftAlone == 0, a.print(r, func(p *page) {
		p.linef("Published %s, %s and %s for %s.",
			count(r.Documents, "Document"), count(r.Marks, "mark"), count(r.Incidents, "incident"), count(r.Campaigns, "campaign"))
		if r.LeftAlone == 0 {
			p.next("work")
			return
		}
		p.linef("Left %s alone:", count(r.LeftAlone, "Document"))
		for _, problem := range r.Problems {
			p.linef("  %s: %s", problem.Reason, problem.Detail)
		}
		p.linef("Next: restore their earlier versions in the catalog, and run this again")
	}))
}
