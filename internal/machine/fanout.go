package machine

import (
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/size"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/envelope"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// fanout works out which queues get which messages of a publish. It groups
// neighbours that are alike, so that each queue's work is by the group and not
// by the message. It is kept between publishes for its memory alone.
type fanout struct {
	groups []group
	// targets holds the groups' lists of queues, end to end.
	targets []target
	// demanding are the queues whose demand is not zero.
	demanding []*queueState

	// matches are the queues whose filters match the topic that was routed last.
	topic       string
	matches     []*queueState
	conditional bool
	qos0        bool // of the message that was routed last
}

// target is a queue that gets a group.
type target struct {
	*queueState
	// qos0 reports that it takes the group whether or not it is full.
	qos0 bool
}

// group is consecutive messages of one part that go to the same queues.
type group struct {
	place, count int
	part, index  int32
	bytes, size  int // of all of them, and of the first
	Timing
	from, to int // its queues, in targets
}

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

// demand is what the publish that is being planned would add to a queue.
type demand struct{ count, bytes int64 }

// plan routes each message, and refuses the publish if a queue does.
func (f *fanout) plan(m *Machine, s *namespaceState, op *publication, slots []slot) error {
	var r record.Record
	for place := range slots {
		slot := &slots[place]
		if slot.duplicate {
			continue
		}
		op.parts[slot.part].Block.Record(int(slot.index), &r)
		slot.direct = r.Queue != ""
		from, to, err := f.route(m, s, &r)
		if err != nil {
			return InBatch(err, place, op.Count)
		}
		if from < to {
			f.add(group{place, 1, slot.part, slot.index, r.Size(), r.Size(), TimingOf(&r, m.now, m.now, op.Ahead), from, to})
			op.parts[slot.part].wanted = true
		}
	}
	for i := range f.groups {
		g := &f.groups[i]
		for _, q := range f.targets[g.from:g.to] {
			if q.qos0 {
				continue
			}
			if q.scratch.demand.count == 0 {
				f.demanding = append(f.demanding, q.queueState)
			}
			q.scratch.demand.count += int64(g.count)
			q.scratch.demand.bytes += int64(g.bytes)
		}
	}
	for _, q := range f.demanding {
		if q.Config.Overflow == api.OverflowReject && !q.Fits(q.scratch.demand.count, q.scratch.demand.bytes) {
			return queueFull(q, q.scratch.demand.count)
		}
	}
	return nil
}

// route finds a message's queues, and returns where they are in targets.
func (f *fanout) route(m *Machine, s *namespaceState, r *record.Record) (from, to int, err error) {
	var last group
	if len(f.groups) > 0 {
		last = f.groups[len(f.groups)-1]
	}
	from = len(f.targets)
	wasQoS0 := f.qos0
	f.qos0 = envelope.QoS(r.Envelope) == 0
	switch {
	case r.Queue != "":
		q, err := s.queue(r.Queue)
		if err != nil {
			return 0, 0, err
		}
		if q.Config.Kind == api.KindEndpoint {
			return 0, 0, api.ErrInvalid.Withf("%q is an endpoint, which cannot be published to by name: publish to a topic that its filter matches", r.Queue)
		}
		f.targets, f.topic = append(f.targets, target{q, q.isQoS0(m.format, r)}), ""
	case r.Topic == f.topic && !f.conditional && f.qos0 == wasQoS0:
		if len(f.matches) == 0 {
			return 0, 0, nil
		}
		return last.from, last.to, nil
	default:
		if r.Topic != f.topic {
			f.topic, f.matches = r.Topic, s.routes.Match(r.Topic, f.matches[:0])
			f.conditional = slices.ContainsFunc(f.matches, func(q *queueState) bool { return q.selector.Conditional() })
		}
		for _, q := range f.matches {
			if !f.conditional || q.selector.Admits(r.Headers, r.From) {
				f.targets = append(f.targets, target{q, q.isQoS0(m.format, r)})
			}
		}
	}
	if slices.Equal(f.targets[from:], f.targets[last.from:last.to]) {
		f.targets = f.targets[:from]
		return last.from, last.to, nil
	}
	return from, len(f.targets), nil
}

// add appends a group of one, as part of the last group if they are alike.
func (f *fanout) add(g group) {
	if len(f.groups) > 0 {
		last := &f.groups[len(f.groups)-1]
		if last.from == g.from && last.part == g.part && last.place+last.count == g.place &&
			last.index+int32(last.count) == g.index && last.Timing == g.Timing &&
			queue.Similar(last.size, g.size) && last.bytes+g.bytes <= queue.MaxRunBytes {
			last.count++
			last.bytes += g.bytes
			return
		}
	}
	f.groups = append(f.groups, g)
}

func (f *fanout) checkRequired(op *publication, slots []slot, required []int) error {
	groups := f.groups
	for _, place := range required {
		if slot := slots[place]; slot.duplicate || op.parts[slot.part].topic != nil {
			continue
		}
		for len(groups) > 0 && groups[0].place+groups[0].count <= place {
			groups = groups[1:]
		}
		if len(groups) == 0 || groups[0].place > place {
			return InBatch(api.ErrNotStored.Withf("no queue or created topic wants the message, and require_stored is set: create one first"), place, op.Count)
		}
		targets := f.targets[groups[0].from:groups[0].to]
		if !slices.ContainsFunc(targets, func(q target) bool { return q.qos0 || q.Keeps(q.scratch.demand.count, q.scratch.demand.bytes) }) {
			return InBatch(api.ErrNotStored.Withf("queue %q is full and would drop the message, and require_stored is set: consume or purge it, or raise its limits", targets[0].name), place, op.Count)
		}
	}
	return nil
}

func queueFull(q *queueState, arriving int64) error {
	if limit := q.Config.MaxMessages; limit > 0 && q.Load().Messages+arriving > limit {
		return api.ErrQueueFull.Withf("queue %q is full (%d messages): consume or purge it, or raise max_messages", q.name, limit)
	}
	return api.ErrQueueFull.Withf("queue %q is full (%s): consume or purge it, or raise max_bytes", q.name, size.Text(q.Config.MaxBytes))
}

// deliver adds the planned groups to their queues, once the parts are stamped.
func (f *fanout) deliver(m *Machine, op *publication, results []api.PublishResult) {
	for i := range f.groups {
		g := &f.groups[i]
		p, results := &op.parts[g.part], results[g.place:][:g.count]
		run := queue.Run{
			Source: p.Source, Offset: p.Block.Base + record.Offset(g.index),
			Count: int32(g.count), Bytes: uint32(g.bytes), Expires: g.Expires, Priority: g.Priority,
		}
		tookAll := 0
		for _, q := range f.targets[g.from:g.to] {
			run.Expendable = q.qos0
			if q.Config.Order == api.OrderKey {
				addByKey(m.now, q.queueState, g, p.Block, run, results)
			} else if took := q.Add(m.now, run, g.Due); took == g.count {
				tookAll++
			} else {
				for i := range took {
					results[i].Queues++
				}
			}
			if q.qos0 {
				q.Shed(q.qos0Bound())
				m.touch(q.queueState)
			}
		}
		for i := range results {
			results[i].Queues += tookAll
		}
		m.queueStore.Trim()
	}
	for _, q := range f.demanding {
		m.touch(q)
	}
}

// addByKey adds a group's messages one at a time, each with its key.
func addByKey(now record.Time, q *queueState, g *group, block *record.Block, run queue.Run, results []api.PublishResult) {
	var r record.Record
	for i := range g.count {
		block.Record(int(g.index)+i, &r)
		run.Offset, run.Count, run.Bytes, run.Key = r.Offset, 1, uint32(r.Size()), queue.HashKey(r.Key)
		results[i].Queues += q.Add(now, run, g.Due)
	}
}

// maxKeptGroups keeps one huge publish from holding its memory for good.
const maxKeptGroups = 1 << 16

func (f *fanout) reset() {
	for _, q := range f.demanding {
		q.scratch.demand = demand{}
	}
	if max(cap(f.groups), cap(f.targets)) > maxKeptGroups {
		f.groups, f.targets = nil, nil
	}
	clear(f.targets)
	clear(f.demanding)
	clear(f.matches)
	*f = fanout{groups: f.groups[:0], targets: f.targets[:0], demanding: f.demanding[:0], matches: f.matches[:0]}
}
