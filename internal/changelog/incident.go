package changelog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/impact"
	"github.com/glassbox/glassbox/internal/receipt"
)

// Incident is the state of somebody's incident at one moment.
type Incident struct {
	URN    string
	At     time.Time // of the event; it orders an incident's events, as one clock stamps them all
	Until  time.Time // when it was resolved; for any other event, At
	Active bool
	// Turned says that this event opened, reopened or resolved it, rather than edited it.
	Turned bool
	// Entities are all that it is raised on, and Changes what it means for those that are watched.
	Entities []string
	Changes  []impact.Change
}

type incidentInfo struct {
	Type      string   `json:"type"`
	Entities  []string `json:"entities"`
	StartedAt int64    `json:"startedAt"`
	Created   stamp    `json:"created"`
	Status    struct {
		State       string `json:"state"`
		LastUpdated stamp  `json:"lastUpdated"`
	} `json:"status"`
	Source struct {
		Type string `json:"type"`
	} `json:"source"`
}

func (i *incidentInfo) kind() impact.Kind {
	switch {
	case i.Type == "FRESHNESS":
		return impact.FreshnessIncident
	case i.Type == "DATA_SCHEMA":
		return impact.SchemaChanged
	case i.Type == "VOLUME" || i.Type == "FIELD" || i.Type == "SQL" || i.Source.Type == "ASSERTION_FAILURE":
		return impact.AssertionFailed
	}
	return impact.KindUnknown
}

func (e *Event) incident(lookback time.Duration) (Meaning, error) {
	if e.AspectName != "incidentInfo" && !e.deletesEntity() {
		return Meaning{}, nil
	}
	if _, err := receipt.EntityType(e.EntityURN); err != nil {
		return Meaning{}, fmt.Errorf("the incident: %w", err)
	}
	incident := &Incident{URN: e.EntityURN, At: e.Time(), Until: e.Time()}
	var err error
	if e.ChangeType != "DELETE" {
		now, before, unreadable := values[incidentInfo](e)
		if unreadable != nil {
			return Meaning{}, unreadable
		}
		if now.Status.State != "ACTIVE" && now.Status.State != "RESOLVED" {
			return Meaning{}, errors.New("the incident's state is neither ACTIVE nor RESOLVED")
		}
		err = incident.read(now, before, lookback)
	}
	if incident.At.IsZero() {
		return Meaning{}, errNoTime
	}
	return Meaning{Incident: incident}, err
}

func (i *Incident) read(now, before *incidentInfo, lookback time.Duration) (problem error) {
	i.Active, i.Entities = now.Status.State == "ACTIVE", now.Entities
	i.Turned = before == nil || before.Status.State != now.Status.State
	// A client can resolve an incident and leave the status's own stamp as it was.
	updated := firstTime(now.Status.LastUpdated.Time)
	stale := i.Turned && before != nil && now.Status.LastUpdated.Time <= before.Status.LastUpdated.Time
	i.At = cmp.Or(i.At, updated)
	if i.Until = i.At; !i.Active && !stale && !updated.IsZero() {
		i.Until = updated
	}
	since := firstTime(now.StartedAt)
	if since.IsZero() && now.StartedAt > 0 && now.StartedAt < 1e10 {
		since = time.Unix(now.StartedAt, 0) // given in seconds
	}
	if since.IsZero() {
		since = cmp.Or(firstTime(now.Created.Time), i.Until).Add(-lookback)
	}
	if since.After(i.Until) {
		since = i.Until
	}
	for _, entity := range now.Entities {
		change, err := changeOn(entity, now.kind(), i.Until, i.URN)
		if err != nil {
			problem = err
			continue
		}
		change.Ongoing, change.Since = i.Active, new(canon.At(since))
		i.Changes = append(i.Changes, change)
	}
	return problem
}

// Episode is the latest spell of one incident on one entity or field.
type Episode struct {
	Incident, Target string
	ChangeID         string
	Open             bool
	ActiveAt         time.Time // when it was last seen active
	EndedAt          time.Time // of the event that ended it, or the spell before it
}

// Tracked is what some incident events add to what was known.
type Tracked struct {
	Changes  []impact.Change
	Ends     map[string]time.Time // by change ID
	Episodes []Episode
}

// Track follows incidents through their events. Events that are repeated, or older than what is known, add nothing.
func Track(known []Episode, incidents []Incident) Tracked {
	tracked := Tracked{Ends: map[string]time.Time{}}
	episodes := map[string]map[string]Episode{}
	for _, incident := range incidents {
		episodes[incident.URN] = map[string]Episode{}
	}
	for _, episode := range known {
		if targets := episodes[episode.Incident]; targets != nil {
			targets[episode.Target] = episode
		}
	}
	for _, incident := range incidents {
		tracked.end(episodes[incident.URN], incident)
		tracked.begin(episodes[incident.URN], incident)
	}
	for _, targets := range episodes {
		tracked.Episodes = slices.AppendSeq(tracked.Episodes, maps.Values(targets))
	}
	return tracked
}

// end closes the spells of an incident that is over, or that was taken off their entity.
func (t *Tracked) end(episodes map[string]Episode, i Incident) {
	for target, episode := range episodes {
		switch {
		case !episode.Open || i.At.Before(episode.ActiveAt):
		case i.Active && slices.Contains(i.Entities, target):
			episode.ActiveAt = i.At
		case i.At.After(episode.EndedAt):
			episode.Open, episode.EndedAt, t.Ends[episode.ChangeID] = false, i.At, i.Until
		}
		episodes[target] = episode
	}
}

func (t *Tracked) begin(episodes map[string]Episode, i Incident) {
	for _, change := range i.Changes {
		target := *cmp.Or(change.SchemaFieldURN, &change.EntityURN)
		last, seen := episodes[target]
		later := i.At.After(last.EndedAt) || i.Active && i.Turned && i.At.Equal(last.EndedAt) && i.At.After(last.ActiveAt)
		if seen && (last.Open || !later || !i.Active && !i.Turned) {
			continue
		}
		episode := Episode{Incident: i.URN, Target: target, ChangeID: change.ID(), Open: i.Active, ActiveAt: i.At, EndedAt: last.EndedAt}
		if !i.Active {
			episode.EndedAt = i.At
		}
		episodes[target], t.Changes = episode, append(t.Changes, change)
	}
}
