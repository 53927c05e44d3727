package console_test

import (
	"testing"

	"github.com/glassbox/glassbox/internal/access"
	"github.com/glassbox/glassbox/internal/audit"
	"github.com/glassbox/glassbox/internal/canon"
	"github.com/glassbox/glassbox/internal/looptest"
)

func TestTheDecisionPageOffersItsProof(t *testing.T) {
	l := looptest.New(t)
	runs := l.Record(1)
	l.Change(looptest.Income)
	l.Approved(looptest.Readings(looptest.Income, 5000, runs...))
	l.Work()
	v, source := visitAs(l, access.Reader), l.Check(runs[0])
	link := "/proofs/" + canon.HexOf(source.ID)
	v.page("/decisions/"+runs[0], link)
	v.page("/decisions/"+canon.HexOf(*source.Successor), link)
	looptest.Equal(t, "the file", v.page(link, source.ID), string(looptest.Must(audit.Export(l.Ctx, l.Sys, runs[0]))))
}
