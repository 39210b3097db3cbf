package cli

import (
	"github.com/fanlog/fanlog/internal/cli/remote"
	"github.com/fanlog/fanlog/internal/protocol/admin"
)

// none is the argument of a call that takes none.
var none admin.Nothing

// call makes an administrative call.
func call[Out any](s *session, request admin.HTTPRequest[Out], options ...remote.Option) (Out, error) {
	return remote.Fetch(s.ctx, s.client, request, options...)
}

// show makes a call, and prints a table of its answer, or for scripts the answer.
func show[Out any](s *session, request admin.HTTPRequest[Out], fill func(*table, Out), options ...remote.Option) error {
	answer, err := call(s, request, options...)
	if err != nil {
		return err
	}
	return s.show(answer, func(t *table) { fill(t, answer) })
}

// say is show for a sentence that needs nothing of the answer.
func say[Out any](s *session, request admin.HTTPRequest[Out], sentence string, args ...any) error {
	return show(s, request, func(t *table, _ Out) { t.say(sentence, args...) })
}

// remove makes a call that deletes something, and says so.
func (s *session) remove(request admin.HTTPRequest[admin.Nothing], noun, name string) error {
	return show(s, request, func(t *table, _ admin.Nothing) { t.say("deleted %s %q", noun, name) }, remote.Patiently)
}
