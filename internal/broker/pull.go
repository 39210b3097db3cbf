package broker

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/log"
	"github.com/fanlog/fanlog/internal/queue"
	"github.com/fanlog/fanlog/internal/record"
)

func (q queueHandle) Pull(ctx context.Context, options api.PullOptions) ([]api.Delivery, error) {
	c := collection{buffer: options.Buffer}
	err := q.pull(ctx, options, c.expect, c.add)
	return c.deliveries, err
}

// pull leases messages, tells expect how many at most, and hands them to deliver.
func (q queueHandle) pull(ctx context.Context, o api.PullOptions, expect func(int), deliver func(*Parcel)) error {
	w, err := q.planPull(ctx, o)
	if err != nil {
		return err
	}
	deadline := time.Now().Add(o.Wait)
	for again := false; ; again = true {
		c, err := q.awaitTurn(ctx, w, deadline, again)
		if c == nil && err == nil {
			// What was set aside for others is not gone if a change of leader refuses them.
			if q.b.replica != nil && w.behind != nil {
				<-w.behind
			}
			return q.b.confirm(ctx)
		} else if c == nil {
			return err
		}
		// The answer is near, and not waiting for it would strand the messages.
		<-c.done
		op := c.op.(*pullOp)
		if c.err != nil {
			q.b.withdraw(op)
			return c.err
		}
		if ctx.Err() != nil {
			return errors.Join(ctx.Err(), q.b.settleGrants(op, op.grants, queue.Settlement{Verb: queue.Release}))
		}
		count := 0
		for _, g := range op.grants {
			count += int(g.Count)
		}
		if count > 0 {
			expect(count)
			if delivered, err := q.b.handOut(op, deliver); delivered > 0 || err != nil {
				return err
			}
		}
	}
}

func (q queueHandle) planPull(ctx context.Context, o api.PullOptions) (*waiter, error) {
	limit, err := resolveLimit(o.Limit, 1)
	switch {
	case err != nil:
	case o.Wait < 0:
		err = api.ErrInvalid.Withf("wait cannot be %v: it must not be negative", o.Wait)
	case o.Consumer != "":
		err = q.b.checkName("consumer", o.Consumer)
	}
	if err == nil && o.Filter != "" {
		err = q.pointEndpoint(ctx, strings.Clone(o.Filter))
	}
	return &waiter{consumer: strings.Clone(o.Consumer), limit: limit, turn: make(chan *call, 1)}, err
}

// awaitTurn lines a waiter up, and returns the pull that was proposed for it,
// or nil if none was in time. One whose last turn gave nothing goes first.
func (q queueHandle) awaitTurn(ctx context.Context, w *waiter, deadline time.Time, first bool) (*call, error) {
	var box *mailbox
	var patience time.Duration
	err := q.view(q.b.Provisional(ctx), func(found *mailbox) error {
		box = found
		cs := box.hear(w.consumer, q.b.clock.now())
		if first {
			cs.waiting = slices.Insert(cs.waiting, 0, w)
		} else {
			cs.waiting = append(cs.waiting, w)
		}
		patience = q.b.serve(box, w, !time.Now().Before(deadline))
		return nil
	})
	for err == nil && len(w.turn) == 0 && patience > 0 {
		timer := time.NewTimer(min(patience, time.Until(deadline)))
		select {
		case c := <-w.turn:
			w.turn <- c
		case <-timer.C:
		case <-ctx.Done():
		case <-q.b.running.Done():
		}
		if timer.Stop(); len(w.turn) == 0 {
			q.b.mu.Lock()
			err = q.b.ready(ctx)
			patience = q.b.serve(box, w, err != nil || !time.Now().Before(deadline))
			q.b.mu.Unlock()
		}
	}
	if len(w.turn) == 0 {
		return nil, err
	}
	if c := <-w.turn; c != nil {
		return c, nil
	}
	return nil, noQueue(q.name)
}

// serve serves the waiters whose turn it is. If w is not among them, it returns
// how long w may sleep, or else, on its last try, takes w out of the line.
func (b *Broker) serve(box *mailbox, w *waiter, lastTry bool) time.Duration {
	if b.dispatch(box); len(w.turn) > 0 {
		return 0
	}
	now := b.clock.now()
	if !lastTry {
		return box.patience(now)
	}
	cs := box.consumers
	cs.remove(slices.Index(cs.waiting, w))
	if cs.promised > 0 {
		w.behind = cs.latest
	}
	// A consumer that has left while it waited must not come back by this.
	if _, known := cs.heard[w.consumer]; known {
		cs.heard[w.consumer] = now
	}
	box.lastUsed = now
	b.touch(box)
	b.attend()
	return 0
}

// withdraw takes back the promise of a pull that was never applied.
func (b *Broker) withdraw(op *pullOp) {
	b.mu.Lock()
	defer b.mu.Unlock()
	op.keepPromise()
}

// handOut reads the messages of a pull. One that cannot be read is not served:
// it fails for good if it is damaged and there is no whole copy, and else goes back.
func (b *Broker) handOut(op *pullOp, deliver func(*Parcel)) (delivered int, err error) {
	r := b.reader()
	p := Parcel{First: api.Delivery{LeaseExpiresAt: op.deadline.Time()}}
	var unread, lost []queue.Grant
	var damage error
	for _, g := range op.grants {
		for p.First.Attempt = int(g.Attempt); g.Count > 0; g.Skip(p.Count) {
			block, i, fault := r.find(g.Ref)
			if p.Count = 1; fault == nil {
				p.block, p.index, p.source, p.Count = block, i, g.Source, block.Alike(i, int(g.Count))
				block.Export(i, g.Source, &p.First.Record)
				p.First.Receipt = queue.Receipt(op.queue, op.epoch, g.Ticket)
				deliver(&p)
				delivered += p.Count
			} else if errors.Is(fault, api.ErrDamaged) {
				lost, damage = append(lost, queue.Grant{Count: 1, Ticket: g.Ticket}), fault
			} else if !errors.Is(fault, errGone) { // purged since it was pulled
				unread, err = append(unread, queue.Grant{Count: 1, Ticket: g.Ticket}), fault
			}
		}
	}
	if err == nil && damage == nil {
		return delivered, nil
	}
	if b.replica != nil && b.running.Err() != nil {
		// A change of leader has closed the logs, and the leases must run out.
		if delivered > 0 {
			return delivered, nil
		}
		return 0, outcomeUnknown(errors.New("this node has stopped leading the cluster"))
	}
	if damage != nil {
		b.logger.Error("damaged messages of a queue have failed", "messages", len(lost), "error", damage)
		failure := api.Failure{Error: queue.ClipNote(damage.Error()), Final: true}
		err = errors.Join(err, b.settleGrants(op, lost, queue.Settlement{Verb: queue.Fail, Failure: failure}))
	}
	if len(unread) > 0 && !errors.Is(err, log.ErrMending) { // which the mender logs, and only once
		b.logger.Error("cannot read messages of a queue", "messages", len(unread), "error", err)
	}
	err = errors.Join(err, b.settleGrants(op, unread, queue.Settlement{Verb: queue.Release}))
	if delivered > 0 {
		return delivered, nil
	}
	return 0, err
}

// settleGrants settles messages that were pulled and will reach no consumer.
func (b *Broker) settleGrants(op *pullOp, grants []queue.Grant, s queue.Settlement) error {
	for _, g := range grants {
		s.Receipts = append(s.Receipts, queue.Receipts{Queue: uint32(op.queue), Epoch: op.epoch, First: g.Ticket, End: g.Ticket + queue.Ticket(g.Count)})
	}
	if len(grants) == 0 {
		return nil
	}
	return b.do(context.Background(), &settleOp{queue: op.queue, settlement: s})
}

// pullOp leases a queue's next messages.
type pullOp struct {
	queue    queue.ID
	consumer string
	limit    int

	box      *mailbox // with promised, what dispatch has set aside for it
	promised int64
	// promises reports that the consumer is a device, which holds the broker to
	// the packet ids that follow from these tickets.
	promises bool

	grants   []queue.Grant
	epoch    queue.Epoch
	deadline record.Time
}

func (*pullOp) kind() opKind { return opPull }

func (op *pullOp) code(c *codec.Coder) {
	codec.Uint(c, &op.queue)
	codec.String(c, &op.consumer)
	codec.Int(c, &op.limit)
}

func (op *pullOp) apply(m *machine) error {
	op.keepPromise()
	if box := m.named(op.queue); box != nil {
		op.epoch = m.epoch
		op.grants, op.deadline = box.Pull(m.now, m.epoch, op.consumer, op.limit)
		m.touch(box)
	}
	return nil
}

func (op *pullOp) keepPromise() {
	if op.box != nil {
		op.box.consumers.promised -= op.promised
		op.box = nil
	}
}
