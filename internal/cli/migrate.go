package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/glassbox/glassbox/internal/system"
)

func (a *app) migrateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "migrate",
		Short: "Bring the databases up to this version's schema",
		Long: `Apply the migrations that the databases lack, in one transaction each. It is safe to
run twice, also at once. PostgreSQL is migrated by this command alone, run as the
schema's owner; a SQLite home is migrated by whichever command opens it first.`,
		Example: "  glassbox migrate",
		RunE: func(command *cobra.Command, _ []string) error {
			h, err := a.openHome()
			if err != nil {
				return err
			}
			sys, err := system.Migrate(command.Context(), h, system.Environment())
			if err != nil {
				return err
			}
			return errors.Join(sys.Close(), a.print(struct {
				Applied int `json:"applied"`
			}{sys.Migrated}, func(p *page) { p.linef("Applied %s; the databases are up to date.", count(sys.Migrated, "migration")) }))
		},
	}
}
