package cli

import (
	"cmp"
	"errors"
	"os"

	"github.com/glassbox/glassbox/internal/fault"
	"github.com/glassbox/glassbox/internal/home"
)

const (
	homeVariable = "GLASSBOX_HOME"
	defaultHome  = ".glassbox"
)

func (a *app) homeDir() string { return cmp.Or(a.homeFlag, os.Getenv(homeVariable), defaultHome) }

// openHome opens the home for a command that needs one.
func (a *app) openHome() (*home.Home, error) {
	h, err := home.Open(a.homeDir())
	if errors.Is(err, home.ErrMissing) && a.homeFlag != "" {
		return nil, fault.BadInputf("%w", err).Next("check the path, or run `%s`", a.commandLine("init"))
	}
	return h, err
}

// optionalHome is for commands that also work without a home: it returns nil where there is none.
func (a *app) optionalHome() (*home.Home, error) {
	h, err := a.openHome()
	if errors.Is(err, home.ErrMissing) {
		return nil, nil
	}
	return h, err
}
