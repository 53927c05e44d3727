package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/glassbox/glassbox/internal/record"
	"github.com/glassbox/glassbox/internal/system"
)

func (a *app) vaultCommand() *cobra.Command {
	group := &cobra.Command{
		Use:     "vault",
		Short:   "Erase raw values, or change their key",
		Long:    "The vault is the encrypted store of raw values. Everything else holds only digests.",
		Example: "  glassbox vault forget application-0001",
	}
	group.AddCommand(&cobra.Command{
		Use:   "forget REF...",
		Short: "Erase the raw values of whole runs",
		Long: `Erase every raw value of a run: those of its original receipt, its successors and
its prepared corrections. Its receipts still verify, and can still be quarantined,
but it can never be replayed. This cannot be undone.

Nothing is erased unless every REF is found.`,
		Example: "  glassbox vault forget application-0001 application-0002",
		Args:    takes("REF..."),
		RunE: func(command *cobra.Command, references []string) error {
			return a.withSystem(command, func(ctx context.Context, sys *system.System) error {
				runs, err := record.Forget(ctx, sys, references)
				if err != nil {
					return err
				}
				result := struct {
					Forgotten []record.Forgotten `json:"forgotten"`
				}{runs}
				return a.print(result, func(p *page) {
					for _, run := range runs {
						p.linef("Forgot %s: erased %s. Its receipts still verify.", run.RunID, count(run.Erased, "vault record"))
					}
				})
			})
		},
	})
	group.AddCommand(a.vaultRotateCommand())
	return group
}
