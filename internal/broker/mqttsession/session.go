package mqttsession

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/shard"
)

// Session is one connection's hold on a stored session. Once a later connection
// has the session, or its queue is deleted, every change is an [api.ErrNotFound].
type Session struct {
	feed
	connection machine.ConnectionID
}

// Disconnect lets go of the session, which expires so long after. Its will is
// published in due course if it is kept. If the session has gone, and its will
// with it, gone reports so.
func (s *Session) Disconnect(expiry time.Duration, keepWill bool) (gone bool, err error) {
	expiry, _ = s.client.expiry(expiry)
	err = s.client.shard.Do(context.Background(), &machine.DisconnectSessionOp{Connection: s.connection, Expiry: expiry, KeepWill: keepWill})
	if errors.Is(err, api.ErrNotFound) {
		return true, nil
	}
	return false, err
}

// Subscribe makes changes, in order, and returns all of the session's
// subscriptions. The changes must stay within the limit on filters.
func (s *Session) Subscribe(ctx context.Context, changes []SubscriptionChange) ([]Subscription, error) {
	for _, change := range changes {
		if change.Remove {
			continue
		}
		if _, err := s.client.Filter(change.Filter); err != nil {
			return nil, err
		}
	}
	result, err := s.client.shard.Ask(ctx, &machine.SubscribeSessionOp{Connection: s.connection, Changes: changes})
	if err != nil {
		return nil, err
	}
	return result.Connected.Subscriptions, nil
}

// Resend hands out again what the session's last connection left unacknowledged,
// in order and with the same receipts. The delivery that each gets is reused.
func (s *Session) Resend(r Resumption, each func(*api.Delivery)) error {
	for _, held := range r.Held {
		pulled := &machine.Pulled{Queue: s.connection.Queue, Epoch: held.Epoch, Grants: []queue.Grant{held.Grant}}
		if _, err := s.client.shard.HandOut(pulled, s.screen(each)); err != nil {
			return err
		}
	}
	return nil
}

// Pull waits for up to limit messages. Their leases are on disk, and never run out.
func (s *Session) Pull(ctx context.Context, limit int, each func(*api.Delivery)) error {
	return s.pull(ctx, machine.SessionConsumer, limit, each)
}

// AwaitRoom returns how many messages, up to most, the session should take from a shared
// subscription. It waits while its own are pending, or its queue's limits allow none.
func (s *Session) AwaitRoom(ctx context.Context, most int) (room int, _ error) {
	for {
		var touched <-chan struct{}
		err := s.view(ctx, func(v shard.View, q machine.QueueView) {
			switch limit := q.Settings().MaxMessages; {
			case q.Counts().Pending > 0 || (q.Settings().Overflow == api.OverflowReject && !q.Fits(1, 0)):
				touched = v.Touched(q.Queue)
			case limit > 0:
				room = int(max(1, min(int64(most), limit-q.Load().Messages)))
			default:
				room = most
			}
		})
		if err != nil || touched == nil {
			return room, err
		}
		select {
		case <-touched:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

// Progress is the acknowledgements that a client has sent.
type Progress struct {
	// Completed are deliveries that need nothing more.
	Completed []api.Receipt
	// Received are QoS 2 deliveries that it has, and must not be sent again.
	Received []api.Receipt
	// Finished are those of them whose PUBCOMP has come.
	Finished []DeliverySeq
	// Released are the packet ids of its own QoS 2 messages, which are free again.
	Released []uint16
}

// Empty reports whether there is nothing to record.
func (p *Progress) Empty() bool {
	return len(p.Completed)+len(p.Received)+len(p.Finished)+len(p.Released) == 0
}

// Advance proposes to record progress.
func (s *Session) Advance(p *Progress) *broker.Pending {
	op := &machine.AdvanceSessionOp{
		Connection: s.connection, Completed: queue.Ranges(slices.Concat(p.Completed, p.Received)),
		Finished: slices.Sorted(slices.Values(p.Finished)), Released: slices.Sorted(slices.Values(p.Released)),
	}
	for _, receipt := range p.Received {
		op.Received = append(op.Received, DeliverySeqOf(receipt))
	}
	return broker.Proposed(s.client.shard.Propose(op))
}
