package store

import (
	"context"
	"math"
	"time"

	"github.com/glassbox/glassbox/internal/approval"
	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/each"
	"github.com/glassbox/glassbox/internal/fault"
	"github.com/glassbox/glassbox/internal/merkle"
	"github.com/glassbox/glassbox/internal/reason"
)

// Batch is a stored batch.
type Batch struct {
	Seq       int64
	ID        string
	CreatedAt time.Time
	Document  JSON[approval.Batch]
}

const batchQuery = `SELECT b.seq, b.id, b.created_at, b.document FROM gb.batches b `

// Item is one prepared decision.
type Item struct {
	Place int64
	Ref
	Hashes []byte
	Leaf   Packed
	Bundle Packed
	Plan   Packed
}

// Skip is a decision that was left out of a batch.
type Skip struct {
	Place          int64 `json:"-"`
	Ref            `json:",embed"`
	reason.Problem `json:",embed"`
}

// Hash returns the skip's hash in its batch's tree of skips, over the detail as it is stored.
func (s Skip) Hash() canon.Digest {
	return merkle.LeafHash([]byte(s.ID + " " + string(s.Code) + ": " + storableText(s.Detail)))
}

// NewDraft starts a batch, which nobody sees until it is sealed.
func (s *Store) NewDraft(ctx context.Context) (seq int64, err error) {
	err = s.write(ctx, unlocked, func(t *tx) {
		seq, _ = one[int64](t, `INSERT INTO gb.batch_drafts (created_at) VALUES (NOW_US) RETURNING seq`)
	})
	return seq, err
}

// AddToDraft stores the next page of a draft.
func (s *Store) AddToDraft(ctx context.Context, draft int64, items []Item, skips []Skip) error {
	return s.write(ctx, unlocked, func(t *tx) {
		t.Insert("gb.batch_items (batch_seq, place, receipt_seq, hashes, leaf, bundle, plan)", "", each.Map(items, func(i Item) []any {
			return []any{draft, i.Place, i.Seq, i.Hashes, []byte(i.Leaf), []byte(i.Bundle), []byte(i.Plan)}
		}))
		t.Insert("gb.batch_skips (batch_seq, place, receipt_seq, reason, detail)", "", each.Map(skips, func(s Skip) []any {
			return []any{draft, s.Place, s.Seq, s.Code, storableText(s.Detail)}
		}))
	})
}

// SealBatch gives a draft its ID. If that batch exists already it is returned, and the draft stays a draft.
func (s *Store) SealBatch(ctx context.Context, draft int64, document approval.Batch, campaignSeqs []int64) (batch Batch, err error) {
	err = s.write(ctx, unlocked, func(t *tx) {
		if t.Exec(`INSERT INTO gb.batches (seq, id, document, created_at) VALUES ($1, $2, $3, NOW_US) ON CONFLICT DO NOTHING`,
			draft, document.ID(), jsonText(document)) == 1 {
			t.Insert("gb.batch_campaigns (batch_seq, campaign_seq)", "", each.Map(campaignSeqs, func(c int64) []any { return []any{draft, c} }))
		}
		batch, _ = one[Batch](t, batchQuery+`WHERE b.id = $1`, document.ID())
	})
	return batch, err
}

// DiscardDrafts removes a draft if it was not sealed, and any that a killed command left more than a day ago.
func (s *Store) DiscardDrafts(ctx context.Context, draft int64) error {
	drafts, err := readAll[int64](ctx, s, `SELECT d.seq FROM gb.batch_drafts d WHERE (d.seq = $1 OR d.created_at < NOW_US - $2)
		AND NOT EXISTS (SELECT 1 FROM gb.batches b WHERE b.seq = d.seq)`, draft, 24*time.Hour)
	for len(drafts) > 0 && err == nil {
		var gone bool
		err = s.write(ctx, unlocked, func(t *tx) {
			var removed int64
			for _, table := range []string{"gb.batch_items", "gb.batch_skips"} {
				removed += t.Exec(`DELETE FROM `+table+` WHERE batch_seq = $1
					AND place < (SELECT MIN(place) FROM `+table+` WHERE batch_seq = $1) + $2`, drafts[0], PageSize)
			}
			if gone = removed == 0; gone {
				t.Exec(`DELETE FROM gb.batch_drafts WHERE seq = $1`, drafts[0])
			}
		})
		if gone {
			drafts = drafts[1:]
		}
	}
	return err
}

// ShowPrepared updates the queue for one page of a sealed batch, and reports whether more pages follow.
func (s *Store) ShowPrepared(ctx context.Context, batch Batch, from int64, stateOf func(reason.Code) State) (more bool, err error) {
	type skipped struct {
		ReceiptSeq int64
		Reason     reason.Code
	}
	const page = ` WHERE batch_seq = $1 AND place >= $2 AND place < $3`
	err = s.write(ctx, shared, func(t *tx) {
		t.setStanding(all[int64](t, `SELECT receipt_seq FROM gb.batch_items`+page, batch.Seq, from, from+PageSize),
			Standing{State: AwaitingApproval, BatchID: batch.ID}, false)
		byReason := map[reason.Code][]int64{}
		for _, skip := range all[skipped](t, `SELECT receipt_seq, reason FROM gb.batch_skips`+page, batch.Seq, from, from+PageSize) {
			byReason[skip.Reason] = append(byReason[skip.Reason], skip.ReceiptSeq)
		}
		for code, seqs := range byReason {
			if state := stateOf(code); state != "" {
				t.setStanding(seqs, Standing{State: state, Reason: code}, false)
			}
		}
	})
	return from+PageSize < max(batch.Document.Is.Size, batch.Document.Is.Skipped), err
}

// Batch finds a batch by its ID or a unique prefix of its hex.
func (s *Store) Batch(ctx context.Context, reference string) (Batch, error) {
	return read(ctx, s, func(t *tx) Batch {
		seq, _ := t.findByPrefix("gb.batches", "batch", reference, shortestPrefix)
		batch, found := one[Batch](t, batchQuery+`WHERE b.seq = $1`, seq)
		if !found {
			t.Fail(fault.NotFoundf("there is no batch %.200q", reference).Next("see `glassbox recover list`"))
		}
		return batch
	})
}

// Batches returns a page of batches, newest first, from before a Seq (0 for the first page). A campaign's Seq narrows
// it to those that hold its decisions.
func (s *Store) Batches(ctx context.Context, campaignSeq, before int64, limit int) ([]Batch, error) {
	if before == 0 {
		before = math.MaxInt64
	}
	if campaignSeq == 0 {
		return readAll[Batch](ctx, s, batchQuery+`WHERE b.seq < $1 ORDER BY b.seq DESC LIMIT $2`, before, limit)
	}
	return readAll[Batch](ctx, s, batchQuery+`JOIN gb.batch_campaigns bc ON bc.batch_seq = b.seq
		WHERE bc.campaign_seq = $3 AND bc.batch_seq < $1 ORDER BY bc.batch_seq DESC LIMIT $2`, before, limit, campaignSeq)
}

// BatchCampaigns returns the campaigns whose findings a batch would settle.
func (s *Store) BatchCampaigns(ctx context.Context, batchSeq int64) ([]Campaign, error) {
	return read(ctx, s, func(t *tx) []Campaign {
		return t.campaigns(`WHERE c.seq IN (SELECT campaign_seq FROM gb.batch_campaigns WHERE batch_seq = $1) ORDER BY c.seq`, batchSeq)
	})
}

const itemColumns = `i.place, ` + refColumns + `, i.hashes, i.leaf, i.bundle, i.plan`

// Items returns a page of a batch's items, from a place on.
func (s *Store) Items(ctx context.Context, batchSeq, from int64, limit int) ([]Item, error) {
	return readAll[Item](ctx, s, `SELECT `+itemColumns+` FROM gb.batch_items i JOIN gb.receipts r ON r.seq = i.receipt_seq
		WHERE i.batch_seq = $1 AND i.place >= $2 AND i.place < $3 ORDER BY i.place`, batchSeq, from, from+int64(limit))
}

// Skips returns a page of what a batch left out, from a place on.
func (s *Store) Skips(ctx context.Context, batchSeq, from int64, limit int) ([]Skip, error) {
	return readAll[Skip](ctx, s, `SELECT k.place, `+refColumns+`, k.reason, k.detail FROM gb.batch_skips k
		JOIN gb.receipts r ON r.seq = k.receipt_seq
		WHERE k.batch_seq = $1 AND k.place >= $2 AND k.place < $3 ORDER BY k.place`, batchSeq, from, from+int64(limit))
}

// BatchProver makes inclusion proofs for a batch's items.
func (s *Store) BatchProver(ctx context.Context, batch Batch) *merkle.Prover {
	return merkle.NewProver(batch.Document.Is.Size,
		s.storedHashes(ctx, `SELECT place, hashes FROM gb.batch_items WHERE batch_seq = $1 AND place = ANY($2)`, batch.Seq))
}

func (s *Store) storedHashes(ctx context.Context, query string, tree int64) merkle.Fetch {
	type row struct {
		Place  int64
		Hashes []byte
	}
	return func(places []int64) (map[int64][]byte, error) {
		rows, err := readAll[row](ctx, s, query, tree, places)
		stored := map[int64][]byte{}
		for _, r := range rows {
			stored[r.Place] = r.Hashes
		}
		return stored, err
	}
}
