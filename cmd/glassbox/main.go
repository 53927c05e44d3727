// Glassbox is product recall for automated decisions. Run "glassbox --help" to begin.
package main

import (
	"os"

	"github.com/glassbox/glassbox/internal/cli"
	"github.com/glassbox/glassbox/internal/system"
)

func main() {
	system.CollectLessOften()
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
