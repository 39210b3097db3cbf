package broker

import (
	"context"
	"time"

	"github.com/fanlog/fanlog/api"
)

func (n namespace) Publish(ctx context.Context, m api.Message) (api.PublishResult, error) {
	results, err := n.PublishBatch(ctx, []api.Message{m})
	if err != nil {
		return api.PublishResult{}, err
	}
	return results[0], nil
}

func (n namespace) PublishBatch(ctx context.Context, messages []api.Message) ([]api.PublishResult, error) {
	return n.publish(ctx, messages, Producer{}, nil).Wait(ctx)
}

// publish proposes messages, through a session if there is one. Those that
// nothing durable wants go straight to the subscriptions.
func (n namespace) publish(ctx context.Context, messages []api.Message, p Producer, session *Session) *Pending {
	return n.publishAs(ctx, messages, p, session, func(op *publishOp) operation { return op })
}

// publishAs is publish, with a say in the operation that carries the messages.
func (n namespace) publishAs(ctx context.Context, messages []api.Message, p Producer, session *Session, carry func(*publishOp) operation) *Pending {
	d, err := n.draft(ctx, messages)
	if err != nil || len(messages) == 0 {
		return &Pending{err: err}
	}
	skips := !d.wanted && (session == nil || session.inFlight.Load() == 0)
	if p.ID != 0 {
		var delivered bool
		if skips, delivered = n.b.resends.note(p, skips, n.b.clock.now()); delivered {
			return &Pending{results: unstoredResults(len(messages))}
		}
	}
	if skips {
		results := unstoredResults(len(messages))
		n.announceUnstored(messages, results)
		n.b.meters.published.Add(int64(len(messages)))
		return &Pending{results: results}
	}
	op, err := d.encode(p)
	if err != nil {
		return &Pending{err: err}
	}
	return n.b.proposePublish(ctx, carry(op), op, session)
}

func unstoredResults(count int) []api.PublishResult {
	results := make([]api.PublishResult, count)
	for i := range results {
		results[i].Partition, results[i].Offset = -1, -1
	}
	return results
}

// proposePublish proposes op, which is publish or carries it, once there is room.
func (b *Broker) proposePublish(ctx context.Context, op operation, publish *publishOp, session *Session) *Pending {
	c, proposed := newCall(op), time.Now()
	for _, part := range publish.parts {
		c.bytes += max(len(part.body), part.block.Footprint())
	}
	if err := b.room.claim(c.bytes); err != nil {
		b.notePublish(publish, proposed, err)
		return &Pending{err: err}
	}
	if err := b.proposals.reserve(ctx, c.bytes); err != nil {
		return &Pending{err: err}
	}
	if session != nil {
		session.inFlight.Add(1)
	}
	c.applied = func(err error) {
		b.notePublish(publish, proposed, err)
		if err == nil {
			b.warnOfRefusal(publish.space.name, publish.refusal)
			b.announce(publish)
		}
		if session != nil {
			session.inFlight.Add(-1)
		}
	}
	b.proposals.add(c)
	return &Pending{call: c, publish: publish}
}
