// Package dockertest gives tests the container engine that was set aside for them, and never a person's own.
package dockertest

import (
	"os"
	"testing"

	"github.com/glassbox/glassbox/internal/testenv"
)

// Host returns the address of the engine for tests, or skips the test. Set DOCKER_HOST to it to use the driver.
func Host(t testing.TB) string {
	t.Helper()
	host := os.Getenv("GLASSBOX_TEST_DOCKER_HOST")
	if host == "" {
		testenv.Skip(t, "needs a Docker engine on this machine: set GLASSBOX_TEST_DOCKER_HOST, as .ci/run does")
	}
	return host
}
