// Package worker takes every step that needs no person: it replays approved decisions in sandboxes, publishes and
// verifies their supersessions, and finishes and closes campaigns.
//
// Any number of workers may share a database. Each step is claimed under a lease, and each of its writes is fenced by
// the claim's number, so a worker may be killed or frozen at any moment.
package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime"
	"time"

	"github.com/glassbox/glassbox/internal/fault"
	"github.com/glassbox/glassbox/internal/publish"
	"github.com/glassbox/glassbox/internal/quarantine"
	"github.com/glassbox/glassbox/internal/reason"
	"github.com/glassbox/glassbox/internal/recovery"
	"github.com/glassbox/glassbox/internal/store"
	"github.com/glassbox/glassbox/internal/system"
	"github.com/glassbox/glassbox/internal/trust"
)

// Options configure a worker. The zero value works for ever, on every core.
type Options struct {
	UntilIdle bool
	Lease     time.Duration
	Parallel  int           // sandboxes at once
	Patience  time.Duration // with UntilIdle: how long nothing but outages may happen before it gives up
	Name      string        // shown on leases; by default the host and process
	Log       *slog.Logger
	Progress  func(Summary)
}

// DefaultPatience outlasts a restart of the catalog or the database.
const DefaultPatience = 2 * time.Minute

const (
	// Sealed jobs are published this many together, or after this long, since a catalog is paid by the request.
	publishTogether = 200
	publishEvery    = 3 * time.Second
	// An idle worker asks for work this often at first, and then less often.
	quickPoll, slowPoll = 25 * time.Millisecond, 500 * time.Millisecond
)

// Summary is what one worker has done.
type Summary struct {
	Executed   int                 `json:"executed"`
	Superseded int                 `json:"superseded"`
	Refused    int                 `json:"refused"`
	Failed     int                 `json:"failed"`
	Closed     int                 `json:"incidents_closed"`
	Reasons    map[reason.Code]int `json:"reasons"` // of the refusals and failures
	Blocked    []reason.Problem    `json:"blocked"` // what waits for a person
}

// Clean reports whether everything that the worker touched went through.
func (s Summary) Clean() bool { return s.Refused+s.Failed+len(s.Blocked) == 0 }

func (s Summary) steps() int { return s.Executed + s.Superseded + s.Refused + s.Failed + s.Closed }

type worker struct {
	Options
	sys     *system.System
	who     store.Claimant
	summary Summary

	together      int // how many jobs to claim for execution at once
	unpublished   int
	lastPublished time.Time
	outage        error // the last one, if nothing has gone through since
	outageSince   time.Time
	stepsAtOutage int
}

// Run works until the context ends or, with UntilIdle, until no step is left for anyone to take. On its way out it
// hands back what it holds.
func Run(ctx context.Context, sys *system.System, options Options) (Summary, error) {
	options.Lease, options.Patience = cmp.Or(options.Lease, system.DefaultLease), cmp.Or(options.Patience, DefaultPatience)
	options.Parallel = cmp.Or(options.Parallel, runtime.GOMAXPROCS(0))
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	w := &worker{
		Options: options, sys: sys, who: system.Claimant(options.Lease), together: options.Parallel,
		summary: Summary{Reasons: map[reason.Code]int{}}, lastPublished: time.Now(),
	}
	w.who.Name = cmp.Or(options.Name, w.who.Name)
	now, err := sys.Store.Now(ctx)
	if err == nil {
		_, err = sys.Signer(trust.Worker, now)
	}
	if err == nil {
		// Whoever starts a worker has often just mended something, and should not wait out a backoff.
		_, err = sys.Store.RetryNow(ctx, false)
	}
	if err == nil {
		err = w.loop(ctx)
	}
	if ctx.Err() != nil {
		err = nil
	}
	return w.summary, err
}

func (w *worker) loop(ctx context.Context) error {
	for poll, failures := quickPoll, int64(0); ctx.Err() == nil; {
		agenda, err := w.sys.Store.Agenda(ctx)
		if err == nil && w.UntilIdle && !agenda.Pending && !agenda.Due() {
			return nil
		}
		worked := false
		if err == nil {
			worked, err = w.step(ctx, agenda)
		}
		if err := w.note(ctx, worked, err); err != nil {
			return err
		}
		switch {
		case err != nil && !worked: // no lease carries the backoff, so the worker does
			sleep(ctx, min(system.Backoff(failures), 5*time.Second))
			failures++
		case worked:
			poll, failures = quickPoll, 0
		default:
			sleep(ctx, poll)
			poll = min(2*poll, slowPoll)
		}
	}
	return nil
}

// note keeps track of trouble, and returns an error if the worker should stop.
func (w *worker) note(ctx context.Context, worked bool, err error) error {
	problem, known := errors.AsType[*reason.Problem](err)
	switch {
	case ctx.Err() != nil:
	case err == nil && worked:
		w.outage = nil
	case err == nil:
	case errors.Is(err, store.ErrLeaseLost):
		w.Log.Warn("a lease ran out and passed to another worker")
	case known && problem.Code.NeedsPerson():
		w.block(*problem)
	case fault.FamilyOf(err) == fault.Refused || fault.FamilyOf(err) == fault.BadInput:
		return err // this worker's key or files are wrong; others may be fine
	default:
		if done := w.summary.steps(); w.outage == nil || done > w.stepsAtOutage {
			w.outageSince, w.stepsAtOutage = time.Now(), done
		}
		w.outage = err
		w.Log.Warn("will retry", "cause", err.Error())
	}
	if w.Progress != nil && worked {
		w.Progress(w.summary)
	}
	if w.UntilIdle && w.outage != nil && time.Since(w.outageSince) > w.Patience {
		next := cmp.Or(fault.NextStep(w.outage), "mend that")
		return fault.Unavailablef("gave up after %s: %w", w.Patience, w.outage).Next("%s; then run `glassbox work` again: nothing is lost", next)
	}
	return nil
}

func (w *worker) block(problem reason.Problem) {
	w.Log.Warn("waits for a person", "reason", problem.Code, "detail", problem.Detail)
	if len(w.summary.Blocked) < 100 {
		w.summary.Blocked = append(w.summary.Blocked, problem)
	}
}

// step takes one turn at each kind of work that is due, so that none can starve another. Worked says that something
// was claimed, even if it then met an error.
func (w *worker) step(ctx context.Context, agenda store.Agenda) (worked bool, err error) {
	publishNow := !agenda.Executions || w.unpublished >= publishTogether || time.Since(w.lastPublished) > publishEvery
	for _, turn := range []struct {
		due  bool
		take func(context.Context) (bool, error)
	}{
		{agenda.Campaigns, w.tendCampaign},
		{agenda.Admissions, unleased(func(ctx context.Context) error { return recovery.CreateJobs(ctx, w.sys, nil) })},
		{agenda.Publications && publishNow, w.publishJobs},
		{agenda.Executions, w.executeJobs},
		{agenda.Documents, unleased(func(ctx context.Context) error { return publish.Receipts(ctx, w.sys) })},
	} {
		if turn.due && ctx.Err() == nil {
			did, turnErr := turn.take(ctx)
			worked, err = worked || did, errors.Join(err, turnErr)
		}
	}
	return worked, err
}

func unleased(work func(context.Context) error) func(context.Context) (bool, error) {
	return func(ctx context.Context) (bool, error) {
		err := work(ctx)
		return err == nil, err
	}
}

func (w *worker) tendCampaign(ctx context.Context) (bool, error) {
	lease, err := w.sys.Store.ClaimCampaign(ctx, w.who, 0)
	if err != nil || lease == nil {
		return false, err
	}
	return true, w.sys.Hold(ctx, lease, func(ctx context.Context) error {
		campaign, err := quarantine.Tend(ctx, w.sys, lease)
		if err == nil && campaign.Phase == store.Closed {
			w.summary.Closed++
			w.Log.Info("closed an incident", "campaign", campaign.ID, "closure", campaign.ClosureID)
		}
		return err
	})
}

func (w *worker) publishJobs(ctx context.Context) (bool, error) {
	w.unpublished, w.lastPublished = 0, time.Now()
	lease, err := w.sys.Store.ClaimPublications(ctx, w.who, store.PageSize)
	if err != nil || lease == nil {
		return false, err
	}
	return true, w.sys.Hold(ctx, lease, func(ctx context.Context) error {
		if problem := crashLoop(lease.Claims[0]); problem != nil {
			return problem // it is sealed and cannot fail, so it is parked
		}
		superseded, blocked, err := publish.Jobs(ctx, w.sys, lease)
		for _, problem := range blocked {
			w.block(problem)
		}
		if w.summary.Superseded += superseded; superseded > 0 {
			w.Log.Info("superseded", "decisions", superseded)
		}
		return err
	})
}

// maxCrashes is how many leases on a job may run out with no checkpoint between them. After the first few the job is
// claimed alone, so most of these are its own doing.
const maxCrashes = 12

func crashLoop(claim store.Claim) *reason.Problem {
	if claim.Crashes < maxCrashes {
		return nil
	}
	return reason.CrashLoop.Because("%d workers in a row died or froze while they held the job", claim.Crashes)
}

func sleep(ctx context.Context, duration time.Duration) {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	}
}
