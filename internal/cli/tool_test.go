package cli

import (
	"os"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/glassbox/glassbox/internal/sandbox/sandboxtest"
)

// tinytool FILE...: write WASI modules that answer null, each another build.
func scriptTinyTool(ts *testscript.TestScript, _ bool, args []string) {
	for i, name := range args {
		ts.Check(os.WriteFile(ts.MkAbs(name), sandboxtest.Tiny{Pages: uint32(i)}.Assemble(), 0o600))
	}
}
