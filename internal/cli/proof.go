package cli

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/glassbox/glassbox/internal/audit"
	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/fault"
	"github.com/glassbox/glassbox/internal/home"
	"github.com/glassbox/glassbox/internal/proof"
	"github.com/glassbox/glassbox/internal/system"
	"github.com/glassbox/glassbox/internal/textfile"
)

func (a *app) proofCommand() *cobra.Command {
	group := &cobra.Command{
		Use:   "proof",
		Short: "Export the proof of a recovery, or verify one offline",
		Long: `A proof is one small file with everything that was signed in one decision's
recovery. It holds digests, never the values themselves.`,
		Example: "  glassbox proof export run-1 > proof.json",
	}
	group.AddCommand(a.proofExportCommand(), a.proofVerifyCommand())
	return group
}

func (a *app) proofExportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "export REF",
		Short: "Print the proof of a decision's recovery",
		Long: `Print the proof of a recovery, always as JSON. A run ID or an original receipt
means the decision's first recovery; a replay receipt means the one that made it.

The exit code is 1 if the decision has not been recovered.`,
		Example: "  glassbox proof export run-1 > proof.json",
		Args:    takes("REF"),
		RunE: func(command *cobra.Command, args []string) error {
			return a.withSystem(command, func(ctx context.Context, sys *system.System) error {
				text, later, err := audit.ExportWithLater(ctx, sys, args[0])
				if err != nil {
					return err
				}
				if later != "" {
					a.notef("The decision was recovered again later. For the newest proof: %s", a.commandLine("proof", "export", canon.Short(later)))
				}
				return a.printJSON(jsontext.Value(text))
			})
		},
	}
}

type proofResult struct {
	Valid   bool          `json:"valid"`
	Report  *proof.Report `json:",embed"`
	Failure *failure      `json:",embed"`
}

func (a *app) proofVerifyCommand() *cobra.Command {
	var trustDir string
	command := &cobra.Command{
		Use:   "verify FILE --trust DIR",
		Short: "Check a proof, with no home and no network",
		Long: `Check every signature, role and link in a proof, derive again its findings,
bundle, plan and replay receipt, and say what it shows and what it does not.

The exit code is 1 if the proof is invalid or malformed.`,
		Example: "  glassbox proof verify proof.json --trust trust/",
		Args:    takes("FILE"),
		RunE: func(_ *cobra.Command, args []string) error {
			policies, err := home.ReadTrust(trustDir)
			if err != nil {
				return err
			}
			text, err := textfile.ReadFile(args[0])
			if isUnreadable(err) {
				return err
			}
			var result proofResult
			if err == nil {
				result.Report, err = proof.Verify(text, policies)
			}
			if result.Valid = err == nil; !result.Valid {
				result.Failure = &failure{err.Error(), fault.NextStep(err)}
			}
			return answer(result.Valid, a.print(result, result.print))
		},
	}
	command.Flags().StringVar(&trustDir, "trust", "", "the `folder` of trust policies, like a home's trust/")
	require(command, "trust")
	return command
}

func (r proofResult) print(p *page) {
	if !r.Valid {
		p.linef("INVALID: %s", r.Failure.Error)
		if r.Failure.Next != "" {
			p.linef("Next: %s", r.Failure.Next)
		}
		return
	}
	p.linef("VALID: every signature and link holds.")
	p.blank()
	for _, sentence := range r.Report.Story {
		p.linef("%s", sentence)
	}
	p.blank()
	p.linef("What this does not prove:")
	for _, sentence := range r.Report.NotProved {
		p.linef("  - %s", sentence)
	}
}
