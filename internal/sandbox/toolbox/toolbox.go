// Package toolbox is the front of the sandbox layer: it turns a tool's source into a pinned image, and invokes a pinned
// image in the sandbox that it names. Images and compiled code live under one folder, which processes may share.
package toolbox

import (
	"context"
	"errors"

	"github.com/glassbox/glassbox/internal/attest"
	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/sandbox"
)

// Source is what a tool's image is made from.
type Source struct {
	Wasm    string        // the path of a WASI command module
	Module  []byte        // or the module itself
	Schema  []byte        // JSON; nil means {}
	Sandbox string        // empty means the one that suits the source
	Limits  attest.Limits // the zero value means the defaults
}

// Toolbox is safe for concurrent use.
type Toolbox struct{ dir string }

var errUnbuilt = errors.New("no sandbox driver is built in")

// Open touches nothing on disk.
func Open(dir string) *Toolbox { return &Toolbox{dir: dir} }

// Add packs a tool.
func (t *Toolbox) Add(context.Context, Source) (attest.Image, error) {
	return attest.Image{}, errUnbuilt
}

// Invoke runs a tool.
func (t *Toolbox) Invoke(context.Context, attest.Image, canon.Value) (sandbox.Result, error) {
	return sandbox.Result{}, errUnbuilt
}

// Has checks an image.
func (t *Toolbox) Has(context.Context, attest.Image) error { return errUnbuilt }

// Close releases the drivers.
func (t *Toolbox) Close() error { return nil }
