package looptest

import (
	"testing"

	"github.com/glassbox/glassbox/internal/catalog/datahub/datahubtest"
	"github.com/glassbox/glassbox/internal/database/databasetest"
	"github.com/glassbox/glassbox/internal/system"
)

// On returns the settings of a fresh installation whose catalog is a stand-in for DataHub.
func On(t testing.TB, server *datahubtest.Server) system.Settings {
	t.Helper()
	return system.Settings{StateDSN: databasetest.DSN(t), DataHubURL: server.URL, DataHubToken: server.Token}
}
