package record

import (
	"context"

	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/each"
	"github.com/glassbox/glassbox/internal/fault"
	"github.com/glassbox/glassbox/internal/store"
	"github.com/glassbox/glassbox/internal/system"
	"github.com/glassbox/glassbox/internal/vault"
)

// candidate is an item that asks to be the original receipt of its run.
type candidate struct {
	*item
	fingerprint string
	arrival     store.Arrival
	values      *vault.Record
}

// yieldTo settles a candidate whose run ID is taken.
func (c *candidate) yieldTo(original store.Original) {
	if original.Fingerprint == c.fingerprint || original.ID == c.ReceiptID {
		c.reuse(original.ID)
		return
	}
	c.refuse(fault.Refusedf("the run_id %q is already recorded with other content, as receipt %s", c.RunID, canon.Short(original.ID)).
		Next("give a new decision a run_id of its own; a recorded one cannot be changed"))
}

// settleKnown settles the candidates whose runs are already stored.
func settleKnown(ctx context.Context, sys *system.System, candidates []*candidate) error {
	if candidates = unsettled(candidates); len(candidates) == 0 {
		return nil
	}
	originals, err := sys.Store.Originals(ctx, each.Map(candidates, func(c *candidate) string { return c.RunID }))
	for _, c := range candidates {
		if original, taken := originals[c.RunID]; taken {
			c.yieldTo(original)
		}
	}
	return err
}

// admit stores values and then receipts, so that a crash leaves no receipt without its values.
func admit(ctx context.Context, sys *system.System, candidates []*candidate) error {
	// Runs may have been stored since this page was prepared, and a loser's values should stay out of the vault.
	if err := settleKnown(ctx, sys, candidates); err != nil {
		return err
	}
	if candidates = unsettled(candidates); len(candidates) == 0 {
		return nil
	}
	var records []vault.Record
	claimed := map[string]bool{}
	for _, c := range candidates {
		if c.values != nil && !claimed[c.RunID] {
			records, claimed[c.RunID] = append(records, *c.values), true
		}
	}
	if len(records) > 0 {
		if err := sys.Vault.Put(ctx, records...); err != nil {
			return err
		}
	}
	arrivals := each.Map(candidates, func(c *candidate) store.Arrival { return c.arrival })
	added, err := sys.Store.AddReceipts(ctx, arrivals, sys.Home.Config.PublishAllReceipts)
	if err != nil {
		return err
	}
	for i, c := range candidates {
		if added[i].New {
			c.Status, c.Quarantined = Recorded, added[i].Quarantined
		} else {
			c.yieldTo(added[i].Original)
		}
	}
	return nil
}
