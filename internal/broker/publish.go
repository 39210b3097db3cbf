package broker

import (
	"context"
	"errors"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
)

// propose proposes messages, through a session if there is one, in the operation that carry
// makes, unless that is nil. Those that nothing durable wants go straight to the subscriptions, unless durable is set.
func (g Guard) propose(ctx context.Context, messages []api.Message, p RequestID, session *Session, durable bool, carry func(*machine.PublishOp) machine.Op) *Pending {
	n := g.n
	d, err := n.prepare(ctx, messages)
	if err != nil || len(messages) == 0 {
		return &Pending{err: err}
	}
	if d.onward && carry == nil { // so its caller can go there, and hear that slice's answer
		return &Pending{err: errMisplacedMessage}
	}
	skips := !durable && !d.wanted && (session == nil || session.inFlight.Load() == 0)
	if p.ID != 0 {
		var delivered bool
		skips, delivered = n.b.resends.note(p, skips, n.b.shard.Now())
		if delivered {
			return &Pending{results: machine.UnstoredResults(len(messages))}
		}
	}
	if skips {
		results := machine.UnstoredResults(len(messages))
		n.countForDoor(session, len(messages))
		n.announceUnstored(messages, results)
		n.b.inspector.Traffic.Published.Add(int64(len(messages)))
		n.b.shard.NoteActivity()
		return &Pending{results: results}
	}
	request := budget.From(ctx)
	defer request.ResetTo(request.Charged()) // once the blocks are proposed, the shard bounds them
	op, err := d.encode(ctx, p)
	if err != nil {
		return &Pending{err: err}
	}
	carrier := machine.Op(op)
	if carry != nil {
		carrier = carry(op)
	}
	if _, isScheduled := carrier.(*machine.ScheduleOp); isScheduled {
		if err := d.checkOnward(ctx, op); err != nil {
			return &Pending{err: err}
		}
	}
	if err := machine.CheckSplit(carrier, d.visits); err != nil {
		return &Pending{err: err}
	}
	n.countForDoor(session, len(messages))
	return g.proposeWithinQuota(ctx, &d, carrier, session)
}

// proposeWithinQuota is proposePublish, unless that would store too much.
func (g Guard) proposeWithinQuota(ctx context.Context, d *preparedPublish, op machine.Op, session *Session) *Pending {
	claim, err := g.claimRoom(ctx, d, op)
	if err != nil {
		g.n.b.noteRefusal(g.n.name, len(d.messages), err)
		return &Pending{err: err}
	}
	pending := g.n.b.proposePublish(ctx, op, d.visits, session)
	if claim != nil {
		claim.Until(pending.Ready)
	}
	return pending
}

// proposePublish proposes an operation that is a publish or carries one, once there is room.
func (b *Broker) proposePublish(ctx context.Context, op machine.Op, visits int, session *Session) *Pending {
	// All timers would wait behind a will, and nobody is told who got it.
	if _, isWill := op.(*machine.WillOp); !isWill {
		if err := b.live.AwaitRoom(ctx, machine.MessagesOf(op).Namespace.Name); err != nil {
			return &Pending{err: err}
		}
	}
	return b.proposeBy(ctx, (*shard.Shard).ProposeMessages, op, visits, session)
}

// proposer is one of the shard's ways to propose messages.
type proposer func(*shard.Shard, context.Context, machine.Op, int, int, func(*machine.Result) shard.Sequel) (*shard.Call, error)

func (b *Broker) proposeBy(ctx context.Context, propose proposer, op machine.Op, visits int, session *Session) *Pending {
	publish, bytes, proposed := machine.MessagesOf(op), 0, time.Now()
	for _, part := range publish.Parts {
		bytes += max(len(part.Body), part.Block.Footprint())
	}
	_, isWill := op.(*machine.WillOp)
	session.countInFlight(+1)
	call, err := propose(b.shard, ctx, op, bytes, visits, func(result *machine.Result) shard.Sequel {
		rest := b.notePublish(op, bytes, result, proposed)
		if _, isCopy := op.(*machine.ForwardOp); result.Published != nil && result.Published.Posted != nil && !isCopy && !isWill {
			rest = b.awaitPosted(result.Published, rest)
		}
		if rest != nil && !isWill {
			return func(answer func()) {
				rest(func() {
					session.countInFlight(-1)
					answer()
				})
			}
		}
		if rest != nil {
			rest(func() {})
		}
		session.countInFlight(-1)
		return nil
	})
	if err != nil {
		session.countInFlight(-1)
		if ctx.Err() == nil {
			b.noteRefusal(publish.Namespace.Name, publish.Count, err)
		}
	}
	return &Pending{call: call, err: err}
}

// notePublish counts a publish that has been through the journal, and hands it to subscriptions.
func (b *Broker) notePublish(carrier machine.Op, bytes int, result *machine.Result, proposed time.Time) shard.Sequel {
	op := machine.MessagesOf(carrier)
	if result.Err != nil {
		b.noteRefusal(op.Namespace.Name, op.Count, result.Err)
		return nil
	}
	calls, took := 1, time.Since(proposed)
	if _, isMerged := carrier.(*machine.MergedOp); isMerged {
		calls = op.Count
	}
	for range calls {
		b.inspector.Traffic.Publishes.Note(took)
	}
	published, refused := result.Published, 0
	if published == nil { // a settle that was repeated, or a will that has gone
		return nil
	}
	for _, refusal := range published.Refusals {
		if refusal != nil {
			refused++
		}
	}
	b.noteRefusal(op.Namespace.Name, refused, published.Refusal)
	count := len(published.Results) - refused
	for _, posted := range published.Posted { // which their own slices count
		count -= len(posted.Places)
	}
	b.inspector.Traffic.Published.Add(int64(count))
	return b.announce(op.Namespace.Name, published, bytes)
}

// noteRefusal logs, once a minute, one that only an operator can cure.
func (b *Broker) noteRefusal(namespace string, messages int, err error) {
	if err == nil {
		return
	}
	b.inspector.Traffic.Refused.Add(int64(messages))
	if !errors.Is(err, api.ErrQueueFull) && !errors.Is(err, api.ErrDiskFull) {
		return
	}
	minute := time.Now().Unix() / 60
	last := b.warned.Swap(minute)
	if last != minute {
		b.options.Logger.Warn("publishes are being refused", "namespace", namespace, "error", err)
	}
}
