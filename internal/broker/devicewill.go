package broker

import (
	"context"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/record"
)

// Will is a message that is published once its client has been gone for a while,
// or its session ends. It does not change once the broker has it.
type Will struct {
	// Message may have a topic, value, headers, TTL, retain flag and envelope.
	Message api.Message
	Delay   time.Duration

	visit uint64 // that left it
}

func (w *Will) code(c *codec.Coder) {
	m := &w.Message
	codec.String(c, &m.Topic)
	value := string(m.Value)
	if codec.String(c, &value); c.Reading() {
		m.Value = []byte(value)
	}
	codec.Slice(c, (*[]api.Header)(&m.Headers), func(c *codec.Coder, h *api.Header) {
		codec.String(c, &h.Key)
		codec.String(c, &h.Value)
	})
	codec.Int(c, &m.TTL)
	codec.Bool(c, &m.Retain)
	codec.String(c, &m.Envelope)
	codec.Int(c, &w.Delay)
	codec.Uint(c, &w.visit)
}

// CheckWill tells why a will could not be published as things stand.
func (s *Session) CheckWill(ctx context.Context, namespace string, m api.Message) error {
	g := s.Namespace(namespace)
	if err := g.MayPublish(m); err != nil {
		return s.b.ConfirmRefusal(err)
	}
	_, err := g.n.draft(ctx, []api.Message{m})
	return err
}

// willAt returns when the will is due, or zero.
func (d *device) willAt() record.Time {
	if d.will == nil || d.visit != 0 {
		return 0
	}
	return min(d.leftAt.Add(d.will.Delay), d.endsAt())
}

// dueWill is all that it takes to publish a will, with no lock held.
type dueWill struct {
	visit                visit
	space, owner, client string
	message              api.Message
}

func (box *mailbox) dueWill() dueWill {
	d := box.device
	return dueWill{visit{box.ID(), d.will.visit}, box.space.name, d.owner, box.clientID(), d.will.Message}
}

// publishWills publishes each will as its owner could now. One that is refused
// is logged, and not tried again.
func (b *Broker) publishWills(ctx context.Context, wills []dueWill) (err error) {
	ops, pendings := make([]*willOp, len(wills)), make([]*Pending, len(wills))
	for i, w := range wills {
		ops[i], pendings[i] = b.proposeWill(ctx, w)
	}
	for i, w := range wills {
		if _, failure := pendings[i].Wait(ctx); failure != nil {
			err = failure
		} else if refusal := ops[i].refusal; refusal != nil {
			b.logger.Warn("cannot publish a will", "namespace", w.space, "client", w.client, "error", refusal)
		}
	}
	return err
}

func (b *Broker) proposeWill(ctx context.Context, w dueWill) (*willOp, *Pending) {
	g := (&Identity{b: b, user: w.owner, client: w.client}).Namespace(w.space)
	w.message.From = w.client
	op := &willOp{visit: w.visit}
	draft, err := g.n.draft(ctx, []api.Message{w.message})
	if err == nil {
		err = g.MayPublish(w.message)
	}
	if err == nil {
		op.publish, err = draft.encode(Producer{})
	}
	if err == nil {
		pending := b.proposePublish(ctx, op, op.publish, nil)
		if err = pending.err; err == nil {
			return op, pending
		}
	}
	if stopped := b.ready(ctx); stopped != nil {
		return op, &Pending{err: stopped}
	}
	op.publish, op.refusal = nil, err
	return op, b.propose(op)
}

// propose does not wait for the answer.
func (b *Broker) propose(op operation) *Pending {
	c := newCall(op)
	b.proposals.add(c)
	return &Pending{call: c}
}

// willOp takes a will from its session and publishes it, unless it has gone since.
type willOp struct {
	visit   visit
	publish *publishOp // nil if it was refused already

	refusal error
}

func (*willOp) kind() opKind { return opPublishWill }

func (op *willOp) code(c *codec.Coder) {
	op.visit.code(c)
	codeOptional(c, &op.publish, (*publishOp).code)
}

func (op *willOp) apply(m *machine) error {
	box := m.named(op.visit.queue)
	if box == nil || box.device == nil || box.device.will == nil || box.device.will.visit != op.visit.number {
		return nil
	}
	if box.device.will = nil; op.publish != nil {
		op.refusal = op.publish.apply(m)
	}
	m.changeDevice(box)
	m.tendDevice(box)
	return nil
}
