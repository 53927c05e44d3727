package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/glassbox/glassbox/internal/system"
)

// withSystem opens the home and its databases for as long as the work takes.
func (a *app) withSystem(cmd *cobra.Command, work func(ctx context.Context, sys *system.System) error) error {
	h, err := a.openHome()
	if err != nil {
		return err
	}
	sys, err := system.Open(cmd.Context(), h, system.Environment())
	if err != nil {
		return err
	}
	a.warnIfUnmoved(cmd.Context(), sys)
	err = work(cmd.Context(), sys)
	return errors.Join(err, sys.Close())
}
