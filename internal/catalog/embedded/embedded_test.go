package embedded_test

import (
	"testing"

	"github.com/glassbox/glassbox/internal/catalog/catalogtest"
	"github.com/glassbox/glassbox/internal/catalog/embedded"
	"github.com/glassbox/glassbox/internal/database/databasetest"
)

func TestCatalog(t *testing.T) {
	catalogtest.Run(t, embedded.New(databasetest.Open(t, embedded.Schema)))
}
