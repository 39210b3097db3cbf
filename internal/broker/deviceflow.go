package broker

import (
	"context"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/envelope"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/queue"
)

// Ticket numbers a queue's deliveries, one after another. A delivery keeps its
// ticket through reconnects and restarts, so its packet id can follow from it.
type Ticket = queue.Ticket

// TicketOf returns the ticket of a delivery.
func TicketOf(r api.Receipt) Ticket { return Ticket(binary.BigEndian.Uint64(r[len(r)-8:])) }

// Resend hands out again what the session's last connection left unacknowledged,
// in order and with the same receipts. The delivery that each gets is reused.
func (d *Device) Resend(r Resumption, each func(*api.Delivery)) error {
	for _, held := range r.held {
		op := &pullOp{queue: d.queue, epoch: held.Epoch, grants: []queue.Grant{held.Grant}}
		if _, err := d.session.b.handOut(op, d.guard.screen(each)); err != nil {
			return err
		}
	}
	return nil
}

// Pull waits for up to limit messages. Their leases are on disk, and never run out.
func (d *Device) Pull(ctx context.Context, limit int, each func(*api.Delivery)) error {
	return d.guard.pullForMQTT(ctx, deviceConsumer, limit, each)
}

// Room returns how many messages, up to most, the session should take from a shared
// subscription: none while its own wait, and no more than its queue's limits allow.
func (d *Device) Room(ctx context.Context, most int) (room int, err error) {
	err = d.guard.q.view(d.session.b.Provisional(ctx), func(box *mailbox) error {
		if box.Counts().Pending > 0 || (box.Config.Overflow == api.OverflowReject && !box.Fits(1, 0)) {
			return nil
		}
		room = most
		if limit := box.Config.MaxMessages; limit > 0 {
			room = int(max(1, min(int64(most), limit-box.Load().Messages)))
		}
		return nil
	})
	return room, err
}

// pullForMQTT goes by the rights to messages alone, and not to the queue.
func (q queueGuard) pullForMQTT(ctx context.Context, consumer string, limit int, each func(*api.Delivery)) error {
	return q.q.pull(ctx, api.PullOptions{Limit: limit, Wait: 24 * time.Hour, Consumer: consumer}, func(int) {}, q.screen(each))
}

// screen keeps back the messages that were queued under rules which have since
// changed. They fail, for an admin to retry or purge.
func (q queueGuard) screen(each func(*api.Delivery)) func(*Parcel) {
	return oneByOne(func(d *api.Delivery) {
		s := q.g.who.status()
		if s.err != nil {
			// The connection is being ended. A session's lease waits for the next one.
			if strings.HasPrefix(q.q.name, SharePrefix) {
				q.q.settle(context.Background(), Settlement{Verb: Release, Receipts: []api.Receipt{d.Receipt}}, nil)
			}
			return
		}
		_, copied := envelope.Addressee(d.Envelope)
		if s.grant.Reads(d.Topic) || (!copied && q.shows(context.Background(), &d.Record)) {
			each(d)
		} else {
			q.giveUp("the subscribe rule of the client's role refuses the topic", d.Receipt)
		}
	})
}

// giveUp fails deliveries for good. Should that be lost, they are tried again.
func (q queueGuard) giveUp(why string, receipts ...api.Receipt) {
	q.q.settle(context.Background(), Settlement{Verb: Fail, Receipts: receipts, Failure: api.Failure{Error: why, Final: true}}, nil)
}

// GiveUp fails a delivery that the device cannot or will not take.
func (d *Device) GiveUp(why string, receipt api.Receipt) { d.guard.giveUp(why, receipt) }

// Progress is the acknowledgements that a device has sent.
type Progress struct {
	// Completed are deliveries that need nothing more.
	Completed []api.Receipt
	// Received are QoS 2 deliveries that it has, and must not be sent again.
	Received []api.Receipt
	// Finished are those of them whose PUBCOMP has come.
	Finished []Ticket
	// Released are the packet ids of its own QoS 2 messages, which are free again.
	Released []uint16
}

// Empty reports whether there is nothing to record.
func (p *Progress) Empty() bool {
	return len(p.Completed)+len(p.Received)+len(p.Finished)+len(p.Released) == 0
}

// Advance proposes to record progress.
func (d *Device) Advance(p *Progress) *Pending {
	op := &advanceOp{
		visit: d.visit, completed: queue.Ranges(slices.Concat(p.Completed, p.Received)),
		finished: slices.Sorted(slices.Values(p.Finished)), released: slices.Sorted(slices.Values(p.Released)),
	}
	for _, receipt := range p.Received {
		op.received = append(op.received, TicketOf(receipt))
	}
	return d.session.b.propose(op)
}

type advanceOp struct {
	visit     visit
	completed []queue.Receipts
	received  []Ticket
	finished  []Ticket // sorted
	released  []uint16 // sorted
}

func (*advanceOp) kind() opKind { return opAdvanceDevice }

func (op *advanceOp) code(c *codec.Coder) {
	op.visit.code(c)
	codec.Slice(c, &op.completed, queue.CodeReceipts)
	codec.Slice(c, &op.received, codec.Uint)
	codec.Slice(c, &op.finished, codec.Uint)
	codec.Slice(c, &op.released, codec.Uint)
}

func (op *advanceOp) apply(m *machine) error {
	box, err := m.visited(op.visit)
	if err != nil {
		return err
	}
	// A lease that is lost was purged, which leaves nothing to do.
	box.Settle(m.now, &queue.Settlement{Verb: Complete, Receipts: op.completed})
	m.touch(box)
	if d := box.device; len(op.received)+len(op.finished)+len(op.released) > 0 {
		d.releasing = without(append(d.releasing, op.received...), op.finished)
		d.received = without(d.received, op.released)
		m.changeDevice(box)
	}
	return nil
}

// without removes from a list all that a sorted one has.
func without[T Ticket | uint16](list, sorted []T) []T {
	list = slices.DeleteFunc(list, func(item T) bool {
		_, found := slices.BinarySearch(sorted, item)
		return found
	})
	if len(list) == 0 {
		return nil
	}
	return list
}

// Publish is [Session.PublishEach] for QoS 2. The packet id of each message that
// is accepted is stored in the same step, unless it is 0.
func (d *Device) Publish(ctx context.Context, messages []api.Message, ids []uint16) *Outcomes {
	if d.session.mayStop(messages) {
		return (&pipeline{ctx: ctx, session: d.session, guard: d.guard.g, messages: messages, device: d, ids: ids}).publish()
	}
	o := &Outcomes{who: d.guard.g.who}
	o.batch, o.op = d.propose(ctx, messages, ids, StopNever)
	return o.decide(len(messages), func(i int) *Pending {
		single, _ := d.propose(ctx, messages[i:i+1], ids[i:i+1], StopNever)
		return single
	})
}

func (d *Device) propose(ctx context.Context, messages []api.Message, ids []uint16, stop StopRule) (*Pending, *publishEachOp) {
	g := d.guard.g
	if err := g.MayPublish(messages...); err != nil {
		return &Pending{err: err}, nil
	}
	op := &receiveOp{publishEachOp: publishEachOp{stop: stop}, visit: d.visit, ids: slices.Clone(ids)}
	draft, err := g.n.draft(ctx, messages)
	if err == nil {
		op.publishOp, err = draft.encode(Producer{})
	}
	if err != nil {
		return &Pending{err: err}, nil
	}
	pending := g.n.b.proposePublish(ctx, op, op.publishOp, d.session)
	pending.who = g.who
	return pending, &op.publishEachOp
}

// receiveOp publishes a device's messages, and remembers their packet ids.
type receiveOp struct {
	publishEachOp
	visit visit
	ids   []uint16
}

func (*receiveOp) kind() opKind { return opReceiveFromDevice }

func (op *receiveOp) code(c *codec.Coder) {
	codeOptional(c, &op.publishOp, (*publishOp).code)
	op.visit.code(c)
	codec.Slice(c, &op.ids, codec.Uint)
	codec.Since(c, format.V2, func(c *codec.Coder) { codec.Uint(c, &op.stop) })
}

func (op *receiveOp) apply(m *machine) error {
	box, err := m.visited(op.visit)
	if err == nil && op.count == 1 {
		err = op.publishOp.apply(m)
	} else if err == nil {
		err = op.publishEachOp.apply(m)
	}
	if err != nil {
		return err
	}
	d := box.device
	for place, id := range op.ids {
		if id != 0 && (op.refusals == nil || op.refusals[place] == nil) {
			d.received = append(d.received, id)
		}
	}
	slices.Sort(d.received)
	d.received = slices.Compact(d.received)
	m.changeDevice(box)
	return nil
}
