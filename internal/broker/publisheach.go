package broker

import (
	"context"
	"errors"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/record"
)

// PublishEach has the effect of one Publish for each message, in order, so that
// a refusal fails no neighbour, unless by [Session.StopAt]. While none is refused it
// costs what one batch does.
func (s *Session) PublishEach(ctx context.Context, namespace string, messages []api.Message) *Outcomes {
	g := s.Namespace(namespace)
	if s.mayStop(messages) {
		return (&pipeline{ctx: ctx, session: s, guard: g, messages: messages}).publish()
	}
	o := &Outcomes{who: g.who}
	if err := g.MayPublish(messages...); err != nil {
		o.batch = &Pending{err: err}
	} else {
		o.batch = g.n.publishAs(ctx, messages, Producer{}, s, func(op *publishOp) operation {
			o.op = &publishEachOp{publishOp: op}
			return o.op
		})
	}
	return o.decide(len(messages), func(i int) *Pending { return g.publish(ctx, messages[i:i+1], Producer{}, s) })
}

// decide proposes each message by itself, if the batch was refused before it was proposed.
func (o *Outcomes) decide(count int, propose func(place int) *Pending) *Outcomes {
	last := o.batch.call
	if last == nil && o.batch.err != nil {
		for i := range count {
			single := o.who.b.confirmPending(propose(i))
			if o.singles = append(o.singles, single); single.call != nil {
				last = single.call
			}
		}
	}
	if o.Decided = (&Pending{}); last != nil {
		o.Decided.call = &call{done: last.done}
	}
	return o
}

// Outcomes is what becomes of the messages of [Session.PublishEach].
type Outcomes struct {
	// Decided is ready once all outcomes are known. It is never refused.
	Decided *Pending

	who     *Identity
	batch   *Pending
	op      *publishEachOp // nil if the batch skipped the journal
	singles []*Pending     // nil unless the batch was refused before it was proposed
}

// Of returns the outcome of the message at that place, once it is decided.
func (o *Outcomes) Of(place int) (*api.PublishResult, error) {
	switch {
	case o.singles != nil:
		results, err := o.singles[place].Wait(context.Background())
		if err != nil {
			return nil, err
		}
		return &results[0], nil
	case o.batch.call == nil:
		return &o.batch.results[place], nil
	case o.batch.call.err != nil:
		return nil, o.who.discreet(o.batch.call.err)
	case o.op.refusals == nil:
		return &o.op.results[place], nil
	case o.op.refusals[place] != nil:
		return nil, o.who.discreet(o.op.refusals[place])
	}
	return &o.op.singles[place].results[0], nil
}

// publishEachOp is a publish that, if it is refused as a whole, is applied a
// message at a time. Doing so here keeps its messages ahead of later proposals.
type publishEachOp struct {
	*publishOp
	stop     StopRule // coded by the operations that have one
	refusals []error  // of each of the singles
}

func blankPublishEach() operation { return &publishEachOp{publishOp: &publishOp{}} }

func (*publishEachOp) kind() opKind { return opPublishEach }

func (op *publishEachOp) apply(m *machine) error {
	err := op.publishOp.apply(m)
	if _, refused := errors.AsType[*api.Error](err); !refused || m.damage() != nil {
		return err
	}
	op.singles, op.refusals = op.split(), make([]error, op.count)
	op.refusal = err
	stopped := false
	for place, single := range op.singles {
		if stopped {
			op.refusals[place] = errStopped
			continue
		}
		op.refusals[place] = single.apply(m)
		stopped = op.refusals[place] != nil && op.stop.stopsAt(single.firstEnvelope())
	}
	return nil
}

// firstEnvelope is for an operation that has been applied.
func (op *publishOp) firstEnvelope() api.Envelope {
	var r record.Record
	if block := op.parts[0].block; block != nil && block.Len() > 0 {
		block.Record(0, &r)
	}
	return r.Envelope
}

// split makes an operation of each message, once the parts are decoded.
func (op *publishOp) split() []*publishOp {
	singles := make([]*publishOp, op.count)
	var builder record.Builder
	var r record.Record
	for _, p := range op.parts {
		for i := range p.block.Len() {
			p.block.Record(i, &r)
			r.Place = 0
			builder.Start(nil)
			builder.Add(&r)
			singles[p.block.Place(i)] = &publishOp{
				space: op.space, count: 1, dedupWindow: op.dedupWindow, ahead: op.ahead, retains: op.retains,
				parts: []part{{source: p.source, body: builder.Finish(api.CompressionNone)}},
			}
		}
	}
	for _, place := range op.required {
		singles[place].required = []int{0}
	}
	return singles
}
