package amqp

import (
	"slices"
	"sync"
)

// maxPull is the most messages that a consumer takes at once.
const maxPull = 1024

// credit is how many deliveries a channel's consumers may have unacknowledged.
type credit struct {
	// prefetch is for each consumer that starts from now on, and shared for all together. Zero is no limit.
	prefetch, shared int
	// out counts their deliveries, and reserved what pulls that do not wait may add.
	out, reserved int
	// line is the consumers that wait for some of shared, in turn.
	line []*consumer
	// changed is broadcast when any of that has, or a consumer has stopped.
	changed sync.Cond
}

type qosRequest struct {
	size   uint32
	count  uint16
	global bool
}

func (m *qosRequest) read(r *reader) {
	m.size, m.count = r.Long(), r.Short()
	r.bits(&m.global)
}

func (m *qosRequest) run(ch *channel) error {
	switch {
	case m.size != 0:
		return notImplemented.with("prefetch_size!=0 (%d)", m.size)
	case m.global:
		ch.shared = int(m.count)
		ch.changed.Broadcast()
	default:
		ch.prefetch = int(m.count)
	}
	ch.send(ch.reply(basicQoS.ok()))
	return nil
}

// ownCredit returns how many more deliveries a consumer may have, but for the shared limit.
// One that does not acknowledge takes none of that, but waits while others have used it up.
func (k *consumer) ownCredit() int {
	if ch := k.channel; k.noAck && ch.shared > 0 && ch.credit.out >= ch.shared {
		return 0
	}
	if k.noAck {
		return maxPull
	}
	u := &k.channel.unacked
	n := min(maxPull, maxUnacked-len(u.list)+u.settled)
	if k.prefetch > 0 {
		n = min(n, k.prefetch-k.out)
	}
	return n
}

func (k *consumer) shares() bool { return k.channel.shared > 0 && !k.noAck }

// credit returns how many it may be sent now.
func (k *consumer) credit() int {
	if ch := k.channel; k.shares() {
		return min(k.ownCredit(), ch.shared-ch.credit.out-ch.reserved)
	}
	return k.ownCredit()
}

// awaitCredit returns how many messages to pull, or zero once the consumer is to end.
// Those who share a limit get it in turn.
func (k *consumer) awaitCredit() int {
	ch := k.channel
	defer k.leaveLine()
	for k.ctx.Err() == nil {
		if k.shares() && k.ownCredit() > 0 && !slices.Contains(ch.line, k) {
			ch.line = append(ch.line, k)
		}
		if n := k.credit(); n > 0 && (!k.shares() || ch.line[0] == k) {
			return n
		}
		ch.changed.Wait()
	}
	return 0
}

func (k *consumer) leaveLine() {
	if ch := k.channel; len(ch.line) > 0 {
		ch.line = slices.DeleteFunc(ch.line, func(other *consumer) bool { return other == k })
		ch.changed.Broadcast()
	}
}
