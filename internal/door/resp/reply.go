package resp

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/outbox"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// reply returns where the running command writes its reply.
func (c *conn) reply() *wire.Writer {
	if c.replies == nil {
		c.replies = outbox.NewBatch()
	}
	c.replies.RESP3 = c.resp3
	return &c.replies.Writer
}

// status answers with a word, unless there is an error, which it returns.
func (c *conn) status(word string, err error) error {
	if err == nil {
		c.reply().Status(word)
	}
	return err
}

func (c *conn) ok(err error) error { return c.status("OK", err) }

// names answers with an array, unless there is an error, which it returns.
func (c *conn) names(names []string, err error) error {
	if err == nil {
		c.reply().Strings(names...)
	}
	return err
}

// json answers with a document, unless there is an error, which it returns.
func (c *conn) json(form any, err error) error {
	if err != nil {
		return err
	}
	text, err := json.Marshal(form)
	if err == nil {
		c.reply().Bulk(text)
	}
	return err
}

func writeError(w *wire.Writer, err error) {
	if text, ok := errors.AsType[crimsonError](err); ok {
		w.Buf = append(w.Buf, "-"+text+"\r\n"...)
		return
	}
	// To a client, "closed" would mean its own Close, and the end of all retries.
	stopped := errors.Is(err, api.ErrClosed) || errors.Is(err, context.Canceled)
	if stopped && !errors.Is(err, api.ErrOutcomeUnknown) {
		if partial, ok := errors.AsType[*wire.PartialError](err); ok {
			err = &wire.PartialError{Count: partial.Count, Err: errCutShort}
		} else {
			err = errCutShort
		}
	}
	w.Error(err)
}

// answer writes the reply to a proposal that succeeded.
type answer func(*wire.Writer, []api.PublishResult)

// promise is the reply to a proposal.
type promise struct {
	*broker.Pending
	ctx   context.Context
	write answer
}

func (p promise) Keep(w *wire.Writer) {
	if results, err := p.Wait(p.ctx); err != nil {
		writeError(w, err)
	} else {
		p.write(w, results)
	}
}

// replyWhenApplied keeps the running command's place among the replies, and
// lets the next command run. Weight is about what the proposal holds in memory.
func (c *conn) replyWhenApplied(p *broker.Pending, weight int, write answer) {
	w, reply := c.reply(), promise{p, c.ctx(), write}
	if p.Ready() {
		reply.Keep(w)
		return
	}
	c.replies.Reserve(reply, weight)
	if len(c.proposals) == cap(c.proposals) {
		c.proposals = slices.DeleteFunc(c.proposals, (*broker.Pending).Ready)
		c.proposals = slices.Grow(c.proposals, len(c.proposals))
	}
	c.proposals = append(c.proposals, p)
}

// awaitProposals returns once the earlier commands have had their effects.
func (c *conn) awaitProposals() {
	for _, p := range c.proposals {
		_, _ = p.Wait(c.ctx()) // the outbox reports the outcome
	}
	clear(c.proposals)
	c.proposals = c.proposals[:0]
}
