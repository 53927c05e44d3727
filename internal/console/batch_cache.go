package console

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/glassbox/glassbox/internal/recovery"
	"github.com/glassbox/glassbox/internal/store"
	"github.com/glassbox/glassbox/internal/system"
)

const (
	batchesCached = 32
	// A tally that was slow to count is kept for tallyRest times as long, so a watched batch takes a bounded share of a CPU.
	tallyRest  = 10
	quickTally = 100 * time.Millisecond
)

// batchCache keeps what is costly to work out, for the batches that were looked at last. Its zero value is ready.
type batchCache struct {
	mu     sync.Mutex
	recent []*batchSummary // newest last
}

type batchSummary struct {
	id string

	mu         sync.Mutex
	review     *recovery.Review // a batch's ID names its contents, so they are verified once
	tally      *recovery.Tally
	tallyUntil time.Time
}

func (c *batchCache) of(id string) *batchSummary {
	c.mu.Lock()
	defer c.mu.Unlock()
	summary := &batchSummary{id: id}
	if i := slices.IndexFunc(c.recent, func(s *batchSummary) bool { return s.id == id }); i >= 0 {
		summary = c.recent[i]
		c.recent = slices.Delete(c.recent, i, i+1)
	} else if len(c.recent) == batchesCached {
		c.recent = slices.Delete(c.recent, 0, 1)
	}
	c.recent = append(c.recent, summary)
	return summary
}

// read returns the batch's review, with its approvals as they stand now, and its tally.
func (s *batchSummary) read(ctx context.Context, sys *system.System, batch store.Batch) (review recovery.Review, _ *recovery.Tally, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.review == nil {
		if s.review, err = recovery.ReviewBatch(ctx, sys, batch.ID, nil); err != nil {
			s.review = nil
			return review, nil, err
		}
	}
	if started := time.Now(); !started.Before(s.tallyUntil) {
		tally := recovery.NewTally()
		err := recovery.EachResult(ctx, sys, batch, false, func(r recovery.Result) error { tally.Add(r); return nil })
		if err != nil {
			return review, nil, err
		}
		s.tally = tally
		if took := time.Since(started); took > quickTally && batch.Document.Is.Size > store.PageSize {
			s.tallyUntil = time.Now().Add(tallyRest * took)
		}
	}
	review = *s.review
	review.Approvals, err = recovery.Approvals(ctx, sys, batch)
	return review, s.tally, err
}

// recount makes the next read count afresh, so that whoever approved or revoked sees it at once.
func (s *batchSummary) recount() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tallyUntil = time.Time{}
}
