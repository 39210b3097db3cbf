package resp

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/socket"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// A lone publish is one small message to be stored, whose client waits for the answer before it sends more.
// A connection that makes nothing else, while many others do the same, is lent to an [eventLoop].

const (
	// loneBytes is the longest command of a lone publish, and loneHeaders bounds what that expands to.
	loneBytes, loneHeaders = 4 << 10, 32
	// streakLength is how many of them in a row pay for lending the socket and getting it back.
	streakLength = 16
	// leastCompany is how many publishes of a namespace must be under way for a new loop.
	leastCompany = 8
)

// streak is the lone publishes that a connection has just made in a row.
type streak struct {
	namespace string
	length    int
	last      *broker.Pending
}

// note takes a proposal of so many messages and bytes.
func (s *streak) note(namespace string, p *broker.Pending, messages, bytes int) {
	const framing = 256
	switch {
	case messages != 1 || bytes > loneBytes-framing || p.Company() == 0:
		*s = streak{}
	case s.last == nil || !s.last.Ready() || namespace != s.namespace:
		*s = streak{namespace, 1, p}
	default:
		s.length, s.last = s.length+1, p
	}
}

// lendSocket has an event loop serve the connection, if it has had a streak, until something else than a lone publish comes.
func (c *conn) lendSocket() {
	if c.streak.length < streakLength || c.in.InFrame() || len(c.readAhead) > 0 {
		return
	}
	namespace, company := c.streak.namespace, c.streak.last.Company()
	c.streak = streak{}
	lender, ok := c.socket.(socket.Lender)
	if !ok || c.listener != nil || c.transaction != nil || (company < leastCompany && !c.server.loops.serves(namespace)) {
		return
	}
	c.awaitEarlier()
	c.out.Drain()
	loan, err := lender.Lend()
	if err != nil {
		return
	}
	m := &member{conn: c, loan: loan, released: make(chan struct{})}
	if c.server.loops.join(c.server, namespace, m) {
		stay := context.AfterFunc(c.serving, func() { m.leaving.Store(true) })
		<-m.released
		stay()
	}
	_ = loan.Return() // if it fails, the next read does
	c.readAhead = m.unread
	c.out.Send(m.unsent)
}

// lonePublish is a command that has been read as one.
type lonePublish struct {
	message *api.Message
	request broker.RequestID
	// publisher is the command's, unless it is native.
	publisher publisher
	native    bool
}

// parseLone reports whether a command is a lone publish to a namespace, which this door can run. Its message is in s.
func (c *conn) parseLone(ctx context.Context, words [][]byte, namespace string, s *scratch) (p lonePublish, ok bool) {
	cmd := commands[string(upper(words[0]))]
	if cmd == nil || cmd.lone == nil || len(words)-1 < cmd.required {
		return p, false
	}
	if _, here := c.destination(cmd, words); !here {
		return p, false
	}
	c.args = arguments{ctx: ctx, usage: cmd.usage, rest: words[1:]}
	p, ok = cmd.lone(c, &c.args, namespace, s)
	ok = ok && c.args.finish() == nil
	c.args = arguments{}
	return p, ok
}

func loneNative(_ *conn, a *arguments, namespace string, s *scratch) (lonePublish, bool) {
	if string(a.bytes()) != namespace || wire.CountMessages(a.rest[0]) != 1 {
		return lonePublish{}, false
	}
	a.messages(s)
	if a.err != nil || len(s.messages[0].Headers) > loneHeaders {
		return lonePublish{}, false
	}
	return lonePublish{message: &s.messages[0], request: a.producer(), native: true}, true
}

func (p publisher) lone(c *conn, a *arguments, namespace string, s *scratch) (lonePublish, bool) {
	s.messages = append(s.messages[:0], p.message(a.string(), a.bytes()))
	return lonePublish{message: &s.messages[0], publisher: p}, c.homeName == namespace
}

// answer writes the reply for the message's outcome.
func (p *lonePublish) answer(w *wire.Writer, result *api.PublishResult, err error) {
	switch {
	case !p.native:
		p.publisher.answer(w, result, err)
	case err != nil:
		writeError(w, err)
	default:
		w.Results([]api.PublishResult{*result})
	}
}
