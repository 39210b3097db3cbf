package broker

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/protocol/wire"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// PublishEachAcross is [Session.PublishEach] for messages of which some belong to other slices, and returns nil for
// any others. Each goes straight to its slice, so that its publisher hears of a refusal. It waits for the answers,
// which keeps a connection's publishes in order. A refusal that stops the rest stops those of its own slice.
func (s *Session) PublishEachAcross(ctx context.Context, g Guard, messages []api.Message, stop machine.StopRule) *Outcomes {
	places := g.placesBySlice(ctx, messages)
	if places == nil {
		return nil
	}
	if err := s.awaitInFlight(ctx); err != nil {
		return OneByOne(slices.Repeat([]*Pending{{err: err}}, len(messages)))
	}
	answers := make([]*Pending, len(messages))
	var calls sync.WaitGroup
	for index, own := range places {
		if own == nil {
			continue
		}
		part := make([]api.Message, len(own))
		for i, place := range own {
			part[i] = messages[place]
		}
		calls.Go(func() { // a request's memory is charged from one goroutine only
			for i, answer := range g.publishEachIn(budget.With(ctx, nil), index, part, stop) {
				answers[own[i]] = answer
			}
		})
	}
	calls.Wait()
	return OneByOne(answers)
}

// placesBySlice returns the places of each slice's messages, or nil if all are for this one.
func (g Guard) placesBySlice(ctx context.Context, messages []api.Message) (places [][]int) {
	if !g.IsWide() {
		return nil
	}
	own := g.n.b.Slice()
	// If this fails, so does the publish, with the reason.
	_ = g.n.lookup(g.n.b.shard.Provisional(ctx), func(n machine.Namespace) error {
		level, levelOf := 0, "/"
		sliceOf := func(m *api.Message) int {
			if first, _, _ := strings.Cut(m.Topic, "/"); first != levelOf {
				level, levelOf = n.KeyLevel(first), first
			}
			if index := slice.OfMessage(m, level, own.Width); index != slice.Any {
				return index
			}
			return own.Index
		}
		for i := 0; i < len(messages) && places == nil; i++ {
			if sliceOf(&messages[i]) != own.Index {
				places = make([][]int, own.Width)
			}
		}
		for i := 0; i < len(messages) && places != nil; i++ {
			index := sliceOf(&messages[i])
			places[index] = append(places[index], i)
		}
		return nil
	})
	return places
}

// separatePublish travels between nodes. It is not safe to repeat.
type separatePublish struct {
	Packed    []byte
	Envelopes [][]byte
	Stop      machine.StopRule
}

type separateOutcome struct {
	api.PublishResult
	// ID takes the place of the result's, whose text cannot be read back if it is zero.
	ID      [len(api.ID{})]byte
	Refusal *api.Error
}

// publishEachIn returns a known answer for each message.
func (g Guard) publishEachIn(ctx context.Context, index int, messages []api.Message, stop machine.StopRule) []*Pending {
	if index == g.n.b.Slice().Index {
		return g.publishEachHere(ctx, messages, stop)
	}
	request := separatePublish{wire.PackMessages(messages), make([][]byte, len(messages)), stop}
	for i := range messages {
		request.Envelopes[i] = []byte(messages[i].Envelope)
	}
	to := g.n.b.sliceLeader(index)
	to.Once = true
	outcomes, err := callPublishEach.in(ctx, to, g, request)
	if err != nil {
		return slices.Repeat([]*Pending{{err: err}}, len(messages))
	}
	g.n.countForDoor(nil, len(messages))
	answers := make([]*Pending, len(messages))
	for i, outcome := range outcomes {
		outcome.PublishResult.ID = outcome.ID
		answers[i] = Answered([]api.PublishResult{outcome.PublishResult}, nil)
		if outcome.Refusal != nil {
			answers[i] = Answered(nil, outcome.Refusal)
		}
	}
	return answers
}

var callPublishEach = declareCall("publish each", func(ctx context.Context, g Guard, in separatePublish) ([]separateOutcome, error) {
	messages, err := wire.ParseMessages(nil, in.Packed)
	if err != nil {
		return nil, err
	}
	for i := range messages {
		messages[i].Envelope = api.Envelope(in.Envelopes[i])
	}
	outcomes := make([]separateOutcome, len(messages))
	for i, answer := range g.publishEachHere(ctx, messages, in.Stop) {
		switch {
		case errors.Is(answer.err, api.ErrOutcomeUnknown):
			outcomes[i].Refusal = api.ErrOutcomeUnknown.Withf("%v", answer.err)
		case answer.err != nil:
			outcomes[i].Refusal = refusalToSend(answer.err)
		default:
			outcomes[i] = separateOutcome{PublishResult: answer.results[0], ID: answer.results[0].ID}
		}
	}
	return outcomes, nil
})

// publishEachHere is publishEachIn for the guard's own slice.
func (g Guard) publishEachHere(ctx context.Context, messages []api.Message, stop machine.StopRule) []*Pending {
	session := g.n.b.NewSession(g.who) // which keeps them in order, and has nothing to close
	session.published = g.n.published
	propose := func(messages []api.Message) *Pending {
		return session.PublishBy(ctx, g, messages, false, func(op *machine.PublishOp) machine.Op {
			return &machine.PipelineOp{PublishOp: *op, Stop: stop}
		})
	}
	stopped := false
	outcomes := EachOf(propose(messages), len(messages), func(place int) *Pending {
		if stopped {
			return Answered(nil, machine.ErrStopped)
		}
		single := propose(messages[place : place+1])
		if stop.StopsAt(messages[place].Envelope) {
			stopped = OneByOne([]*Pending{single}).Await(ctx, 0).err != nil
		}
		return single
	})
	answers := make([]*Pending, len(messages))
	for place := range answers {
		answers[place] = outcomes.Await(ctx, place)
	}
	return answers
}
