package toolbox

import (
	"context"
	"os"
	"runtime"
	"time"

	"github.com/glassbox/glassbox/internal/attest"
	"github.com/glassbox/glassbox/internal/fault"
	"github.com/glassbox/glassbox/internal/sandbox/docker"
	"github.com/glassbox/glassbox/internal/sandbox/runc"
	"github.com/glassbox/glassbox/internal/sandbox/wasm"
)

// The sandboxes' names.
const (
	Wasm   = wasm.Name
	Docker = docker.Name
	Runc   = runc.Name
)

// Sandboxes lists them all.
var Sandboxes = []string{Wasm, Docker, Runc}

// probeTime ends the wait for an engine that accepts a connection and says nothing.
const probeTime = 15 * time.Second

// Health says whether a sandbox works on this host.
type Health struct {
	Runtime string // what runs it, if it works
	Err     error  // otherwise why not, with a next step
}

// Probe tries a sandbox, and needs no toolbox.
func Probe(ctx context.Context, name string) Health {
	dir, err := os.MkdirTemp("", "glassbox-probe-")
	if err != nil {
		return Health{Err: fault.Unavailablef("%w", err).Next("set TMPDIR to a folder that you may write to")}
	}
	defer func() { _ = os.RemoveAll(dir) }()
	t := Open(dir)
	defer func() { _ = t.Close() }()
	return t.probe(ctx, name)
}

func (t *Toolbox) probe(ctx context.Context, name string) (health Health) {
	limited, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	switch name {
	case Wasm:
		health.Runtime = "wazero, built in"
	case Docker:
		health.Runtime, health.Err = t.docker.Probe(limited)
	case Runc:
		health.Runtime, health.Err = t.runc.Probe(limited)
	default:
		_, health.Err = t.driver(attest.Image{Sandbox: name})
	}
	if health.Err != nil && ctx.Err() == nil && limited.Err() != nil {
		health.Err = fault.Unavailablef("the %s sandbox did not answer within %s", name, probeTime).Next("restart it, and try again")
	}
	return health
}

// Runnable returns nil if an image is intact and its sandbox works on this host, or else says why not.
func (t *Toolbox) Runnable(ctx context.Context, pins attest.Image) error {
	inspected, err := t.inspect(ctx, pins)
	if err != nil {
		return err
	}
	if built := inspected.Config.Architecture; pins.Sandbox == Runc && built != runtime.GOARCH {
		return fault.Unavailablef("the image is for %.20q processors, and this host's is %s", built, runtime.GOARCH).
			Next("build it for linux/%s, or run the worker on another host", runtime.GOARCH)
	}
	return t.probe(ctx, pins.Sandbox).Err
}
