package datahub_test

import (
	"os"
	"testing"

	"github.com/glassbox/glassbox/internal/catalog/catalogtest"
	"github.com/glassbox/glassbox/internal/catalog/datahub"
	"github.com/glassbox/glassbox/internal/catalog/datahub/datahubtest"
	"github.com/glassbox/glassbox/internal/looptest"
)

func connect(url, token string) *datahub.Catalog {
	return looptest.Must(datahub.New(looptest.Must(datahub.NewClient(url, token)), ""))
}

func TestCatalog(t *testing.T) {
	t.Run("stand-in", func(t *testing.T) {
		server := datahubtest.New(t)
		catalogtest.Run(t, connect(server.URL, server.Token))
	})
	if url := os.Getenv("GLASSBOX_TEST_DATAHUB_URL"); url != "" {
		t.Run("live", func(t *testing.T) { catalogtest.Run(t, connect(url, os.Getenv("GLASSBOX_TEST_DATAHUB_TOKEN"))) })
	}
}
