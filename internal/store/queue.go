package store

import (
	"context"
	"strconv"
	"strings"

	"github.com/glassbox/glassbox/internal/reason"
)

// State is where a quarantined decision stands for the people who work on it.
type State string

// The states.
const (
	NeedsCorrection  State = "NEEDS_CORRECTION"
	AwaitingApproval State = "AWAITING_APPROVAL"
	Running          State = "RUNNING"
	RecoveryFailed   State = "FAILED"
	NotReplayable    State = "NOT_REPLAYABLE"
	WrittenOff       State = "WRITTEN_OFF"
	Superseded       State = "SUPERSEDED"
)

// States lists the states in the order in which they are shown.
var States = []State{NeedsCorrection, AwaitingApproval, Running, RecoveryFailed, NotReplayable, WrittenOff, Superseded}

const unsettledStates = `('NEEDS_CORRECTION', 'AWAITING_APPROVAL', 'RUNNING', 'FAILED', 'NOT_REPLAYABLE', 'WRITTEN_OFF')`

// Standing is a state with its cause.
type Standing struct {
	State   State       `json:"state"`
	Reason  reason.Code `json:"reason,omitzero"`
	BatchID string      `json:"batch_id,omitzero"`
}

type queueRow struct {
	ReceiptSeq, CampaignSeq int64
	Standing
}

const queueRowsQuery = `SELECT receipt_seq, campaign_seq, state, reason, batch_id FROM gb.queue WHERE receipt_seq = ANY($1)
	ORDER BY receipt_seq, campaign_seq`

func (t *tx) queueRows(receiptSeqs []int64) []queueRow {
	return all[queueRow](t, queueRowsQuery, receiptSeqs)
}

// setStanding moves receipts in every campaign that holds them. A running decision is moved only by its own job, a
// written-off one only by being superseded, and a superseded one never.
func (t *tx) setStanding(receiptSeqs []int64, to Standing, byJob bool) {
	var moved []int64
	for _, row := range all[queueRow](t, queueRowsQuery+` FOR UPDATE`, receiptSeqs) {
		if row.State == Superseded || row.State == Running && !byJob || row.State == WrittenOff && to.State != Superseded {
			continue
		}
		t.count(row.CampaignSeq, string(row.State), -1)
		t.count(row.CampaignSeq, string(to.State), 1)
		moved = append(moved, row.ReceiptSeq)
	}
	switch {
	case len(moved) == 0:
	case to.State == Superseded:
		t.Exec(`UPDATE gb.queue SET state = 'SUPERSEDED', reason = '', mark_pending = TRUE WHERE receipt_seq = ANY($1)`, moved)
	default:
		t.Exec(`UPDATE gb.queue SET state = $1, reason = $2, batch_id = COALESCE(NULLIF($3, ''), batch_id)
			WHERE receipt_seq = ANY($4)`, to.State, to.Reason, to.BatchID, moved)
	}
}

// QueueFilter selects decisions. With no campaign and no state it means the working queue: all that are neither
// superseded nor written off.
type QueueFilter struct {
	CampaignSeq int64
	State       State
	Search      string // the start of a run ID; matches come in the order of their run IDs
	After       int64  // the last Seq of the page before
	Limit       int
}

// Queue returns the Seq of each receipt on the next page.
func (s *Store) Queue(ctx context.Context, f QueueFilter) ([]int64, error) {
	if f.Search != "" {
		return s.search(ctx, f)
	}
	args := []any{f.After, f.Limit}
	table, conditions := "gb.queue", []string{"receipt_seq > $1"}
	where := func(column string, value any) {
		args = append(args, value)
		conditions = append(conditions, column+" = $"+strconv.Itoa(len(args)))
	}
	if f.State != "" {
		where("state", f.State)
	}
	switch {
	case f.CampaignSeq != 0:
		if where("campaign_seq", f.CampaignSeq); f.State == "" {
			table = "gb.findings"
		}
	case f.State == WrittenOff: // spelled as its partial index is
		conditions = append(conditions, `state = 'WRITTEN_OFF'`)
	case f.State != Superseded:
		conditions = append(conditions, `state <> 'SUPERSEDED' AND state <> 'WRITTEN_OFF'`)
	}
	return readAll[int64](ctx, s, `SELECT DISTINCT receipt_seq FROM `+table+` WHERE `+strings.Join(conditions, " AND ")+
		` ORDER BY receipt_seq LIMIT $2`, args...)
}

// search walks the index of run IDs, so its cost follows the matches and not the size of the queue.
func (s *Store) search(ctx context.Context, f QueueFilter) ([]int64, error) {
	if !Storable(f.Search) {
		return nil, nil
	}
	return read(ctx, s, func(t *tx) []int64 {
		last, found := one[Ref](t, `SELECT `+refColumns+` FROM gb.receipts r WHERE r.seq = $1`, f.After)
		if !found || last.RunID < f.Search {
			last = Ref{RunID: f.Search, Generation: -1}
		}
		return all[int64](t, `SELECT r.seq FROM gb.receipts r WHERE (r.run_id, r.generation) > ($1, $2) AND r.run_id < $3
			AND (SELECT 1 FROM gb.queue q WHERE q.receipt_seq = r.seq AND ($4 OR q.campaign_seq + 0 = $5) AND ($6 = '' OR q.state = $6)
				AND (NOT $7 OR q.state <> 'SUPERSEDED' AND q.state <> 'WRITTEN_OFF') LIMIT 1) IS NOT NULL
			ORDER BY r.run_id, r.generation LIMIT $8`, last.RunID, last.Generation, f.Search+"\U0010FFFF",
			f.CampaignSeq == 0, f.CampaignSeq, f.State, f.CampaignSeq == 0 && f.State == "", f.Limit)
	})
}
