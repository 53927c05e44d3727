package record

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/each"
	"github.com/glassbox/glassbox/internal/fault"
	"github.com/glassbox/glassbox/internal/receipt"
	"github.com/glassbox/glassbox/internal/signing"
	"github.com/glassbox/glassbox/internal/store"
	"github.com/glassbox/glassbox/internal/system"
	"github.com/glassbox/glassbox/internal/trust"
	"github.com/glassbox/glassbox/internal/vault"
)

// Decisions records JSON Lines, an array or one object. A refused line is counted, and is no error. The error is
// fault.BadInput if the input holds no JSON object, and fault.Refused if it broke off after some.
func Decisions(ctx context.Context, sys *system.System, r io.Reader, opts Options) (Summary, error) {
	return stream(ctx, []Input{FromReader(r)}, "decision", opts, func(ctx context.Context, page []*item) (func() error, error) {
		drafts := each.Map(page, func(it *item) draft { return draft{&candidate{item: it}, new(decision)} })
		candidates := each.Map(drafts, func(d draft) *candidate { return d.candidate })
		refuseInParallel(drafts, draft.parse)
		// A repeat needs no tool and no key, so it is still recognised after either has changed.
		if err := settleKnown(ctx, sys, candidates); err != nil {
			return nil, err
		}
		if drafts = unsettled(drafts); len(drafts) == 0 {
			return func() error { return nil }, nil
		}
		recorder, err := newRecorder(ctx, sys)
		if err != nil {
			return nil, err
		}
		// What a decision cites may be on the page that is still being committed, so those are signed afterwards.
		citing := slices.DeleteFunc(slices.Clone(drafts), func(d draft) bool { return !d.decision.cites() })
		drafts = slices.DeleteFunc(drafts, func(d draft) bool { return d.decision.cites() })
		refuseInParallel(drafts, recorder.sign)
		return func() error {
			if err := admit(ctx, sys, each.Map(drafts, func(d draft) *candidate { return d.candidate })); err != nil {
				return err
			}
			return recorder.admitCiting(ctx, sys, citing)
		}, nil
	})
}

// draft is a candidate that has no receipt yet.
type draft struct {
	*candidate
	decision *decision
}

func (d draft) parse() error {
	whole, err := canon.ParseValue(d.text)
	if err != nil {
		return err
	}
	if !whole.At("/receipt_id").IsZero() && !whole.At("/integrity").IsZero() {
		return fault.BadInputf("this is a receipt, not a decision").Next("bring it in with `glassbox receipt import`")
	}
	if err := canon.DecodeInput(d.text, d.decision); err != nil {
		return err
	}
	if err := d.decision.validate(); err != nil {
		return err
	}
	d.RunID, d.fingerprint, d.text = d.decision.RunID, canon.Hash("glassbox.decision.v1", whole.Hashed()).Hex(), nil
	return nil
}

// recorder signs one page. It is made afresh for each, so that a long stream notices new tools and revoked keys.
type recorder struct {
	now      time.Time
	key      signing.Key
	policies trust.Policies
	tools    registry
}

func newRecorder(ctx context.Context, sys *system.System) (r *recorder, err error) {
	r = new(recorder)
	if r.now, err = sys.Store.Now(ctx); err != nil {
		return nil, err
	}
	if r.key, err = sys.Signer(ctx, trust.Recorder, r.now); err != nil {
		return nil, err
	}
	if r.policies, err = sys.Trust(ctx); err != nil {
		return nil, err
	}
	r.tools, err = loadRegistry(ctx, sys)
	return r, err
}

func (r *recorder) sign(d draft) error {
	payload, values, err := d.decision.compile(r.tools, r.now)
	if err != nil {
		return err
	}
	signed, err := receipt.Format.Seal(payload, r.key)
	if err != nil {
		return fmt.Errorf("its receipt cannot be made: %w", err)
	}
	if len(signed.Bytes()) > canon.MaxBytes {
		return fmt.Errorf("its receipt would be larger than the limit of %d MiB", canon.MaxBytes>>20)
	}
	if !r.policies.Recorder.JudgeReceipt(signed, trust.Historical, r.now).Valid {
		return fault.Refusedf(`"/at" lies outside the validity of the recorder key %s, so its receipt would not be trusted`, r.key.ID).
			Next("check the time against `glassbox trust list`")
	}
	d.ReceiptID = signed.ID()
	d.arrival = store.NewArrival(signed, d.decision.lineage(), d.fingerprint)
	d.values = new(vault.ReceiptRecord(d.RunID, signed.ID(), values))
	return nil
}
