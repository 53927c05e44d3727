package store

import "github.com/glassbox/glassbox/internal/database"

// DB lets tests go round the store's methods.
func (s *Store) DB() *database.DB { return s.db }
