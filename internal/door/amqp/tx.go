package amqp

import (
	"slices"

	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/base/size"
	"github.com/fanlog/fanlog/internal/broker"
)

// transaction is what a channel has published and settled since it last committed or rolled back.
type transaction struct {
	publishes
	// charged is what the connection keeps for the messages.
	charged int
	settled []settledTag
}

// maxSettledAtOnce bounds a commit, which cannot go in steps.
const maxSettledAtOnce = 100_000

type settledTag struct {
	tag     uint64
	outcome broker.Outcome
}

func (tx *transaction) publish(ch *channel, body []byte) error {
	m := &ch.incoming.message
	cost := messageCost + propertiesCost(m) + len(body)
	if ch.incoming.mandatory {
		cost += len(body)
	}
	if limit := ch.server.broker.Limits().RequestBytes; tx.charged+cost > 2*limit {
		return preconditionFailed.with("the transaction is past the limit request_bytes of %s: commit more often", size.Text(limit))
	}
	if err := ch.keep(cost); err != nil {
		return err
	}
	if tx.charged == 0 { // a client that now pauses has stalled
		ch.assembling.Add(1)
	}
	tx.charged += cost
	tx.add(&ch.incoming, slices.Clone(body))
	return nil
}

// txRequest is any of the three methods, none of which has a field.
type txRequest methodID

func (txRequest) read(*reader) {}

func (m txRequest) run(ch *channel) error {
	switch id := methodID(m); {
	case id == txSelect && ch.isWide():
		return errTxWhenWide
	case id == txSelect && ch.confirms:
		return preconditionFailed.with("cannot switch from confirm to tx mode")
	case id == txSelect && ch.tx == nil:
		ch.tx = new(transaction)
	case ch.tx == nil:
		return preconditionFailed.with("channel is not transactional")
	case id == txRollback:
		ch.rollBack()
	case id == txCommit:
		if err := ch.commit(); err != nil {
			return err
		}
	}
	if !ch.closed {
		ch.send(ch.reply(methodID(m).ok()))
	}
	return nil
}

func (ch *channel) commit() error {
	tx := ch.tx
	if len(tx.messages)+len(tx.settled) == 0 {
		return nil
	}
	if len(tx.settled) > maxSettledAtOnce {
		return preconditionFailed.with("the transaction settles %d deliveries, past the limit of %d: commit more often", len(tx.settled), maxSettledAtOnce)
	}
	defer ch.request.Reset()
	results, err := ch.whileBlocked(func() *broker.Pending {
		var settlements broker.Settlements
		for _, s := range tx.settled {
			settlements.Add(ch.unacked.list[ch.unacked.search(s.tag)].receipt.Held, s.outcome)
		}
		return ch.session.Transact(budget.With(ch.ctx, ch.request), ch.guard, tx.messages, &settlements)
	}).Wait(ch.server.Alive)
	if err != nil || ch.closed {
		return err
	}
	for _, m := range tx.returns {
		ch.writing().Buf = m.appendIfUnrouted(ch.writing().Buf, ch, &results[m.place])
	}
	for _, s := range tx.settled {
		ch.forget(&ch.unacked.list[ch.unacked.search(s.tag)])
	}
	tx.settled = nil
	ch.tidy()
	ch.rollBack()
	return nil
}

// rollBack drops the messages, and leaves the deliveries unacknowledged.
func (ch *channel) rollBack() {
	tx := ch.tx
	if tx == nil {
		return
	}
	for _, s := range tx.settled {
		ch.unacked.list[ch.unacked.search(s.tag)].state = awaitsAck
	}
	if tx.charged > 0 {
		ch.assembling.Add(-1)
	}
	ch.letGo(tx.charged)
	*tx = transaction{}
}
