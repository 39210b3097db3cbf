package machine

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/amqpform"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/storage/envelope"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// exchangeWalk takes a message to each exchange that it reaches, once: from the one that it was
// published to, along the bindings between exchanges, and to the alternate of one that has no match.
type exchangeWalk struct {
	// topic is that of the message before, which had this first exchange and path.
	topic string
	first *exchangeState

	paths   []string // of its routing key, and then of its CC and BCC
	reached []hop
	seen    map[*exchangeState]struct{}
	next    []*exchangeState
	// steps counts the work that routing by bindings to queues does not.
	steps int
}

// hop is an exchange that a message has reached, from the one at that place in the list.
type hop struct {
	*exchangeState
	from      int
	alternate bool
}

// start finds the first exchange and the paths. Any topic that is not reserved is a routing key of [api.TopicExchange].
func (w *exchangeWalk) start(all *exchangeTable, r *record.Record) {
	if r.Topic != w.topic {
		name, path, named := route.CutExchange(r.Topic)
		w.topic, w.first = r.Topic, nil
		if named {
			w.first, _ = all.byName.Get(name)
		} else if all.topics.bindings.Len() > 0 && !strings.HasPrefix(r.Topic, "$") {
			w.first, path = all.topics, "/"+r.Topic
		}
		w.paths = append(w.paths[:0], path)
	}
	w.paths = w.paths[:1]
	for key := range CopiesOf(r.Envelope).Copies {
		w.paths = append(w.paths, route.KeyPath(key))
	}
}

// CopiesOf returns a message's AMQP headers if it has a CC or a BCC, and else none.
func CopiesOf(e api.Envelope) amqpform.Table {
	if !envelope.HasCopies(e) {
		return ""
	}
	encoded, _ := envelope.AMQP(e)
	properties, _ := amqpform.ParseProperties(encoded)
	return properties.Headers
}

// run calls offer for each exchange and path, to try the bindings to queues and report whether one has matched.
// It gives up once it has taken so many steps.
func (w *exchangeWalk) run(all *exchangeTable, r *record.Record, most int, offer func(x *exchangeState, path string, h api.Headers) bool) {
	w.start(all, r)
	w.reached, w.seen = w.reached[:0], nil
	if w.first != nil {
		w.reached = append(w.reached, hop{exchangeState: w.first})
	}
	var headers api.Headers
	for i := 0; i < len(w.reached) && w.steps <= most; i++ {
		x, paths, matched := w.reached[i].exchangeState, w.paths, false
		if x.Type == api.ExchangeHeaders && headers == nil {
			headers = literalHeaders(r)
		}
		if x.Type == api.ExchangeHeaders || x.Type == api.ExchangeFanout {
			paths = paths[:1]
		}
		for _, path := range paths {
			w.steps += 1 + x.toExchanges.Len()
			if w.steps > most {
				return
			}
			toQueue, toExchange := offer(x, path, headers), w.follow(i, path, headers)
			matched = matched || toQueue || toExchange
		}
		if !matched && x.Alternate != "" {
			alternate, _ := all.byName.Get(x.Alternate)
			w.reach(hop{alternate, i, true})
		}
	}
}

// follow takes the bindings to other exchanges from one that has been reached, and reports whether any has matched.
func (w *exchangeWalk) follow(from int, path string, h api.Headers) bool {
	w.next = w.reached[from].toExchanges.Admitted(path, h, w.next[:0])
	slices.SortFunc(w.next, func(a, b *exchangeState) int { return strings.Compare(a.name, b.name) })
	for _, x := range w.next {
		w.reach(hop{x, from, false})
	}
	return len(w.next) > 0
}

func (w *exchangeWalk) reach(h hop) {
	if w.seen == nil {
		w.seen = map[*exchangeState]struct{}{w.first: {}, nil: {}}
	}
	if _, again := w.seen[h.exchangeState]; !again {
		w.seen[h.exchangeState], w.reached = struct{}{}, append(w.reached, h)
	}
}

// literalHeaders returns a message's headers with their values as JSON. One from another door has
// only text, which also equals the number or the flag that it spells.
func literalHeaders(r *record.Record) api.Headers {
	headers := api.Headers{}
	if encoded, ok := envelope.AMQP(r.Envelope); ok {
		properties, _ := amqpform.ParseProperties(encoded)
		for name, v := range properties.Headers.All {
			headers = append(headers, api.Header{Key: name, Value: v.Literal()})
		}
		return headers
	}
	for _, h := range r.Headers {
		headers = append(headers, api.Header{Key: h.Key, Value: amqpform.Text(h.Value).Literal()})
		if !strings.HasPrefix(h.Value, `"`) && json.Valid([]byte(h.Value)) {
			headers = append(headers, h)
		}
	}
	return headers
}

// routeByBindings adds a message to the queues that exchanges give it to.
func (f *fanout) routeByBindings(all *exchangeTable, at int32, r *record.Record) {
	w := &f.walk
	w.steps = 0
	w.run(all, r, f.comparisons-f.routes.Comparisons, func(x *exchangeState, path string, h api.Headers) bool {
		return f.routes.Comparisons <= f.comparisons && f.routes.AddBy(&x.toQueues, at, path, h)
	})
	f.routes.Comparisons += w.steps
}

// routeByDefault is AMQP's default exchange: each routing key names a queue, which need not exist.
func (s *namespaceState) routeByDefault(r *record.Record, take func(*queueState)) {
	add := func(name string) {
		if q, ok := s.queues.Get(name); ok && q.Config.Kind != api.KindEndpoint {
			take(q)
		}
	}
	add(r.Queue)
	for name := range CopiesOf(r.Envelope).Copies {
		add(name)
	}
}

// routeDeadLetter keeps one off the queues that it has died in, which ends a cycle.
func (f *fanout) routeDeadLetter(s *namespaceState, at int32, r *record.Record) {
	diedIn := strings.Split(r.DeadIn, "\n")
	take := func(q *queueState) {
		f.routes.Comparisons++
		if !slices.Contains(diedIn, q.name) {
			f.routes.AddTo(at, q)
		}
	}
	if r.Queue != "" {
		s.routeByDefault(r, take)
		return
	}
	f.walk.steps = 0
	s.eachQueueOf(r, &f.walk, f.comparisons-f.routes.Comparisons, take)
	f.routes.Comparisons += f.walk.steps
}

// eachQueueOf routes one message that names no queue, by filters and by bindings. A queue may come more than once.
// It adds its work to the walk's steps, and gives up past so many.
func (s *namespaceState) eachQueueOf(r *record.Record, w *exchangeWalk, steps int, take func(*queueState)) {
	if !route.IsExchangeTopic(r.Topic) {
		matching, m := s.routes.Match(r.Topic, nil), Selectable(r)
		w.steps += len(matching)
		for _, q := range matching {
			if w.steps+m.Work <= steps && q.selector.Admits(&m) {
				take(q)
			}
		}
		w.steps += m.Work
	}
	w.run(s.exchanges(), r, steps, func(x *exchangeState, path string, h api.Headers) bool {
		queues := x.toQueues.Admitted(path, h, nil)
		for _, q := range queues {
			take(q)
		}
		return len(queues) > 0
	})
}

// reach is at least the number of queues that bindings give one message without a CC.
func (t *exchangeTable) reach() int {
	if t.links > 0 {
		return t.bindings
	}
	return min(t.widest, t.bindings)
}

// BindsTopic reports whether a binding of [api.TopicExchange] may match a message.
func (n Namespace) BindsTopic(m *api.Message) bool {
	x := n.state.exchanges().topics
	if x.bindings.Len() == 0 {
		return false
	}
	path := "/" + m.Topic
	return envelope.HasCopies(m.Envelope) || len(x.toQueues.Match(path, nil)) > 0 || len(x.toExchanges.Match(path, nil)) > 0
}

// Routing is what exchanges do with one message, as things stand.
type Routing struct {
	// Exchange is the one that it is published to, if there is one.
	Exchange string
	key      string
	// ways tells by which exchanges it reaches each queue, and reached those that it gets to.
	ways    map[*queueState]string
	reached map[*exchangeState]bool
}

// Route takes a message through the exchanges.
func (n Namespace) Route(r *record.Record) Routing {
	routing := Routing{ways: map[*queueState]string{}, reached: map[*exchangeState]bool{}}
	var w exchangeWalk
	w.run(n.state.exchanges(), r, MaxComparisons, func(x *exchangeState, path string, h api.Headers) bool {
		queues := x.toQueues.Admitted(path, h, nil)
		for _, q := range queues {
			if routing.ways[q] == "" {
				routing.ways[q] = w.way(x) + " has a binding that matches" + describeBinding(q, x, path, h)
			}
		}
		routing.reached[x] = true
		return len(queues) > 0
	})
	if w.first != nil {
		routing.Exchange, routing.key = w.first.name, route.PathKey(w.paths[0])
	}
	return routing
}

// way names an exchange, and those by which the message came there.
func (w *exchangeWalk) way(x *exchangeState) string {
	way := fmt.Sprintf("exchange %q", x.name)
	at := slices.IndexFunc(w.reached, func(h hop) bool { return h.exchangeState == x })
	for hops := 0; at > 0 && hops < 8; hops++ {
		h, how := w.reached[at], "bound to"
		if h.alternate {
			how = "the alternate of"
		}
		way, at = fmt.Sprintf("%s, %s %q", way, how, w.reached[h.from].name), h.from
	}
	if x != w.first {
		way += ","
	}
	return way
}

// describeBinding gives the key or the arguments of the first from an exchange to a queue that matches.
func describeBinding(q *queueState, x *exchangeState, path string, h api.Headers) string {
	var first *bindingState
	for b := range q.bindings {
		if b.source != x || (first != nil && first.identity() < b.identity()) {
			continue
		}
		if selector := x.selectors[b.selectorKey]; selector.MatchesTopic(path) && selector.AdmitsHeaders(h) {
			first = b
		}
	}
	switch {
	case first == nil || x.Type == api.ExchangeFanout:
		return ""
	case x.Type == api.ExchangeHeaders:
		return " the headers"
	}
	return fmt.Sprintf(", %q", first.Key)
}

// Explain tells whether the message reaches a queue by a binding, and why. The reason is
// empty if the queue has no binding to speak of.
func (r Routing) Explain(q Queue) (matches bool, reason string) {
	if way := r.ways[q.state]; way != "" {
		return true, way
	}
	var tried, others []string
	for b := range q.state.bindings {
		switch {
		case !r.reached[b.source]:
			others = append(others, fmt.Sprintf("%q", b.Source))
		case b.source.Type == api.ExchangeHeaders:
			tried = append(tried, fmt.Sprintf("%.200v of %q", b.Arguments, b.Source))
		default:
			tried = append(tried, fmt.Sprintf("%q of %q", b.Key, b.Source))
		}
	}
	few := func(list []string) string {
		list = slices.Compact(slices.Sorted(slices.Values(list)))
		if len(list) > 5 {
			list = append(list[:5], "and more")
		}
		return strings.Join(list, ", ")
	}
	switch {
	case len(tried) > 0:
		return false, fmt.Sprintf("no binding matches routing key %q and the headers (it has %s)", r.key, few(tried))
	case len(others) > 0:
		return false, "the message reaches none of the exchanges that it is bound to: " + few(others)
	}
	return false, ""
}
