package machine

import (
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/storage/envelope"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// What a session or a shared subscription will send at QoS 0 is expendable in its
// queue: it has a bound of its own, and neither refuses nor pushes out the rest.
// Apply depends on these bounds, so only a new format can change them.
var (
	offlineQoS0 = queue.Load{Messages: 1000, Bytes: 64 << 20}
	// onlineQoS0 has room for the bursts that a connected client works off.
	onlineQoS0 = queue.Load{Messages: 100_000, Bytes: 1 << 30}
)

func (q *queueState) qos0Bound() queue.Load {
	if q.share.connected || (q.session != nil && q.session.connection != 0) {
		return onlineQoS0
	}
	return offlineQoS0
}

// isQoS0 reports whether a queue takes a message as one of QoS 0.
func (q *queueState) isQoS0(active format.Version, r *record.Record) bool {
	switch {
	case active == format.V1 || !q.isMQTT():
		return false
	case envelope.QoS(r.Envelope) == 0:
		return true
	case q.session == nil:
		return q.share.qos0
	}
	return r.Queue == "" && q.subscribesAtQoS0(r.Topic)
}

// subscribesAtQoS0 reports whether all of a session's subscriptions that match a
// topic have QoS 0. One of its queue's filters must match the topic.
func (q *queueState) subscribesAtQoS0(topic string) bool {
	subscriptions, lowest := q.session.subscriptions, 0
	for i := range subscriptions {
		if s := &subscriptions[i]; s.QoS == 0 && s.isFilter() {
			lowest++
		}
	}
	if lowest == 0 || lowest == len(q.Filters) {
		return lowest > 0
	}
	matched := false
	for i := range subscriptions {
		if s := &subscriptions[i]; s.isFilter() && route.MatchesMQTT(s.Filter, topic) {
			if s.QoS > 0 {
				return false
			}
			matched = true
		}
	}
	return matched
}
