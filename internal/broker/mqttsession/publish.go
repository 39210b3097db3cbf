package mqttsession

import (
	"context"
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// Publish has the effect of one publish for each message, in order, up to a refusal that
// stops the client. While none is refused it costs what one batch does.
func (c *Client) Publish(ctx context.Context, messages []api.Message) *broker.Outcomes {
	if outcomes := c.session.PublishEachAcross(ctx, c.guard, messages, c.stop); outcomes != nil {
		return outcomes
	}
	return (&pipeline{ctx: ctx, client: c, messages: messages}).publish()
}

// Publish is [Client.Publish] for QoS 2. The packet id of each message that is accepted is
// stored in the same step, unless it is 0.
func (s *Session) Publish(ctx context.Context, messages []api.Message, ids []uint16) *broker.Outcomes {
	return (&pipeline{ctx: ctx, client: s.client, messages: messages, session: s, ids: ids}).publish()
}

// pipeline is one call's messages.
type pipeline struct {
	ctx      context.Context
	client   *Client
	messages []api.Message
	// session, unless it is nil, remembers the packet ids.
	session *Session
	ids     []uint16
}

// publish proposes one operation and returns, unless a message is refused before
// that. Then it proposes the others that it may.
func (p *pipeline) publish() *broker.Outcomes {
	stop := p.client.stop
	if !slices.ContainsFunc(p.messages[:max(len(p.messages)-1, 0)], func(m api.Message) bool { return stop.StopsAt(m.Envelope) }) {
		batch := func(from, to int) *broker.Pending { return p.stretch(from, to).propose(machine.StopNever) }
		return broker.EachInParts(len(p.messages), batch, func(place int) *broker.Pending { return batch(place, place+1) })
	}
	inFormat1 := p.client.shard.Format() == format.V1
	if !inFormat1 {
		if batch := p.propose(stop); batch.Refusal() == nil {
			return broker.EachOf(batch, len(p.messages), nil)
		}
	}
	singles := slices.Repeat([]*broker.Pending{broker.Answered(nil, machine.ErrStopped)}, len(p.messages))
	places := p.screen(singles)
	for i, outcome := range p.pick(places).store(inFormat1) {
		singles[places[i]] = outcome
	}
	return broker.OneByOne(singles)
}

func (p *pipeline) propose(stop StopRule) *broker.Pending {
	return p.client.session.PublishBy(p.ctx, p.client.guard, p.messages, p.session != nil, func(op *machine.PublishOp) machine.Op {
		switch {
		case p.session != nil:
			return &machine.ReceiveOp{PublishOp: op, Connection: p.session.connection, IDs: slices.Clone(p.ids), Stop: stop}
		case stop != machine.StopNever:
			return &machine.PipelineOp{PublishOp: *op, Stop: stop}
		}
		return &machine.PublishEachOp{PublishOp: *op}
	})
}

// screen refuses the messages that need no journal for it, and returns the places of
// the others, as far as a stop.
func (p *pipeline) screen(singles []*broker.Pending) (places []int) {
	for place, m := range p.messages {
		err := p.client.guard.CheckPublish(p.ctx, m)
		if err == nil {
			places = append(places, place)
			continue
		}
		singles[place] = broker.Answered(nil, err)
		if p.client.stop.StopsAt(m.Envelope) {
			break
		}
	}
	return places
}

// stretch returns the pipeline of the messages from one place to before another.
func (p *pipeline) stretch(from, to int) *pipeline {
	part := *p
	part.messages = p.messages[from:to]
	if p.session != nil {
		part.ids = p.ids[from:to]
	}
	return &part
}

// pick returns the pipeline of the messages at those places.
func (p *pipeline) pick(places []int) *pipeline {
	picked := &pipeline{ctx: p.ctx, client: p.client, session: p.session}
	for _, place := range places {
		picked.messages = append(picked.messages, p.messages[place])
		if p.session != nil {
			picked.ids = append(picked.ids, p.ids[place])
		}
	}
	return picked
}

// store publishes the messages, and returns their outcomes as far as a stop.
func (p *pipeline) store(inFormat1 bool) (outcomes []*broker.Pending) {
	if len(p.messages) == 0 {
		return nil
	}
	together := p.proposeTogether(inFormat1)
	if together == nil && !inFormat1 && len(p.messages) > 1 {
		return p.storeInHalves()
	}
	for place, m := range p.messages {
		from, at := together, place
		if together == nil { // the disk is full, or they are too large together
			from, at = p.pick([]int{place}).publish(), 0
		}
		outcome := from.Await(p.ctx, at)
		outcomes = append(outcomes, outcome)
		if outcome.Refusal() != nil && p.client.stop.StopsAt(m.Envelope) && together == nil {
			break
		}
	}
	return outcomes
}

// storeInHalves is for messages that are too large together, or reach too many queues.
func (p *pipeline) storeInHalves() []*broker.Pending {
	middle := len(p.messages) / 2
	outcomes := p.stretch(0, middle).store(false)
	for place, outcome := range outcomes {
		if outcome.Refusal() != nil && p.client.stop.StopsAt(p.messages[place].Envelope) {
			return outcomes
		}
	}
	return append(outcomes, p.stretch(middle, len(p.messages)).store(false)...)
}

// proposeTogether returns nil if each message needs a commit of its own. In format 1 no operation
// can stop at a refusal, so they are tried as one publish, which a refusal leaves without effect.
func (p *pipeline) proposeTogether(inFormat1 bool) *broker.Outcomes {
	var batch *broker.Pending
	switch {
	case !inFormat1:
		batch = p.propose(p.client.stop)
	case p.session != nil:
		return nil
	default:
		batch = p.client.session.Publish(p.ctx, p.client.guard.Name(), p.messages, broker.RequestID{})
		if _, err := batch.Wait(p.ctx); isRefusal(err) {
			return nil
		}
	}
	if batch.Refusal() != nil {
		return nil
	}
	return broker.EachOf(batch, len(p.messages), nil)
}

// isRefusal reports whether an error says that a call has had no effect.
func isRefusal(err error) bool {
	_, known := errors.AsType[*api.Error](err)
	return known && !errors.Is(err, api.ErrOutcomeUnknown)
}
