package cli

import "github.com/glassbox/glassbox/internal/quarantine"

// step ends a page with what to do next, if there is anything.
func (p *page) step(s quarantine.Step) {
	if s.Advice == "" {
		return
	}
	p.blank()
	if s.Command == nil {
		p.linef("Next: %s", s.Advice)
		return
	}
	p.next(s.Command...)
	p.linef("      (%s)", s.Advice)
}

// stepText spells a step on one line.
func (a *app) stepText(s quarantine.Step) string {
	if s.Command == nil {
		return s.Advice
	}
	return a.commandLine(s.Command...) + " (" + s.Advice + ")"
}

func (a *app) warnAll(warnings []string) {
	for _, warning := range warnings {
		a.notef("Warning: %s", warning)
	}
}

// lazyStream is a [jsonStream] that starts with its first item, so that an error before that is a document of its own.
type lazyStream struct {
	app    *app
	array  string
	stream *jsonStream
}

func (s *lazyStream) start() (err error) {
	if s.stream == nil {
		s.stream, err = s.app.streamJSON(nil, s.array)
	}
	return err
}

func (s *lazyStream) add(item any) error {
	if err := s.start(); err != nil {
		return err
	}
	return s.stream.add(item)
}

func (s *lazyStream) end(tail any) error {
	if err := s.start(); err != nil {
		return err
	}
	return s.stream.end(tail)
}
