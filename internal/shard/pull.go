package shard

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/base/cause"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/log"
)

// Pull asks for up to Limit messages of a queue, and waits so long for the first.
type Pull struct {
	Namespace, Queue, Consumer string
	Limit                      int
	Wait                       time.Duration
	// Held gives leases that never run out. Standing, unless nil, is the consumer, and its queue the only one that will do.
	Held     bool
	Standing *Standing
}

// Pull leases messages, tells expect how many to make room for, and hands them to deliver.
func (s *Shard) Pull(ctx context.Context, p Pull, expect func(int), deliver func(*DeliveryBatch)) error {
	w := &waiter{consumer: strings.Clone(p.Consumer), limit: p.Limit, held: p.Held, standing: p.Standing, turn: make(chan *Call, 1)}
	deadline := time.Now().Add(p.Wait)
	for again := false; ; again = true {
		c, err := s.awaitTurn(ctx, &p, w, deadline, again)
		if err != nil {
			return err
		} else if c == nil {
			// What was set aside for others is not gone if a change of leader refuses them.
			if s.replica != nil && w.behind != nil {
				<-w.behind
			}
			return s.Leads(ctx)
		}
		// The answer is near, and not waiting for it would strand the messages.
		<-c.done
		if c.result.Err != nil {
			s.locked(func(View) { c.pull.withdraw() })
			return c.result.Err
		}
		pulled := c.result.Pulled
		if ctx.Err() != nil {
			return errors.Join(ctx.Err(), s.settleGrants(pulled, pulled.Grants, queue.Settlement{Verb: queue.Release}))
		}
		count := 0
		for _, g := range pulled.Grants {
			count += int(g.Count)
		}
		if count > 0 {
			allowance := NewAllowance(ctx)
			expect(allowance.Expect(count))
			delivered, err := s.handOut(pulled, allowance, deliver)
			mayWait := budget.IsExhausted(err) && time.Now().Before(deadline) && budget.Pause(ctx)
			if delivered > 0 || (err != nil && !mayWait) {
				return err
			}
		}
	}
}

// awaitTurn lines a waiter up, and returns the pull that was proposed for it,
// or nil if none was in time. One whose last turn gave nothing goes first.
func (s *Shard) awaitTurn(ctx context.Context, p *Pull, w *waiter, deadline time.Time, first bool) (*Call, error) {
	var u *queueUse
	var patience time.Duration
	err := s.Read(s.Provisional(ctx), func(v View) error {
		q, err := v.Namespace(p.Namespace).Queue(p.Queue)
		if err != nil {
			return err
		}
		if p.Standing != nil && p.Standing.Queue != q {
			return machine.NoQueue(p.Queue)
		}
		u, w.since = s.consumers.use(q), v.Now
		u.hear(v.Of(q), w.consumer, v.Now)
		if w.standing != nil {
			u.line.expect(w.standing, v.Now)
		}
		if first {
			u.line.waiting = slices.Insert(u.line.waiting, 0, w)
		} else {
			u.line.waiting = append(u.line.waiting, w)
		}
		patience = s.serveLine(v, u, w, !time.Now().Before(deadline))
		return nil
	})
	for err == nil && len(w.turn) == 0 && patience > 0 {
		timer := time.NewTimer(min(patience, time.Until(deadline)))
		select {
		case c := <-w.turn:
			w.turn <- c
		case <-timer.C:
		case <-ctx.Done():
		case <-s.running.Done():
		}
		timer.Stop()
		if len(w.turn) == 0 {
			s.locked(func(v View) {
				err = s.Running(ctx)
				patience = s.serveLine(v, u, w, err != nil || !time.Now().Before(deadline))
			})
		}
	}
	if len(w.turn) == 0 {
		return nil, err
	}
	if c := <-w.turn; c != nil {
		return c, nil
	}
	return nil, machine.NoQueue(p.Queue)
}

// serveLine serves the waiters whose turn it is. If w is not among them, it returns
// how long w may sleep, or else, on its last try, takes w out of the line.
func (s *Shard) serveLine(v View, u *queueUse, w *waiter, lastTry bool) time.Duration {
	q, l := v.Of(u.queue), u.line
	s.consumers.dispatch(q, u)
	if len(w.turn) > 0 {
		return 0
	}
	if !lastTry {
		if u.allowedAt != 0 {
			s.consumers.setTimer(q, u)
			s.janitor.reconsider(s.consumers.timers.first(), s.machine.Time())
		}
		return l.patience(v.Now, q.Settings().Lease)
	}
	l.remove(slices.Index(l.waiting, w))
	if l.promised > 0 {
		w.behind = l.latest
	}
	// A consumer that has left while it waited must not come back by this.
	if _, known := l.heard[w.consumer]; known {
		l.heard[w.consumer] = v.Now
	}
	u.lastUsed = v.Now
	s.attend(q)
	s.janitor.reconsider(s.consumers.timers.first(), s.machine.Time())
	return 0
}

// HandOut reads the messages of a pull. One that cannot be read is not served:
// it fails for good if it is damaged and there is no whole copy, and else goes back.
func (s *Shard) HandOut(pulled *machine.Pulled, deliver func(*DeliveryBatch)) (delivered int, err error) {
	return s.handOut(pulled, new(Allowance), deliver)
}

// handOut also puts back the messages for which the allowance has no room.
func (s *Shard) handOut(pulled *machine.Pulled, allowance *Allowance, deliver func(*DeliveryBatch)) (delivered int, err error) {
	r := s.Reader()
	p := DeliveryBatch{First: api.Delivery{LeaseExpiresAt: pulled.Deadline.Time()}, receipts: queue.Receipts{Queue: uint32(pulled.Queue), Epoch: pulled.Epoch}}
	s.traces.notePull(pulled.Epoch)
	var unread, lost, unpaid []queue.Grant
	var damage, refusal error
	for n, g := range pulled.Grants {
		r.turnTo(pulled.Grants, n)
		p.First.Attempt = int(g.Attempt)
		for at, neighbours := 0, 0; at < int(g.Count); at, neighbours = at+p.Count, neighbours-p.Count {
			if neighbours == 0 {
				neighbours = g.Neighbours(at, int(g.Count))
			}
			ref, seq := g.Ref(at), g.DeliverySeq+queue.DeliverySeq(at)
			if allowance.Spent() || refusal != nil {
				unpaid = append(unpaid, queue.Grant{Count: g.Count - int32(at), DeliverySeq: seq})
				break
			}
			block, i, fault := r.Find(ref)
			p.Count, p.Starts = 1, SharedRun{}
			switch {
			case fault == nil:
				block.Export(i, ref.Source, &p.First.Record)
				s.traces.noteHeaders(p.First.Headers)
				if at == 0 && g.Shared() && g.Count >= minSharedRun && allowance.TakeCopies(&p.First.Record, int(g.Count)) {
					p.Starts = SharedRun{g.Refs, int(g.Count)}
				} else {
					p.Count = block.Alike(i, neighbours)
				}
				p.Count = allowance.Take(block, ref.Source, i, p.Count, &p.First.Record)
				if p.Count == 0 {
					p.First.Record = api.Record{}
					r.Forget()
					refusal = allowance.Await()
					continue
				}
				p.block, p.index, p.source, p.receipts.First = block, i, ref.Source, seq
				p.First.Receipt = queue.Receipt(pulled.Queue, pulled.Epoch, seq)
				deliver(&p)
				delivered += p.Count
				if p.Count == p.Starts.Count {
					allowance.Copied()
				}
			case errors.Is(fault, api.ErrDamaged):
				lost, damage = append(lost, queue.Grant{Count: 1, DeliverySeq: seq}), fault
			case !errors.Is(fault, log.ErrGone): // purged since it was pulled
				unread, err = append(unread, queue.Grant{Count: 1, DeliverySeq: seq}), fault
			}
		}
	}
	if err == nil && damage == nil && unpaid == nil {
		return delivered, nil
	}
	if s.replica != nil && s.running.Err() != nil {
		// A change of leader has closed the logs, and the leases must run out.
		if delivered > 0 {
			return delivered, nil
		}
		return 0, cause.OutcomeUnknown(errors.New("this node has stopped leading the cluster"))
	}
	if damage != nil {
		s.logger.Error("damaged messages of a queue have failed", "messages", len(lost), "error", damage)
		failure := api.Failure{Error: queue.ClipNote(damage.Error()), Final: true}
		err = errors.Join(err, s.settleGrants(pulled, lost, queue.Settlement{Verb: queue.Fail, Failure: failure}))
	}
	if len(unread) > 0 && !errors.Is(err, log.ErrMending) { // which the mender logs, and only once
		s.logger.Error("cannot read messages of a queue", "messages", len(unread), "error", err)
	}
	err = errors.Join(err, s.settleGrants(pulled, append(unread, unpaid...), queue.Settlement{Verb: queue.Release}))
	if delivered > 0 {
		return delivered, nil
	}
	return 0, cmp.Or(err, refusal)
}

// settleGrants settles messages that were pulled and will reach no consumer.
func (s *Shard) settleGrants(pulled *machine.Pulled, grants []queue.Grant, settlement queue.Settlement) error {
	for _, g := range grants {
		settlement.Receipts = append(settlement.Receipts, queue.Receipts{Queue: uint32(pulled.Queue), Epoch: pulled.Epoch, First: g.DeliverySeq, End: g.DeliverySeq + queue.DeliverySeq(g.Count)})
	}
	if len(grants) == 0 {
		return nil
	}
	return s.Do(context.Background(), &machine.SettleOp{Queue: pulled.Queue, Settlement: settlement})
}
