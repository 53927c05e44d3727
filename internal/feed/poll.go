package feed

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/glassbox/glassbox/internal/catalog/datahub"
	"github.com/glassbox/glassbox/internal/changelog"
	"github.com/glassbox/glassbox/internal/each"
	"github.com/glassbox/glassbox/internal/fault"
	"github.com/glassbox/glassbox/internal/system"
)

// The server answers when it has pollLimit events or the time is up, so pollSeconds is also how long an event can wait.
const (
	pollLimit   = 1000
	pollSeconds = 2
	// pollPause spares a server that answers an empty poll at once.
	pollPause = 200 * time.Millisecond
)

// PollOptions say where a poll starts and ends.
type PollOptions struct {
	// Lookback is where a topic with no stored position starts, in whole days, rounded up. 0 is at its end.
	Lookback time.Duration
	// Restart ignores the stored positions.
	Restart bool
	// UntilIdle ends the source once both topics have had nothing new.
	UntilIdle bool
}

type topic struct {
	name         string
	read, stored string // positions
	asked, idle  bool
	failing      bool
	limit        int // halved by a failure, since a backlog of wide schemas can make an answer too large ever to arrive
}

type polledEvent struct {
	Value string `json:"value"`
}

type pollAnswer struct {
	OffsetID string        `json:"offsetId"`
	Events   []polledEvent `json:"events"`

	topic *topic
	err   error
}

// poll keeps one request open for each topic, so that a quiet one does not slow a busy one.
type poll struct {
	sys     *system.System
	client  *datahub.Client
	options PollOptions
	topics  []*topic
	answers chan pollAnswer
	request func(*topic)
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Poll returns the events of the system's DataHub server, from where the last poll of it stopped.
func Poll(ctx context.Context, sys *system.System, options PollOptions) (Source, error) {
	client, err := sys.Settings.DataHub()
	if err != nil {
		return nil, err
	}
	p := &poll{sys: sys, client: client, options: options, topics: []*topic{
		{name: changelog.VersionedTopic, limit: pollLimit}, {name: changelog.TimeseriesTopic, limit: pollLimit},
	}}
	for _, t := range p.topics {
		if t.stored, err = sys.Store.FeedPosition(ctx, client.URL(), t.name); err != nil {
			return nil, err
		}
		if !options.Restart {
			t.read = t.stored
		}
	}
	p.answers = make(chan pollAnswer, len(p.topics))
	ctx, p.stop = context.WithCancel(ctx)
	p.request = func(t *topic) { p.running.Go(func() { p.answers <- p.ask(ctx, t) }) }
	return p, nil
}

func (p *poll) ask(ctx context.Context, t *topic) pollAnswer {
	query := url.Values{"topic": {t.name}, "limit": {strconv.Itoa(t.limit)}, "pollTimeoutSeconds": {strconv.Itoa(pollSeconds)}}
	if t.read != "" {
		query.Set("offsetId", t.read)
	} else if p.options.Lookback > 0 {
		query.Set("lookbackWindowDays", fmt.Sprint(int64((p.options.Lookback+day-1)/day)))
	}
	if t.idle {
		select {
		case <-ctx.Done():
		case <-time.After(pollPause):
		}
	}
	answer := pollAnswer{topic: t}
	answer.err = p.client.Do(ctx, http.MethodGet, "/openapi/v1/events/poll", query, nil, &answer)
	switch {
	case answer.err == nil && answer.OffsetID == "":
		answer.err = fault.Unavailablef("DataHub's answer to a poll has no offsetId").Next("run `glassbox datahub check`")
	case datahub.StatusOf(answer.err) == http.StatusInternalServerError && t.read != "":
		answer.err = fault.Unavailablef("%s: %w", t.name, answer.err).
			Next("if `glassbox datahub check` passes, DataHub rejects the stored position: stop this watcher, and run `glassbox datahub watch --restart --until-idle` with --lookback")
	}
	return answer
}

func (p *poll) Next(ctx context.Context) ([]Message, error) {
	waiting := false
	for _, t := range p.topics {
		if !t.asked && (!t.idle || !p.options.UntilIdle) {
			t.asked = true
			p.request(t)
		}
		waiting = waiting || t.asked
	}
	if !waiting {
		return nil, io.EOF
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case answer := <-p.answers:
		t := answer.topic
		if t.asked, t.failing = false, answer.err != nil; t.failing {
			t.limit = max(t.limit/2, 1)
			return nil, answer.err
		}
		t.limit = min(2*t.limit, pollLimit)
		where := t.name + ", in the poll up to " + answer.OffsetID
		t.read, t.idle = answer.OffsetID, len(answer.Events) == 0
		return each.InParallel(answer.Events, func(e polledEvent) Message { return decoded([]byte(e.Value), where) }), nil
	}
}

// whole says whether every topic answers. Otherwise the quiet one would pass for a feed that is up to date.
func (p *poll) whole() bool {
	return !slices.ContainsFunc(p.topics, func(t *topic) bool { return t.failing })
}

func (p *poll) Commit(ctx context.Context) error {
	for _, t := range p.topics {
		if t.read == "" || t.read == t.stored {
			continue
		}
		if err := p.sys.Store.SetFeedPosition(ctx, p.client.URL(), t.name, t.read); err != nil {
			return err
		}
		t.stored = t.read
	}
	return nil
}

func (p *poll) Close() error {
	p.stop()
	p.running.Wait()
	return nil
}

// isOutage leaves out the answers that waiting will not mend: a missing right, a wrong address.
func isOutage(err error) bool {
	status := datahub.StatusOf(err)
	return fault.FamilyOf(err) == fault.Unavailable && (status/100 != 4 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout)
}
