package queue

import (
	"cmp"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// maxPullBytes bounds the messages of one pull, beyond its first.
const maxPullBytes = 16 << 20

// Grant is a run of messages that a pull has leased.
type Grant struct {
	Refs
	Count   int32
	Attempt int32
	// DeliverySeq is that of the first message; the others follow on.
	DeliverySeq DeliverySeq
}

// Available returns how many messages a pull could take, some of which may turn
// out to have expired, or to be of tenants at their cap. It leaves the rate to [Queue.Allowed].
func (q *Queue) Available() int64 {
	if q.paused || q.filling || len(q.leases.list)-q.leases.ended >= maxLeases || (q.fairness != nil && q.fairness.capped) {
		return 0
	}
	if limit := int64(slice.Share(q.store.Slice, q.Config.MaxActive)); limit > 0 {
		return max(0, min(q.sizes[ready], limit-q.leases.active))
	}
	return q.sizes[ready]
}

// Pull leases up to limit messages to a consumer, until deadline.
func (q *Queue) Pull(now record.Time, epoch Epoch, consumer string, limit int) (grants []Grant, deadline record.Time) {
	return q.PullOn(Terms{}, now, epoch, consumer, limit)
}

// PullOn is Pull on other terms.
func (q *Queue) PullOn(terms Terms, now record.Time, epoch Epoch, consumer string, limit int) (grants []Grant, deadline record.Time) {
	q.touch()
	q.shelveArrivals()
	deadline = now.Add(q.Config.Lease)
	if terms.Held {
		deadline = heldDeadline
	}
	first := q.nextDeliverySeq
	wanted, room := min(int64(limit), q.Allowed(now)), int64(maxPullBytes)
	if q.Config.Order == api.OrderKey || (q.Config.FairBy != "" && q.Config.MaxActiveEach == 0) { // each message is a run
		expected := int(min(wanted, q.Available(), stepRuns))
		grants, q.leases.list = slices.Grow(grants, expected), slices.Grow(q.leases.list, expected)
	}
	var turns round
	for expiry := q.store.newStep(); wanted > 0 && !expiry.spent() && q.Available() > 0; {
		next := q.nextReady(&turns)
		if next == nil {
			break
		}
		if next.expiredBy(cmp.Or(terms.AsOf, now)) {
			q.giveUp(now, ready, next.first(), next.Count, expiredLetter)
			expiry.next()
			turns.end()
			continue
		}
		n := min(wanted, q.Available(), int64(next.Count))
		if int64(next.Bytes) > room && next.selection != 0 {
			n = min(n, q.store.fitting(next, room))
		} else if int64(next.Bytes) > room {
			n = min(n, room/int64(next.averageBytes()+1))
		}
		if n <= 0 && len(grants) > 0 {
			break
		}
		run := q.shelf(ready).remove(next.first(), int32(max(n, 1)))
		if run.Tenant != 0 {
			q.fairness.served[run.Priority] = run.Tenant
			if turns.isOver() && wanted >= WarmBatch/4 && q.Config.FairBy != "" && q.turns().size() == q.sizes[ready] {
				turns.lookAhead(q, &run)
			}
		}
		run.Attempts++
		q.note(&run, stateActive, now, consumer)
		q.leases.add(lease{Run: run, deliverySeq: q.nextDeliverySeq, epoch: epoch, consumer: consumer, deadline: deadline, state: stateActive})
		grants = append(grants, Grant{q.store.refs(&run), run.Count, run.Attempts, q.nextDeliverySeq})
		q.nextDeliverySeq += DeliverySeq(run.Count)
		wanted -= int64(run.Count)
		room -= int64(run.Bytes)
	}
	q.spendRate(now, int64(q.nextDeliverySeq-first))
	return grants, deadline
}

func (q *Queue) nextReady(turns *round) *Run {
	if q.Config.FairBy != "" {
		return turns.next(q)
	}
	return q.shelf(ready).front()
}

// Supply counts the messages that have ever been pulled, and those that could
// be now. A pull leaves it as it is, so it grows by one for each further pull
// that would succeed.
func (q *Queue) Supply(now record.Time) int64 {
	return int64(q.nextDeliverySeq) + min(q.Available(), q.Allowed(now))
}

// LeaseCursor returns the position of the active message that has that delivery number.
func LeaseCursor(deliverySeq DeliverySeq) Cursor {
	return Cursor{state: stateActive, at: place{seq: Seq(deliverySeq)}}
}

// NextDeliverySeq returns the delivery number of the next message that is pulled.
func (q *Queue) NextDeliverySeq() DeliverySeq { return q.nextDeliverySeq }

// Held is a grant whose lease has not ended.
type Held struct {
	Grant
	Epoch Epoch
}

// HeldBy returns all that a consumer has out, in the order in which it was pulled.
func (q *Queue) HeldBy(consumer string) (held []Held) {
	for i := range q.leases.list {
		if l := &q.leases.list[i]; l.state != stateNone && l.consumer == consumer {
			held = append(held, Held{Grant{q.store.refs(&l.Run), l.Count, l.Attempts, l.deliverySeq}, l.epoch})
		}
	}
	return held
}

// Leased reports whether any delivery number from first to before end has a lease.
func (q *Queue) Leased(first, end DeliverySeq) bool {
	list := q.leases.list
	for i := q.leases.search(first); first < end && i < len(list) && list[i].deliverySeq < end; i++ {
		if list[i].state != stateNone {
			return true
		}
	}
	return false
}
