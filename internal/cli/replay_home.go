package cli

import (
	"context"

	"github.com/glassbox/glassbox/internal/receipt"
	"github.com/glassbox/glassbox/internal/replay"
)

// lookUpInHome returns what the home knows about a bundle's source: the receipt, and what is installed to replay it.
// Either is nil where it is not known, as when there is no home.
func (a *app) lookUpInHome(_ context.Context, _ string) (source *receipt.Verified, inventory *replay.Inventory, err error) {
	return nil, nil, nil
}
