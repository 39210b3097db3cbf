package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/inspect"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table/schemas"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// A dead letter and a move are made alike. The broker claims a step's worth of a queue's messages,
// reads them with no lock held, and proposes a [machine.ForwardOp] with their copies.

// These bound a step, beyond its first message.
const (
	maxForwardMessages = 1024
	maxForwardBytes    = 1 << 20
)

// claimed is a message of a queue, as it stood when it was found.
type claimed struct {
	claim queue.Claim
	ref   queue.Ref
	entry *queue.Entry // which it may share with its neighbours
}

// claimStep returns a step's worth of messages from a cursor on, and moves that past them.
func claimStep(q machine.QueueView, cursor *queue.Cursor, states queue.StateSet) (found []claimed) {
	for bytes, work := 0, 0; work < maxForwardMessages && bytes < maxForwardBytes; {
		ahead := *cursor
		e, ok := q.Next(&ahead, states, int32(maxForwardMessages-work))
		if !ok {
			*cursor = ahead
			break
		}
		for e.Count > 1 && bytes+int(e.Bytes) > maxForwardBytes {
			ahead = *cursor
			e, _ = q.Next(&ahead, states, e.Count/2)
		}
		for i := range int(e.Count) {
			found = append(found, claimed{e.Claim(i), e.Ref(i), &e})
		}
		*cursor, bytes, work = ahead, bytes+int(e.Bytes), work+int(e.Count)
	}
	return found
}

// outgoing is the copy of a claimed message.
type outgoing struct {
	claim queue.Claim
	// message has no target if the original is only to be discarded.
	message api.Message
	user    string
	// deadIn is [record.Record.DeadIn].
	deadIn string
	// strayed says that the original is in [api.UndeliveredQueue], and so need not be in the slice of its key.
	strayed bool
}

// copyOf returns all of a message that outlasts its stay in a queue. It shares the block's memory.
func copyOf(claim queue.Claim, block *record.Block, index int) outgoing {
	var r record.Record
	block.Record(index, &r)
	return outgoing{claim: claim, user: r.User, deadIn: r.DeadIn, message: api.Message{
		Topic: r.Topic, Key: r.Key, Value: r.Value, Headers: r.Headers, From: r.From, ReplyTo: r.ReplyTo, CorrelationID: r.CorrelationID,
		Timestamp: block.Timestamp(index).Time(), Priority: int(r.Priority), RequireStored: true,
		Envelope: inspect.EnvelopeOfCopy(&r, 1),
	}}
}

// forward proposes to publish copies in place of their originals. Those were accepted, so no limit on
// size judges them again, and they may use the disk's reserve.
func (n namespace) forward(ctx context.Context, op machine.ForwardOp, copies []outgoing) *Pending {
	d := preparedPublish{namespace: n}
	for i := range copies {
		c := &copies[i]
		op.Claims = append(op.Claims, c.claim)
		if c.message.Topic != "" || c.message.Queue != "" {
			d.add(*c)
		}
	}
	if len(d.messages) == 0 {
		return Proposed(n.b.shard.Propose(&op))
	}
	err := d.placeCopies(ctx)
	if err == nil {
		op.Publish, err = d.encode(ctx, RequestID{})
	}
	if err == nil {
		err = d.checkOnward(ctx, op.Publish)
	}
	if err != nil {
		return &Pending{err: err}
	}
	return n.b.proposeBy(ctx, (*shard.Shard).ProposeCopies, &op, d.visits, nil)
}

func (d *preparedPublish) add(c outgoing) {
	d.messages, d.users, d.deadIn = append(d.messages, c.message), append(d.users, c.user), append(d.deadIn, c.deadIn)
	d.bytes, d.strayed = d.bytes+storedSize(&c.message), c.strayed
}

// placeCopies finds the copies' targets. One that goes to a topic must fit that topic's schema.
func (d *preparedPublish) placeCopies(ctx context.Context) error {
	if err := d.namespace.mayWrite(); err != nil && slices.ContainsFunc(d.messages, func(m api.Message) bool { return m.Queue == "" }) {
		return err
	}
	var validate schemas.Validator
	err := d.namespace.lookup(d.namespace.b.shard.Provisional(ctx), func(s machine.Namespace) error {
		validate, d.visits = s.Schemas().Validator(), s.Visits(len(d.messages))
		if name := d.messages[0].Queue; name != "" && d.messages[0].RequireStored {
			if _, err := s.Queue(name); err != nil {
				return err
			}
		}
		return d.place(s)
	})
	for i := 0; err == nil && validate != nil && i < len(d.messages); i++ {
		if m := &d.messages[i]; m.Queue == "" && !isTombstone(m) {
			err = validate(m.Topic, m.Value)
		}
	}
	return err
}

// forwardEach proposes each copy by itself, and returns the outcomes. They still share a commit.
func (n namespace) forwardEach(ctx context.Context, op machine.ForwardOp, copies []outgoing) []error {
	calls, errs := make([]*Pending, len(copies)), make([]error, len(copies))
	for i := range copies {
		calls[i] = n.forward(ctx, op, copies[i:i+1])
	}
	for i, call := range calls {
		_, errs[i] = call.Wait(ctx)
	}
	return errs
}

// isRefusal reports whether an error is an answer about a message, and not about the broker's health.
func isRefusal(err error) bool {
	for _, kind := range []error{api.ErrNotFound, api.ErrInvalid, api.ErrQueueFull, api.ErrNotStored, api.ErrTooLarge, api.ErrSchemaViolation, api.ErrDamaged} {
		if errors.Is(err, kind) {
			return true
		}
	}
	return false
}

// causeOf words a refusal to be kept, where those may read it who know of no queue but the target.
func causeOf(refusal error, target string) string {
	switch {
	case target != "" && errors.Is(refusal, api.ErrNotStored):
		return fmt.Sprintf("queue %q is full, and would drop it", target)
	case target == "" && errors.Is(refusal, api.ErrNotStored):
		return "no queue or created topic would keep it"
	case target == "" && errors.Is(refusal, api.ErrQueueFull):
		return "a queue that wants it is full"
	}
	return queue.ClipNote(refusal.Error())
}
