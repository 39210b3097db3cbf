package machine

import (
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/rules/route"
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

// qosRule tells which of a portion's messages its queues take as ones of QoS 0.
type qosRule struct {
	// published is set for those that were published at QoS 0, and all for the others too.
	published, all bool
	// messages, unless nil, has a byte for each of the portion's, which is 1 for those too.
	messages *string
}

// isQoS0 judges a portion's message i.
func (rule *qosRule) isQoS0(r *routed, i int) bool {
	return rule.all || (rule.published && r.qos0) || (rule.messages != nil && (*rule.messages)[i] == 1)
}

// topicList is the distinct topics of an audience's messages, once a session has asked for them.
type topicList struct {
	messages []routed
	places   []int32

	topics    []string // "" for the messages that name their queue
	numbers   []int32  // in topics, for each place
	hasDirect bool
	// rules has one for each answer that a session has given to topics.
	rules       map[string]qosRule
	comparisons int
}

func (l *topicList) list() {
	numbers := map[string]int32{}
	var r record.Record
	for _, at := range l.places {
		l.messages[at].read(&r)
		if r.Queue != "" {
			r.Topic, l.hasDirect = "", true
		}
		n, known := numbers[r.Topic]
		if !known {
			n = int32(len(l.topics))
			numbers[r.Topic], l.topics = n, append(l.topics, r.Topic)
		}
		l.numbers = append(l.numbers, n)
	}
	l.rules = map[string]qosRule{}
}

// mannerOf returns how a queue takes the messages of its audience.
func mannerOf(q *queueState, l *topicList) manner {
	how := orderOf(q, l)
	switch {
	case !q.isMQTT():
	case q.session == nil:
		how.qos = qosRule{published: true, all: q.share.qos0}
	default:
		how.qos = q.sessionRule(l)
	}
	return how
}

// orderOf is [mannerOf] as far as the catalog tells, and all of it in format 1.
func orderOf(q *queueState, _ *topicList) manner {
	how := manner{keyed: q.Config.Order == api.OrderKey, lossy: q.Config.Overflow != api.OverflowReject, classic: q.Config.Kind == api.KindClassic}
	if q.Config.FairBy != "" {
		how.fair, how.tenancy = true, TenancyOf(q.Config.FairBy)
	}
	return how
}

func (q *queueState) sessionRule(l *topicList) qosRule {
	lowest := 0
	for i := range q.session.subscriptions {
		if s := &q.session.subscriptions[i]; s.QoS == 0 && s.isFilter() {
			lowest++
		}
	}
	if lowest == 0 {
		return qosRule{published: true}
	}
	if len(l.places) == 1 { // which needs no list
		var r record.Record
		l.messages[l.places[0]].read(&r)
		return qosRule{published: true, all: r.Queue == "" && (lowest == len(q.Filters) || q.subscribesAtQoS0(r.Topic))}
	}
	if l.rules == nil {
		l.list()
	}
	if lowest == len(q.Filters) && !l.hasDirect {
		return qosRule{published: true, all: true}
	}
	l.comparisons += len(l.topics) * len(q.session.subscriptions)
	answers := make([]byte, len(l.topics))
	for i, topic := range l.topics {
		if topic != "" && (lowest == len(q.Filters) || q.subscribesAtQoS0(topic)) {
			answers[i] = 1
		}
	}
	return l.ruleFor(answers)
}

func (l *topicList) ruleFor(answers []byte) qosRule {
	rule, known := l.rules[string(answers)]
	if known {
		return rule
	}
	rule = qosRule{published: true, all: !slices.Contains(answers, 0)}
	if !rule.all && slices.Contains(answers, 1) {
		each := make([]byte, len(l.numbers))
		for i, n := range l.numbers {
			each[i] = answers[n]
		}
		rule.messages = new(string(each))
		l.comparisons += len(each)
	}
	l.rules[string(answers)] = rule
	return rule
}

// subscribesAtQoS0 reports whether all of a session's subscriptions that match a
// topic have QoS 0. One of its queue's filters must match the topic.
func (q *queueState) subscribesAtQoS0(topic string) bool {
	matched := false
	for i := range q.session.subscriptions {
		if s := &q.session.subscriptions[i]; s.isFilter() && route.MatchesMQTT(s.Filter, topic) {
			if s.QoS > 0 {
				return false
			}
			matched = true
		}
	}
	return matched
}
