package audit

import (
	"context"

	"github.com/glassbox/glassbox/internal/fault"
	"github.com/glassbox/glassbox/internal/system"
)

// Export returns the proof of one recovery.
func Export(_ context.Context, _ *system.System, _ string) ([]byte, error) {
	return nil, fault.Refusedf("proofs cannot be exported yet")
}
