// Package system opens everything that a home is configured with, for the use cases to work on.
package system

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/glassbox/glassbox/internal/catalog"
	"github.com/glassbox/glassbox/internal/catalog/embedded"
	"github.com/glassbox/glassbox/internal/database"
	"github.com/glassbox/glassbox/internal/fault"
	"github.com/glassbox/glassbox/internal/home"
	"github.com/glassbox/glassbox/internal/sandbox/toolbox"
	"github.com/glassbox/glassbox/internal/store"
	"github.com/glassbox/glassbox/internal/vault"
)

// System is one installation, open. It is safe for concurrent use.
type System struct {
	Home    *home.Home
	Store   *store.Store
	Vault   *vault.Vault
	Catalog catalog.Catalog
	Tools   *toolbox.Toolbox

	state, secrets *database.DB
}

// Progress is told how much of some long work is done. A total of 0 is unknown.
type Progress func(done, total int)

// Report calls the function if there is one.
func (p Progress) Report(done, total int) {
	if p != nil {
		p(done, total)
	}
}

var stateSchemas = append(slices.Clone(store.Schemas), embedded.Schema)

// Init opens a home's databases, creating them or bringing them up to date. It can be run again safely.
func Init(ctx context.Context, h *home.Home) (*System, error) {
	return open(ctx, h, func(db *database.DB, schemas ...database.Schema) error {
		_, err := db.Migrate(ctx, schemas...)
		return err
	})
}

// Open opens a home's databases, which must exist.
func Open(ctx context.Context, h *home.Home) (*System, error) {
	// An empty database in place of a lost one would answer every question wrongly.
	for _, path := range []string{h.StatePath(), h.VaultPath()} {
		if _, err := os.Stat(path); err != nil {
			return nil, fault.BadInputf("the home has no database: %w", err).Next("run `glassbox init`, or restore the file from a backup")
		}
	}
	return open(ctx, h, func(db *database.DB, schemas ...database.Schema) error {
		current, err := db.Current(ctx, schemas...)
		if err == nil && !current {
			_, err = db.Migrate(ctx, schemas...)
		}
		return err
	})
}

func open(ctx context.Context, h *home.Home, ready func(*database.DB, ...database.Schema) error) (_ *System, err error) {
	s := &System{Home: h, Tools: toolbox.Open(h.ToolsDir())}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if s.state, err = database.OpenSQLite(ctx, h.StatePath(), database.Durable); err != nil {
		return nil, err
	}
	if s.secrets, err = database.OpenSQLite(ctx, h.VaultPath(), database.Secret); err != nil {
		return nil, err
	}
	if err := ready(s.state, stateSchemas...); err != nil {
		return nil, err
	}
	if err := ready(s.secrets, vault.Schema); err != nil {
		return nil, err
	}
	s.Store, s.Vault, s.Catalog = store.New(s.state), vault.New(s.secrets, h.VaultKeys), embedded.New(s.state)
	return s, nil
}

// Close releases the databases and the sandboxes.
func (s *System) Close() error {
	err := s.Tools.Close()
	for _, db := range []*database.DB{s.state, s.secrets} {
		if db != nil {
			err = errors.Join(err, db.Close())
		}
	}
	return err
}
