package broker

import (
	"context"
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/envelope"
	"github.com/fanlog/fanlog/internal/format"
)

// StopRule says which refusals close a client's connection. Nothing that it has sent
// after such a message is published, since it will send all of them again, in order.
// Its values are stored.
type StopRule uint8

// The rules.
const (
	StopNever StopRule = iota
	StopAtQoS0
	StopAlways
)

func (r StopRule) stopsAt(e api.Envelope) bool {
	return r == StopAlways || (r == StopAtQoS0 && envelope.QoS(e) == 0)
}

// StopAt sets the rule of [Session.PublishEach] and [Device.Publish], before their
// first call. The client must then wait for each call's outcomes before the next.
func (s *Session) StopAt(rule StopRule) { s.stop = rule }

var errStopped = api.ErrUnavailable.Withf("the message was not published, since one before it was refused: send both again")

// isRefusal reports whether an error says that a call has had no effect.
func isRefusal(err error) bool {
	_, known := errors.AsType[*api.Error](err)
	return known && !errors.Is(err, api.ErrOutcomeUnknown)
}

// mayStop reports whether the refusal of one of the messages would hold back another.
func (s *Session) mayStop(messages []api.Message) bool {
	return s.stop != StopNever && len(messages) > 1 &&
		slices.ContainsFunc(messages[:len(messages)-1], func(m api.Message) bool { return s.stop.stopsAt(m.Envelope) })
}

// pipeline is one call's messages, which are published up to a refusal that stops them.
type pipeline struct {
	ctx      context.Context
	session  *Session
	guard    Guard
	messages []api.Message
	// device, unless it is nil, remembers the packet ids.
	device *Device
	ids    []uint16

	singles []*Pending // the outcomes, unless one operation has them all
}

// publish proposes one operation and returns, unless a message is refused before
// that. Then it proposes the others that it may, and waits for them.
func (p *pipeline) publish() *Outcomes {
	inFormat1 := p.session.b.Format() == format.V1
	if !inFormat1 {
		if o, ok := p.propose(p.messages, p.ids); ok {
			return o
		}
	}
	p.singles = slices.Repeat([]*Pending{{err: errStopped}}, len(p.messages))
	if places := p.screen(); inFormat1 {
		p.storeInFormat1(places)
	} else {
		p.store(places)
	}
	return &Outcomes{Decided: &Pending{}, singles: p.singles}
}

// propose reports false if the messages are refused before they are proposed.
func (p *pipeline) propose(messages []api.Message, ids []uint16) (*Outcomes, bool) {
	o, stop := &Outcomes{who: p.guard.who}, p.session.stop
	switch {
	case p.device != nil:
		o.batch, o.op = p.device.propose(p.ctx, messages, ids, stop)
	case p.guard.MayPublish(messages...) != nil:
		return nil, false
	default:
		o.batch = p.guard.n.publishAs(p.ctx, messages, Producer{}, p.session, func(op *publishOp) operation {
			carrier := &pipelineOp{publishEachOp{publishOp: op, stop: stop}}
			o.op = &carrier.publishEachOp
			return carrier
		})
	}
	return o.decide(0, nil), o.batch.err == nil
}

// screen refuses the messages that need no journal for it, and returns the places of
// the others, as far as a stop.
func (p *pipeline) screen() (places []int) {
	for place := range p.messages {
		single := p.messages[place : place+1]
		err := p.guard.MayPublish(single...)
		if err == nil {
			_, err = p.guard.n.draft(p.ctx, single)
		}
		if err == nil {
			places = append(places, place)
			continue
		}
		p.singles[place] = p.session.b.confirmPending(&Pending{err: err})
		if p.session.stop.stopsAt(single[0].Envelope) {
			break
		}
	}
	return places
}

func (p *pipeline) pick(places []int) (messages []api.Message, ids []uint16) {
	for _, place := range places {
		messages = append(messages, p.messages[place])
		if p.device != nil {
			ids = append(ids, p.ids[place])
		}
	}
	return messages, ids
}

// store publishes the messages at those places, and waits for their outcomes.
func (p *pipeline) store(places []int) {
	if len(places) == 0 {
		return
	}
	o, ok := p.propose(p.pick(places))
	if !ok { // the disk is full, or they are too large together
		p.storeSingly(places)
		return
	}
	for i, place := range places {
		p.singles[place] = o.await(p.ctx, i)
	}
}

// storeSingly is store with a commit for each message.
func (p *pipeline) storeSingly(places []int) {
	for _, place := range places {
		single := p.messages[place : place+1]
		var o *Outcomes
		if p.device != nil {
			o = p.device.Publish(p.ctx, single, p.ids[place:place+1])
		} else {
			o = p.session.PublishEach(p.ctx, p.guard.n.name, single)
		}
		p.singles[place] = o.await(p.ctx, 0)
		if p.singles[place].err != nil && p.session.stop.stopsAt(single[0].Envelope) {
			return
		}
	}
}

// await returns one message's outcome as an answer that is known.
func (o *Outcomes) await(ctx context.Context, place int) *Pending {
	if _, err := o.Decided.Wait(ctx); err != nil {
		return &Pending{err: err}
	}
	result, err := o.Of(place)
	if err != nil {
		return &Pending{err: err}
	}
	return &Pending{results: []api.PublishResult{*result}}
}

// pipelineOp is a [publishEachOp] with a rule for stopping.
type pipelineOp struct{ publishEachOp }

func blankPipeline() operation { return &pipelineOp{publishEachOp{publishOp: &publishOp{}}} }

func (*pipelineOp) kind() opKind { return opPublishPipeline }

func (op *pipelineOp) code(c *codec.Coder) {
	codec.Nested(c, op.publishOp.code)
	codec.Uint(c, &op.stop)
}
