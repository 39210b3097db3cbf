package amqp

import (
	"slices"
	"sort"

	"github.com/fanlog/fanlog/internal/broker"
)

const (
	// maxUnacked bounds a channel's deliveries whatever its prefetch, and unackedCost is what one is charged.
	maxUnacked  = 1 << 20
	unackedCost = 96
)

// unacked is a channel's deliveries that it has yet to settle, in the order of their tags. Settled ones
// stay in the list until they are first, or half of it.
type unacked struct {
	list    []sent
	settled int
	lastTag uint64
}

// sent is one of those.
type sent struct {
	tag      uint64
	receipt  receipt
	consumer *consumer // nil after a get
	state    ackState
}

type ackState uint8

const (
	awaitsAck ackState = iota
	awaitsCommit
	isSettled
)

// search returns the place of the first with that tag or a later one.
func (u *unacked) search(tag uint64) int {
	if len(u.list) > 0 {
		if at := tag - u.list[0].tag; at < uint64(len(u.list)) && u.list[at].tag == tag {
			return int(at)
		}
	}
	return sort.Search(len(u.list), func(i int) bool { return u.list[i].tag >= tag })
}

// remember notes a delivery that has just been given the last tag.
func (ch *channel) remember(r receipt, k *consumer) {
	ch.unacked.list = append(ch.unacked.list, sent{tag: ch.unacked.lastTag, receipt: r, consumer: k})
	ch.kept += unackedCost
	if k != nil {
		k.out++
		ch.credit.out++
	}
}

// forget is for one that has been settled. Call tidy when done with the list.
func (ch *channel) forget(d *sent) {
	d.state = isSettled
	ch.unacked.settled++
	ch.kept -= unackedCost
	if d.consumer != nil {
		d.consumer.out--
		ch.credit.out--
	}
}

func (ch *channel) tidy() {
	u := &ch.unacked
	for len(u.list) > 0 && u.list[0].state == isSettled {
		u.list, u.settled = u.list[1:], u.settled-1
	}
	if u.settled > len(u.list)/2 {
		u.list, u.settled = slices.DeleteFunc(u.list, func(d sent) bool { return d.state == isSettled }), 0
	}
	if len(u.list) == 0 && cap(u.list) > 1024 {
		u.list = nil
	}
	ch.letGo(0)
	ch.changed.Broadcast()
}

// acknowledge serves ack, nack and reject.
func (ch *channel) acknowledge(id methodID, r *reader) error {
	var multiple, requeue bool
	tag, outcome := r.LongLong(), broker.Rejected
	switch id {
	case basicAck:
		r.bits(&multiple)
		outcome = broker.Acked
	case basicNack:
		r.bits(&multiple, &requeue)
	default:
		r.bits(&requeue)
	}
	if !r.Done() {
		return errMalformed
	}
	if requeue {
		outcome = broker.Requeued
	}
	chosen := ch.unacked.list
	if tag != 0 || !multiple {
		at := ch.unacked.search(tag)
		if at == len(chosen) || chosen[at].tag != tag || chosen[at].state != awaitsAck {
			return preconditionFailed.with("unknown delivery tag %d", tag)
		}
		chosen = chosen[:at+1]
		if !multiple {
			chosen = chosen[at:]
		}
	}
	ch.settle(chosen, outcome, ch.tx)
	return nil
}

// settle gives an outcome to those of some deliveries that await one, at once or else in a transaction.
func (ch *channel) settle(chosen []sent, outcome broker.Outcome, tx *transaction) {
	for i := range chosen {
		switch d := &chosen[i]; {
		case d.state != awaitsAck:
		case tx != nil:
			d.state, tx.settled = awaitsCommit, append(tx.settled, settledTag{d.tag, outcome})
		default:
			ch.settlements.add(d.receipt, outcome)
			ch.forget(d)
		}
	}
	ch.tidy()
}

func (ch *channel) abandonAll() { ch.settle(ch.unacked.list, broker.Abandoned, nil) }

type recoverRequest struct{ requeue, answered bool }

func (m *recoverRequest) read(r *reader) { r.bits(&m.requeue) }

func (m *recoverRequest) run(ch *channel) error {
	if !m.requeue {
		return notImplemented.with("requeue=false")
	}
	ch.abandonAll()
	ch.answer(basicRecover.ok(), !m.answered)
	return nil
}
