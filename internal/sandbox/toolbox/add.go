package toolbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/glassbox/glassbox/internal/attest"
	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/fault"
	"github.com/glassbox/glassbox/internal/sandbox/image"
	"github.com/glassbox/glassbox/internal/sandbox/wasm"
)

const maxModuleBytes = 256 << 20

// Source is what a tool's image is made from.
type Source struct {
	Wasm    string        // the path of a WASI command module
	Module  []byte        // or the module itself
	Schema  []byte        // JSON; nil means {}
	Sandbox string        // empty means the one that suits the source
	Limits  attest.Limits // the zero value means the defaults
}

// Add checks a tool, compiles it into the cache and stores its image. The same source always gives the same pins, and
// adding it again repairs its files. A source that cannot be a tool is fault.BadInput, and leaves no image behind.
func (t *Toolbox) Add(ctx context.Context, source Source) (attest.Image, error) {
	pins := attest.Image{Sandbox: cmp.Or(source.Sandbox, wasm.Name), Limits: cmp.Or(source.Limits, attest.DefaultLimits())}
	if pins.Sandbox != wasm.Name {
		return attest.Image{}, fault.BadInputf("a WASI module runs in the sandbox %q, not in %.40q", wasm.Name, pins.Sandbox).
			Next("leave out --sandbox")
	}
	if err := pins.Limits.Validate(); err != nil {
		return attest.Image{}, fault.BadInputf("%w", err).Next("choose a limit within those bounds")
	}
	schema, err := schemaDigest(source.Schema)
	if err != nil {
		return attest.Image{}, fault.BadInputf("the schema cannot be used: %w", err).
			Next("give --schema a JSON Schema, or leave it out")
	}
	module, err := source.module()
	if err != nil {
		return attest.Image{}, err
	}
	if err := t.wasm.Check(ctx, module, pins.Limits); err != nil {
		return attest.Image{}, err
	}
	packed, err := image.PackWasm(module, schema)
	if err != nil {
		return attest.Image{}, err
	}
	if pins.ID, err = t.images.Put(packed); err != nil {
		return attest.Image{}, err
	}
	pins.SourceDigest, pins.SchemaDigest = sha256.Sum256(module), schema
	return pins, nil
}

func schemaDigest(schema []byte) (canon.Digest, error) {
	if schema == nil {
		schema = []byte("{}")
	}
	schema, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), schema)
	if err != nil {
		return canon.Digest{}, err
	}
	canonical, err := canon.Canonicalize(schema)
	if err != nil {
		return canon.Digest{}, err
	}
	if text := string(canonical); text[0] != '{' && text != "true" && text != "false" {
		return canon.Digest{}, errors.New("it must be a JSON object")
	}
	return sha256.Sum256(canonical), nil
}

func (s Source) module() (module []byte, err error) {
	if (s.Wasm == "") == (s.Module == nil) {
		return nil, fault.BadInputf("a tool needs exactly one module").Next("name its file with --wasm")
	}
	if module = s.Module; module == nil {
		if module, err = readAtMost(s.Wasm, maxModuleBytes+1); err != nil {
			return nil, fault.BadInputf("cannot read the module: %w", err).Next("give --wasm the path of a .wasm file")
		}
	}
	if len(module) > maxModuleBytes {
		return nil, fault.BadInputf("the module is larger than the limit of %s", attest.Size(maxModuleBytes)).
			Next("build it without debugging information or embedded data")
	}
	return module, nil
}

func readAtMost(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, limit))
	return data, errors.Join(err, file.Close())
}
