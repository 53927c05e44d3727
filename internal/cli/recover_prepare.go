package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/fault"
	"github.com/glassbox/glassbox/internal/quarantine"
	"github.com/glassbox/glassbox/internal/recovery"
	"github.com/glassbox/glassbox/internal/store"
	"github.com/glassbox/glassbox/internal/system"
)

func (a *app) prepareCommand() *cobra.Command {
	var options recovery.PrepareOptions
	var follow string
	command := &cobra.Command{
		Use:   "prepare (FILE | --follow CAMPAIGN) --authority NAME",
		Short: "Turn a corrections file into a batch to approve",
		Long: `Read fresh readings of evidence from a CSV or JSON Lines file ("-" is standard
input), and prepare a replay of each decision that they name. Nothing runs yet.

A decision that cannot be replayed is left out, with its reason. A bad line makes
no batch at all (exit 2), and a batch that holds no decision exits 1.
"glassbox queue --format csv" writes the file to fill in.

--follow needs no file. It prepares the campaign's decisions whose upstream
decisions are now superseded, on the outputs of their successors.`,
		Example: `  glassbox recover prepare corrections.csv --authority data-platform
  glassbox recover prepare corrections.jsonl --authority finance --policy 24fa909bad2c
  glassbox recover prepare --follow 3f9a1c2b7d40 --authority data-platform`,
		Args: func(command *cobra.Command, args []string) error {
			switch following := command.Flags().Changed("follow"); {
			case following && len(args) > 0:
				return errors.New("give FILE or --follow CAMPAIGN, not both")
			case follow == "" && len(args) == 0:
				return errors.New(command.CommandPath() + " needs FILE or --follow CAMPAIGN")
			}
			return takes("[FILE]")(command, args)
		},
		RunE: func(command *cobra.Command, args []string) error {
			return a.withSystem(command, func(ctx context.Context, sys *system.System) error {
				options.Progress = a.progress("Preparing")
				if follow != "" {
					return a.prepareWave(ctx, sys, follow, options)
				}
				file, err := a.openStreamed(args[0])
				if err != nil {
					return err
				}
				defer file.Close()
				prepared, err := recovery.Prepare(ctx, sys, file, options)
				if err != nil {
					return a.reportBadLines(args[0], err)
				}
				return answer(prepared.Prepared > 0, a.printPrepared(ctx, sys, prepared))
			})
		},
	}
	command.Flags().StringVar(&options.Authority, "authority", "", "the `name` of the team or system that vouches for the readings")
	command.Flags().BoolVar(&options.Control, "control", false, "first replay the original inputs, and demand the original output")
	command.Flags().StringVar(&options.PolicyID, "policy", "", "the `ID` of a trusted semantic policy to compare outputs by (default: exact equality)")
	command.Flags().StringVar(&follow, "follow", "", "prepare the next wave of this `campaign`, in place of a file")
	require(command, "authority")
	return command
}

func (a *app) prepareWave(ctx context.Context, sys *system.System, campaign string, options recovery.PrepareOptions) error {
	prepared, err := recovery.Follow(ctx, sys, campaign, options)
	if err != nil {
		return err
	}
	if prepared.Prepared > 0 || a.json {
		return answer(prepared.Prepared > 0, a.printPrepared(ctx, sys, prepared))
	}
	reasons, err := recovery.Reasons(ctx, sys, prepared.BatchID)
	if err != nil {
		return err
	}
	detail, err := quarantine.Show(ctx, sys, campaign)
	if err != nil {
		return err
	}
	return answer(false, a.print(nil, func(p *page) { printNoWave(p, prepared, reasons, detail) }))
}

// reportBadLines prints the lines behind an error, if it has any, and returns the error.
func (a *app) reportBadLines(path string, err error) error {
	bad, ok := errors.AsType[*recovery.BadLines](err)
	if !ok {
		return err
	}
	for _, line := range bad.Errors {
		a.notef("%s: %v", path, line)
	}
	if !a.json {
		return err
	}
	return errors.Join(err, a.printJSON(struct {
		Failure failure            `json:",embed"`
		Lines   *recovery.BadLines `json:",embed"`
	}{failure{err.Error(), fault.NextStep(err)}, bad}))
}

func (a *app) printPrepared(ctx context.Context, sys *system.System, prepared recovery.Prepared) error {
	if a.json {
		skipped, err := a.streamJSON(prepared, "skipped")
		if err != nil {
			return err
		}
		if err := recovery.Skips(ctx, sys, prepared.BatchID, func(s store.Skip) error { return skipped.add(s) }); err != nil {
			return err
		}
		return skipped.end(nil)
	}
	reasons, err := recovery.Reasons(ctx, sys, prepared.BatchID)
	if err != nil {
		return err
	}
	return a.print(nil, func(p *page) {
		p.linef("Prepared %s as batch %s.", count(prepared.Prepared, "decision"), prepared.BatchID)
		if prepared.OtherKind > 0 {
			p.linef("The policy is for another kind of output than that of %s; those are compared exactly.", count(prepared.OtherKind, "decision"))
		}
		printLeftOut(p, reasons)
		if prepared.Waiting > 0 {
			p.linef("Still waiting: %s.", count(prepared.Waiting, "decision"))
		}
		if prepared.Prepared > 0 {
			p.next("recover", "review", canon.Short(prepared.BatchID))
		}
	})
}

func printLeftOut(p *page, reasons []recovery.LeftOut) {
	for _, r := range reasons {
		p.linef("Left out: %s, %s", count(r.Count, "decision"), r.Reason)
		p.linef("  such as %s: %s", r.Example.RunID, r.Example.Detail)
		p.linef("  what to do: %s", r.Next)
	}
}
