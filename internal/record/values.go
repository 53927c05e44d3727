package record

import (
	"context"
	"errors"

	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/dataflow"
	"github.com/glassbox/glassbox/internal/each"
	"github.com/glassbox/glassbox/internal/fault"
	"github.com/glassbox/glassbox/internal/receipt"
	"github.com/glassbox/glassbox/internal/store"
	"github.com/glassbox/glassbox/internal/system"
	"github.com/glassbox/glassbox/internal/vault"
)

// supply is one line of values, for a receipt that is already stored.
type supply struct {
	*item
	line struct {
		ReceiptID string `json:"receipt_id"`
		RunID     string `json:"run_id"`
		dataflow.Values
	}
	seq int64 // of its receipt
}

// matched is a supply beside its receipt, which is held only while its part of the page is stored.
type matched struct {
	*supply
	stored  store.Receipt
	payload *receipt.Receipt
}

// Values puts values in the vault for stored receipts, once they match the signed digests. They add to what is there;
// a line that adds nothing is reused. Errors are as for [Decisions].
func Values(ctx context.Context, sys *system.System, input Input, opts Options) (Summary, error) {
	return stream(ctx, []Input{input}, "values", opts, func(ctx context.Context, page []*item) (func() error, error) {
		supplies := each.Map(page, func(it *item) *supply { return &supply{item: it} })
		refuseInParallel(supplies, (*supply).parse)
		return func() error {
			return system.InParts(ctx, sys, unsettled(supplies), system.WithValues, func(s *supply) []int64 { return []int64{s.seq} },
				func(part []*supply) error { return putValues(ctx, sys, part) })
		}, findReceipts(ctx, sys, unsettled(supplies))
	})
}

func (s *supply) parse() error {
	switch err := canon.DecodeInput(s.text, &s.line); {
	case err != nil:
		return err
	case s.line.ReceiptID == "" && s.line.RunID == "":
		return errors.New(`the values need a "receipt_id" or a "run_id"`)
	case s.line.Count() == 0:
		return errors.New(`the line holds no value in "evidence", "actions" or "output"`)
	}
	return nil
}

func findReceipts(ctx context.Context, sys *system.System, supplies []*supply) error {
	var runIDs []string
	for _, s := range supplies {
		if s.line.ReceiptID == "" && store.Storable(s.line.RunID) {
			runIDs = append(runIDs, s.line.RunID)
		}
	}
	byRun, err := sys.Store.Originals(ctx, runIDs)
	if err != nil {
		return err
	}
	byID, err := sys.Store.ByID(ctx, each.Map(supplies, func(s *supply) string { return s.line.ReceiptID }))
	for _, s := range supplies {
		if s.seq = byRun[s.line.RunID].Seq; s.line.ReceiptID != "" {
			s.seq = byID[s.line.ReceiptID].Seq
		}
	}
	return err
}

func (s *matched) check() (err error) {
	if s.stored.ID == "" {
		return fault.NotFoundf("these values belong to no stored receipt").Next("import the receipt, and give its run_id or its whole receipt_id")
	}
	if s.line.RunID != "" && s.line.RunID != s.stored.RunID {
		return errors.New(`"receipt_id" and "run_id" name different decisions`)
	}
	if s.payload, err = s.stored.Peek(); err != nil {
		return err
	}
	s.RunID, s.ReceiptID = s.stored.RunID, s.stored.ID
	return s.line.Check(s.payload)
}

func putValues(ctx context.Context, sys *system.System, part []*supply) error {
	stored, err := sys.Store.Receipts(ctx, each.Map(part, func(s *supply) int64 { return s.seq }))
	if err != nil {
		return err
	}
	supplies := each.Map(part, func(s *supply) *matched { return &matched{supply: s, stored: stored[s.seq]} })
	refuseInParallel(supplies, (*matched).check)
	supplies = unsettled(supplies)
	ids := each.Map(supplies, func(s *matched) string { return s.ReceiptID })
	before, err := sys.Vault.Fetch(ctx, ids...)
	if err != nil {
		return err
	}
	merged, grown := map[string]dataflow.Values{}, map[string]string{}
	for _, s := range supplies {
		held, seen := merged[s.ReceiptID]
		if !seen {
			held, _ = before.Values(s.ReceiptID, s.payload) // an absent or damaged record is replaced
		}
		merged[s.ReceiptID], s.Status = held.With(s.line.Values), Reused
		if merged[s.ReceiptID].Count() > held.Count() {
			grown[s.ReceiptID], s.Status = s.RunID, Recorded
		}
	}
	var records []vault.Record
	for id, runID := range grown {
		records = append(records, vault.ReceiptRecord(runID, id, merged[id]))
	}
	if err := sys.Vault.Put(ctx, records...); err != nil {
		return err
	}
	// The vault drops a forgotten run's records without a word.
	after, err := sys.Vault.Fetch(ctx, ids...)
	if err != nil {
		return err
	}
	refuseInParallel(supplies, func(s *matched) error {
		_, err := after.Values(s.ReceiptID, s.payload)
		if errors.Is(err, vault.ErrAbsent) {
			return errors.New("this run's values were erased with `vault forget`, and cannot come back")
		}
		return err
	})
	var held []int64
	for _, s := range supplies {
		if s.Status != Refused {
			held = append(held, s.seq)
		}
	}
	return sys.Store.ValuesSupplied(ctx, held)
}
