package broker

import (
	"context"
	"errors"
	"math"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/base/cause"
	"github.com/fanlog/fanlog/internal/delivery/wide"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/protocol/wire"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

var errMisplacedMessage = slice.ErrMisplaced.Withf("a message belongs to another shard of the namespace: name the namespace itself, and not one of its slices")

// publishAcross is [Session.Publish] for a whole namespace. Unless all messages are for this slice
// it waits for the answers, so that a connection's publishes stay in order.
func (s *Session) publishAcross(ctx context.Context, g Guard, messages []api.Message, p RequestID) *Pending {
	if p.ID == 0 {
		pending := g.publishBy(ctx, messages, p, s, false, nil)
		if !errors.Is(pending.err, slice.ErrMisplaced) {
			return pending
		}
		if err := s.awaitInFlight(ctx); err != nil {
			return &Pending{err: err}
		}
		// Each slice takes from its own rate, and the door has paced the connection by this one's.
		return Answered(g.widened().PublishBatch(ctx, messages))
	}
	// A resend must be split as its original was, whichever shard it comes to.
	var parts []wide.Part
	err := g.n.lookup(s.b.shard.Provisional(ctx), func(n machine.Namespace) error {
		width := s.b.Slice().Width
		parts = wide.Split(messages, width, n.KeyLevel, func(int) int { return int(p.ID % math.MaxInt32 % uint64(width)) })
		return nil
	})
	if err != nil {
		return &Pending{err: err}
	}
	return Answered(wide.Scatter(ctx, parts, func(ctx context.Context, part wide.Part) ([]api.PublishResult, error) {
		return g.publishIn(ctx, part, p)
	}))
}

// awaitInFlight keeps a publish that goes straight to another slice from overtaking one in the outbox.
func (s *Session) awaitInFlight(ctx context.Context) error {
	for s.inFlight.Load() > 0 {
		select {
		case <-s.landed:
		case <-ctx.Done():
			return ctx.Err()
		case <-s.b.Done():
			return s.b.shard.Running(ctx)
		}
	}
	return nil
}

// numberedPublish travels between nodes. Its messages are packed, since JSON would change bytes that are not text.
type numberedPublish struct {
	Packed  []byte
	Request RequestID
}

func (g Guard) publishIn(ctx context.Context, part wide.Part, p RequestID) ([]api.PublishResult, error) {
	results, err := callPublish.in(ctx, g.n.b.sliceLeader(part.Slice), g, numberedPublish{wire.PackMessages(part.Messages), p})
	if errors.Is(err, slice.ErrMisplaced) {
		return nil, api.ErrUnavailable.Withf("the shards of namespace %q do not agree yet on a topic's key_level: try again", g.n.name)
	}
	if errors.Is(err, api.ErrUnavailable) && !budget.IsExhausted(err) { // an earlier try may have got through
		return nil, cause.OutcomeUnknown(err)
	}
	return results, err
}

var callPublish = declareCall("publish", func(ctx context.Context, g Guard, in numberedPublish) (remoteResults, error) {
	messages, err := wire.ParseMessages(nil, in.Packed)
	if err != nil {
		return nil, err
	}
	return g.publishBy(ctx, messages, in.Request, nil, false, nil).Wait(ctx)
})

// settleAcross is [Session.Settle] for receipts that are not all this slice's. It waits for the answers.
func (g Guard) settleAcross(ctx context.Context, name string, s Settlement) *Pending {
	q := g.widened().QueueNamed(name)
	switch err := s.check(); {
	case err != nil:
		return &Pending{err: err}
	case len(s.Publish) > 0:
		return Answered(q.CompleteAndPublish(ctx, s.Receipts, s.Publish))
	case s.Verb == Complete:
		return Answered(nil, q.Complete(ctx, s.Receipts...))
	case s.Verb == Fail:
		return Answered(nil, q.Fail(ctx, s.Failure, s.Receipts...))
	case s.Verb == Release:
		return Answered(nil, q.Release(ctx, s.Receipts...))
	}
	return Answered(nil, q.Extend(ctx, s.Lease, s.Receipts...))
}

// settlementByID travels between nodes. A repeat changes nothing, and is refused as a client's own would be.
type settlementByID struct {
	Queue  string
	ID     api.ID
	Fails  bool
	Reason []byte
}

func (g Guard) settleByIDAcross(ctx context.Context, s settlementByID) error {
	_, err := callSettleByID.in(ctx, g.n.b.sliceLeader(slice.OfID(s.ID, g.n.b.Slice().Width)), g, s)
	if errors.Is(err, api.ErrUnavailable) && !budget.IsExhausted(err) { // an earlier try may have got through
		return cause.OutcomeUnknown(err)
	}
	return err
}

var callSettleByID = declareCall("settle", func(ctx context.Context, g Guard, s settlementByID) (nothing, error) {
	q := g.queue(s.Queue)
	err := q.checkConsume(ctx)
	switch {
	case err != nil:
	case s.Fails:
		err = q.q.failByID(ctx, s.ID, string(s.Reason))
	default:
		_, err = q.q.settleByID(ctx, queue.Sweep{Action: queue.CompleteNow}, s.ID).Wait(ctx)
	}
	return nothing{}, err
})
