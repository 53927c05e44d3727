package datahub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/glassbox/glassbox/internal/catalog"
	"github.com/glassbox/glassbox/internal/changelog"
	"github.com/glassbox/glassbox/internal/fault"
	"github.com/glassbox/glassbox/internal/signing"
)

// State is how one probe went.
type State string

// The states.
const (
	Passed  State = "OK"
	Warning State = "WARNING"
	Problem State = "PROBLEM"
)

// Probe is one thing that was tried.
type Probe struct {
	Name   string `json:"name"`
	State  State  `json:"state"`
	Detail string `json:"detail"`
	Next   string `json:"next"`
}

// Report is what [Check] found. A server with only warnings is healthy.
type Report struct {
	URL     string  `json:"url"`
	Version string  `json:"version"`
	Healthy bool    `json:"healthy"`
	Probes  []Probe `json:"checks"`
}

func (r *Report) note(name string, ifFailed State, detail string, err error) (passed bool) {
	probe := Probe{name, Passed, detail, ""}
	if err != nil {
		probe = Probe{name, ifFailed, err.Error(), fault.NextStep(err)}
	}
	if probe.Next == checkURL {
		probe.Next = "check " + URLVariable + ", and the server's log"
	}
	r.Probes, r.Healthy = append(r.Probes, probe), r.Healthy && probe.State != Problem
	return err == nil
}

// Check tries what GlassBox needs of a server. With write it also makes one Document, and deletes it. It returns an
// error only if the server does not answer.
func Check(ctx context.Context, client *Client, write bool) (Report, error) {
	r := Report{URL: client.base, Healthy: true}
	if err := r.identify(ctx, client); err != nil || !r.Healthy {
		return r, err
	}
	id := "glassbox.check." + signing.RandomHex(8)
	for _, kind := range []struct{ entityType, urn, aspect string }{
		{"document", "urn:li:document:" + id, "documentInfo"},
		{"incident", "urn:li:incident:" + id, "incidentInfo"},
		{"dataset", "urn:li:dataset:(urn:li:dataPlatform:glassbox," + id + ",PROD)", "ownership"},
	} {
		_, err := client.get(ctx, kind.entityType, []string{kind.urn}, kind.aspect)
		if StatusOf(err) == http.StatusUnauthorized {
			r.note("token", Problem, "", err)
			return r, nil
		}
		r.note("read "+kind.entityType+"s", Problem, "allowed", err)
	}
	poll := url.Values{"topic": {changelog.VersionedTopic}, "limit": {"1"}, "pollTimeoutSeconds": {"1"}}
	r.note("poll events", Warning, "allowed", client.Do(ctx, http.MethodGet, "/openapi/v1/events/poll", poll, nil, nil))
	if write && r.Healthy {
		r.tryWriting(ctx, &Catalog{client: client}, "urn:li:document:"+id)
	}
	return r, ctx.Err()
}

func (r *Report) identify(ctx context.Context, client *Client) error {
	var config struct {
		NoCode   any `json:"noCode"`
		Versions map[string]struct {
			Version string `json:"version"`
		} `json:"versions"`
	}
	err := client.Do(ctx, http.MethodGet, "/config", nil, nil, &config)
	if status := StatusOf(err); err != nil && (status == 0 || status == http.StatusTooManyRequests || status >= 500) {
		return fault.Unavailablef("%w", err).Next("check that %s is the address of GMS, and that it is up", URLVariable)
	}
	if err == nil && config.NoCode != "true" {
		err = fault.BadInputf("this is not GMS, and may be the frontend").Next("add /api/gms to %s, or use the port of GMS", URLVariable)
	}
	if !r.note("server", Problem, "GMS answers", err) {
		return nil
	}
	r.Version = config.Versions["acryldata/datahub"].Version
	var major, minor int
	if _, unparsed := fmt.Sscanf(r.Version, "v%d.%d", &major, &minor); unparsed != nil {
		err = fault.Refusedf("%q is not a release number", r.Version).Next("make sure that it is 1.4 or later, with --write")
	} else if major < 1 || major == 1 && minor < 4 {
		err = fault.Refusedf("%s is older than Core 1.4, the first with Documents", r.Version).Next("upgrade DataHub")
	}
	r.note("version", Warning, r.Version, err)
	return nil
}

func (r *Report) tryWriting(ctx context.Context, c *Catalog, urn string) {
	document := &catalog.Document{
		Subtype: "GlassBox Check", Title: "GlassBox check", Text: "A test of this server. It can be deleted.", At: time.Now().UnixMilli(),
	}
	absent := catalog.Entry{URN: urn}
	holds := func(mark catalog.Mark) (catalog.Entry, error) {
		entries, err := c.Read(ctx, []string{urn})
		if err != nil {
			return absent, err
		}
		if e := entries[0]; e.Document == nil || e.Document.Digest() != document.Digest() || e.Mark != mark {
			err = fault.Refusedf("the write was accepted, but does not read back as it was sent").Next("check that DataHub is not in read-only mode")
		}
		return entries[0], err
	}
	_, err := c.Write(ctx, []catalog.Edit{{Seen: absent, Create: document, Mark: catalog.Quarantined}})
	if r.note("create", Problem, urn, err); StatusOf(err)/100 == 4 && StatusOf(err) != http.StatusPreconditionFailed {
		return
	}
	defer func() { r.note("clean up", Problem, "deleted", c.remove(context.WithoutCancel(ctx), urn)) }()
	if err != nil {
		return
	}
	first, err := holds(catalog.Quarantined)
	if !r.note("read back", Problem, "the same contents", err) {
		return
	}
	if _, err = c.Write(ctx, []catalog.Edit{{Seen: first, Mark: catalog.Superseded}}); err == nil {
		_, err = holds(catalog.Superseded)
	}
	if !r.note("conditional write", Problem, "applied", err) {
		return
	}
	switch _, err = c.Write(ctx, []catalog.Edit{{Seen: first, Mark: catalog.Quarantined}}); {
	case err == nil:
		err = fault.Refusedf("a write on a stale version was accepted, so GlassBox could overwrite other people's edits").
			Next("do not use this server until it answers 412")
	case errors.Is(err, catalog.ErrConflict):
		_, err = holds(catalog.Superseded)
	}
	r.note("stale write", Problem, "refused with 412", err)
}

func (c *Catalog) remove(ctx context.Context, urn string) error {
	if err := c.client.Do(ctx, http.MethodDelete, entityPath+"document/"+url.QueryEscape(urn), nil, nil, nil); err != nil {
		return fault.Unavailablef("%w", err).Next("delete %s in DataHub", urn)
	}
	entries, err := c.Read(ctx, []string{urn})
	if err == nil && entries[0].Document != nil {
		return fault.Refusedf("the Document is still there").Next("delete %s in DataHub", urn)
	}
	return err
}
