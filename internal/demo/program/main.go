// Command program is the demo's tool.
package main

import (
	"github.com/glassbox/glassbox/internal/demo/shipping"
	"github.com/glassbox/glassbox/tool"
)

func main() { tool.Main(shipping.Answer) }
