package vault_test

import (
	"os"
	"testing"

	"github.com/glassbox/glassbox/internal/database/databasetest"
)

func TestMain(m *testing.M) { os.Exit(databasetest.Main(m)) }
