package machine

import (
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/rules/selector"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/storage/envelope"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// fanout works out which queues get which messages of some publishes. Queues that get the same
// ones share that work, so each one's own is by the run and not by the message. It is kept
// between publishes for its memory alone.
//
//	messages ─route─▶ audiences ─by order and QoS─▶ portions ─by timing─▶ stretches ─▶ runs
type fanout struct {
	routes    route.Batch[*queueState]
	walk      exchangeWalk
	messages  []routed
	portions  []portion
	stretches []stretch
	logs      int // that the messages go to
	// priorities has a bit for each that a message has.
	priorities uint
	// comparisons is the most that routing may make, and references how many may still be added.
	comparisons, references int

	// machine is the one that applies it. A trial has none, may read only the catalog, and has givesWay: see [Catalog.TryFanout].
	machine  *Machine
	givesWay func() bool
	// exchanges are the namespace's, or nil in format 1.
	exchanges *exchangeTable
	warmth    int64 // keeps the compiler from dropping the reads of warm
	topics    topicList
	stored    []queue.Stored
	runs      []queue.Run
}

// advance is [Machine.advance], unless this is a trial.
func (f *fanout) advance(steps int) {
	if f.machine != nil {
		f.machine.advance(steps)
	}
}

// routed is a message that is not skipped.
type routed struct {
	part   *part
	index  int32 // in that
	place  int32 // in its publish
	size   int32
	qos0   bool // as it was published
	result *api.PublishResult
	Timing
}

// ref is where the message is. Until its part is stamped, the offset counts from the partition's end.
func (r *routed) ref() queue.Ref {
	return queue.Ref{Source: r.part.Source, Offset: r.part.base + record.Offset(r.index)}
}

func (r *routed) read(into *record.Record) { r.part.Block.Record(int(r.index), into) }

// portion is queues that get the same runs.
type portion struct {
	queues []*queueState
	places []int32 // in messages
	manner
	// from and to bound its stretches.
	from, to int
	// load is what counts towards each queue's limits.
	load queue.Load
	rank queue.ID // see deliver
}

// manner is how a queue takes its messages.
type manner struct {
	keyed bool
	// fair reports that it finds each one's tenant, by tenancy.
	fair    bool
	tenancy setting.Tenancy
	// lossy reports that it drops messages once it is full.
	lossy bool
	// classic reports that it may not tell priorities apart.
	classic bool
	qos     qosRule
}

// singly reports whether each message is a run of its own.
func (m *manner) singly() bool { return m.keyed || m.fair }

// Timing is when a message may be offered, and before which others.
type Timing struct {
	Due, Expires record.Time
	Priority     uint8
}

// TimingOf returns that of a message which enters a queue now.
func TimingOf(r *record.Record, published, now record.Time, ahead time.Duration) Timing {
	t := Timing{Priority: r.Priority}
	if r.DeliverAt != 0 {
		t.Due = r.DeliverAt.Add(ahead)
	} else if r.DeliverAfter > 0 {
		t.Due = published.Add(r.DeliverAfter)
	}
	if r.TTL > 0 {
		t.Expires = max(now, t.Due).Add(r.TTL)
	}
	return t
}

// route finds the queues of each message of a publish. A nil results leaves the messages without.
func (f *fanout) route(s *namespaceState, op *publication, results []api.PublishResult, now record.Time) error {
	var r record.Record
	if len(f.messages) == 0 && cap(f.messages) < op.Count {
		f.messages = make([]routed, 0, op.Count)
	}
	for place := range op.slots {
		if place%route.WarmBatch == 0 && len(op.slots)-place >= route.WarmBatch/4 && f.routes.IsCold() {
			f.warmRoutes(op, op.slots[place:min(place+route.WarmBatch, len(op.slots))])
		}
		slot := &op.slots[place]
		if slot.skipped {
			continue
		}
		p, at := &op.parts[slot.part], int32(len(f.messages))
		p.Block.Record(int(slot.index), &r)
		slot.direct, slot.routed = r.Queue != "", at
		message := routed{part: p, index: slot.index, place: int32(place), size: int32(r.Size()), Timing: TimingOf(&r, now, now, op.Ahead), qos0: envelope.QoS(r.Envelope) == 0}
		if results != nil {
			message.result = &results[place]
		}
		f.messages, f.priorities = append(f.messages, message), f.priorities|1<<min(r.Priority, api.MaxPriority+1)
		compared := f.routes.Comparisons
		if err := f.routeOne(s, slot, &r); err != nil {
			return InBatch(err, place, op.Count)
		}
		f.advance(1 + (f.routes.Comparisons-compared)/cheapPerStep)
		if f.givesWay != nil && f.givesWay() {
			return ErrStale
		}
		if f.routes.Comparisons > f.comparisons {
			return errTooManyComparisons
		}
	}
	return nil
}

func (f *fanout) warmRoutes(op *publication, slots []slot) {
	topics := make([]string, 0, route.WarmBatch)
	for _, slot := range slots {
		if slot.skipped {
			continue
		}
		if topic := op.parts[slot.part].Block.Topic(int(slot.index)); len(topics) == 0 || topic != topics[len(topics)-1] {
			topics = append(topics, topic)
		}
	}
	f.routes.Warm(topics)
}

func (f *fanout) routeOne(s *namespaceState, slot *slot, r *record.Record) error {
	switch at := slot.routed; {
	case r.DeadIn != "" && envelope.IsAMQP(r.Envelope):
		slot.direct = slot.direct || route.IsExchangeTopic(r.Topic)
		f.routeDeadLetter(s, at, r)
	case slot.direct && envelope.IsAMQP(r.Envelope):
		s.routeByDefault(r, func(q *queueState) { f.routes.AddTo(at, q) })
	case slot.direct:
		q, err := s.addressee(r.Queue)
		if err != nil {
			return err
		}
		f.routes.AddTo(at, q)
	case f.exchanges != nil && route.IsExchangeTopic(r.Topic):
		slot.direct = true // no filter or subscription sees it
		f.routeByBindings(f.exchanges, at, r)
	default:
		f.routes.Add(at, r.Topic, func() selector.Message { return Selectable(r) })
		if f.exchanges != nil && f.exchanges.topics.bindings.Len() > 0 {
			f.routeByBindings(f.exchanges, at, r)
		}
	}
	return nil
}

// number gives the parts offsets that tell which of their messages will be neighbours.
func (f *fanout) number(publishes []*Published) {
	if len(publishes) == 1 && len(publishes[0].publication.parts) == 1 {
		f.logs = 1
		return
	}
	var ends, logs record.SourceMap[record.Offset]
	f.logs = 0
	for _, published := range publishes {
		for i := range published.publication.parts {
			p := &published.publication.parts[i]
			p.base, _ = ends.Get(p.Source)
			ends.Put(p.Source, p.base+record.Offset(p.Block.Len()))
			if _, known := logs.Get(record.Source{Log: p.Source.Log}); !known {
				logs.Put(record.Source{Log: p.Source.Log}, 0)
				f.logs++
			}
		}
	}
}

// plan works out all that [fanout.deliver] will do, within the limits.
func (f *fanout) plan(s *namespaceState, publishes []*Published, now record.Time, mannerOf func(*queueState, *topicList) manner) error {
	f.comparisons, f.references, f.exchanges = MaxComparisons, MaxReferences, s.exchanges()
	if err := f.divide(s, publishes, now, mannerOf); err != nil {
		return err
	}
	f.number(publishes)
	for i := range f.portions {
		if f.givesWay != nil && f.givesWay() {
			return ErrStale
		}
		if err := f.cut(&f.portions[i]); err != nil {
			return err
		}
	}
	return nil
}

func (s *namespaceState) addressee(name string) (*queueState, error) {
	q, err := s.queue(name)
	if err == nil && q.Config.Kind == api.KindEndpoint {
		return nil, api.ErrInvalid.Withf("%q is an endpoint, which cannot be published to by name: publish to a topic that its filter matches", name)
	}
	return q, err
}

// divide makes a portion of the queues that get the same messages in the same manner.
func (f *fanout) divide(s *namespaceState, publishes []*Published, now record.Time, mannerOf func(*queueState, *topicList) manner) error {
	f.routes.Reset(&s.routes)
	f.routes.Limit = f.comparisons
	if f.machine != nil && f.machine.long != nil {
		f.routes.Advance = f.machine.advance
	}
	for _, p := range publishes {
		if err := f.route(s, &p.publication, p.Results, now); err != nil {
			return err
		}
	}
	audiences, ok := f.routes.Audiences(f.references)
	if !ok {
		return errTooManyReferences
	}
	if f.machine != nil && len(audiences) <= StepCost {
		f.warm(audiences)
	}
	for i := range audiences {
		a := &audiences[i]
		topics, first := &f.topics, len(f.portions)
		*topics = topicList{messages: f.messages, places: a.Places}
		var others map[manner]int
		for n, q := range a.Subscribers {
			compared := topics.comparisons
			how := mannerOf(q, topics)
			f.advance(1 + (topics.comparisons-compared)/cheapPerStep)
			switch at, known := others[how]; {
			case n == 0: // most audiences have one manner, and then their list is the portion's
				f.portions = append(f.portions, portion{queues: a.Subscribers[:1], places: a.Places, manner: how})
			case how == f.portions[first].manner:
				f.portions[first].queues = append(f.portions[first].queues, q)
			case known:
				f.portions[at].queues = append(f.portions[at].queues, q)
			default:
				if others == nil {
					others = map[manner]int{}
				}
				others[how] = len(f.portions)
				f.portions = append(f.portions, portion{queues: []*queueState{q}, places: a.Places, manner: how})
			}
			if f.routes.Comparisons+topics.comparisons > f.comparisons {
				return errTooManyComparisons
			}
		}
		f.routes.Comparisons += topics.comparisons
	}
	return nil
}

// warm reads a little of each audience's first queue. Where each message has a queue of its own, most
// of the time goes to cache misses, and in a loop as short as this they overlap (the row "devices" of bench).
func (f *fanout) warm(audiences []route.Audience[*queueState]) {
	for i := range audiences {
		q := audiences[i].Subscribers[0]
		f.warmth += int64(len(q.name)+len(q.creator)) + int64(q.since)
	}
	for i := range audiences {
		f.warmth += audiences[i].Subscribers[0].Warm()
	}
	for i := range audiences {
		f.warmth += audiences[i].Subscribers[0].WarmLists()
	}
}

// maxKeptMessages keeps one huge publish from holding its memory for good.
const maxKeptMessages = 1 << 14

func (f *fanout) reset() {
	if max(cap(f.messages), cap(f.stretches), cap(f.portions), cap(f.runs)) > maxKeptMessages {
		*f = fanout{}
	}
	f.routes.Reset(nil)
	f.machine, f.givesWay = nil, nil
	f.priorities, f.topics, f.exchanges, f.walk = 0, topicList{}, nil, exchangeWalk{}
	clear(f.messages)
	clear(f.portions)
	clear(f.stretches)
	f.messages, f.portions, f.stretches = f.messages[:0], f.portions[:0], f.stretches[:0]
}
