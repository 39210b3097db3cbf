package broker

import (
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/envelope"
	"github.com/fanlog/fanlog/internal/queue"
	"github.com/fanlog/fanlog/internal/record"
)

// fanout works out which queues get which messages of a publish. It groups
// neighbours that are alike, so that each queue's work is by the group and not
// by the message. It is kept between publishes for its memory alone.
type fanout struct {
	groups []group
	// targets holds the groups' lists of queues, end to end.
	targets []target
	// demanding are the queues whose demand is not zero.
	demanding []*mailbox

	// matches are the queues whose filters match the topic that was routed last.
	topic       string
	matches     []*mailbox
	conditional bool
	qos0        bool // of the message that was routed last
}

// target is a queue that gets a group.
type target struct {
	*mailbox
	// qos0 reports that it takes the group whether or not it is full.
	qos0 bool
}

// group is consecutive messages of one part that go to the same queues.
type group struct {
	place, count int
	part, index  int32
	bytes, size  int // of all of them, and of the first
	timing
	from, to int // its queues, in targets
}

// timing is when a message may be offered, and before which others.
type timing struct {
	due, expires record.Time
	priority     uint8
}

func timingOf(r *record.Record, published, now record.Time, ahead time.Duration) timing {
	t := timing{priority: r.Priority}
	if r.DeliverAt != 0 {
		t.due = r.DeliverAt.Add(ahead)
	} else if r.DeliverAfter > 0 {
		t.due = published.Add(r.DeliverAfter)
	}
	if r.TTL > 0 {
		t.expires = max(now, t.due).Add(r.TTL)
	}
	return t
}

// demand is what the publish that is being planned would add to a queue.
type demand struct{ count, bytes int64 }

// plan routes each message, and refuses the publish if a queue does.
func (f *fanout) plan(m *machine, s *space, op *publishOp, slots []slot) error {
	var r record.Record
	for place := range slots {
		slot := &slots[place]
		if slot.duplicate {
			continue
		}
		op.parts[slot.part].block.Record(int(slot.index), &r)
		slot.direct = r.Queue != ""
		from, to, err := f.route(m, s, &r)
		if err != nil {
			return inBatch(err, place, op.count)
		}
		if from < to {
			f.add(group{place, 1, slot.part, slot.index, r.Size(), r.Size(), timingOf(&r, m.now, m.now, op.ahead), from, to})
			op.parts[slot.part].wanted = true
		}
	}
	for i := range f.groups {
		g := &f.groups[i]
		for _, box := range f.targets[g.from:g.to] {
			if box.qos0 {
				continue
			}
			if box.demand.count == 0 {
				f.demanding = append(f.demanding, box.mailbox)
			}
			box.demand.count += int64(g.count)
			box.demand.bytes += int64(g.bytes)
		}
	}
	for _, box := range f.demanding {
		if box.Config.Overflow == api.OverflowReject && !box.Fits(box.demand.count, box.demand.bytes) {
			return queueFull(box, box.demand.count)
		}
	}
	return nil
}

// route finds a message's queues, and returns where they are in targets.
func (f *fanout) route(m *machine, s *space, r *record.Record) (from, to int, err error) {
	var last group
	if len(f.groups) > 0 {
		last = f.groups[len(f.groups)-1]
	}
	from = len(f.targets)
	wasQoS0 := f.qos0
	f.qos0 = envelope.QoS(r.Envelope) == 0
	switch {
	case r.Queue != "":
		box, err := s.mailbox(r.Queue)
		if err != nil {
			return 0, 0, err
		}
		if box.Config.Kind == api.KindEndpoint {
			return 0, 0, api.ErrInvalid.Withf("%q is an endpoint, which cannot be published to by name: publish to a topic that its filter matches", r.Queue)
		}
		f.targets, f.topic = append(f.targets, target{box, m.isQoS0(box, r)}), ""
	case r.Topic == f.topic && !f.conditional && f.qos0 == wasQoS0:
		if len(f.matches) == 0 {
			return 0, 0, nil
		}
		return last.from, last.to, nil
	default:
		if r.Topic != f.topic {
			f.topic, f.matches = r.Topic, s.routes.Match(r.Topic, f.matches[:0])
			f.conditional = slices.ContainsFunc(f.matches, func(box *mailbox) bool { return box.selector.Conditional() })
		}
		for _, box := range f.matches {
			if !f.conditional || box.selector.Admits(r.Headers, r.From) {
				f.targets = append(f.targets, target{box, m.isQoS0(box, r)})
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
			last.index+int32(last.count) == g.index && last.timing == g.timing &&
			queue.Similar(last.size, g.size) && last.bytes+g.bytes <= queue.MaxRunBytes {
			last.count++
			last.bytes += g.bytes
			return
		}
	}
	f.groups = append(f.groups, g)
}

func (f *fanout) checkRequired(op *publishOp, slots []slot, required []int) error {
	groups := f.groups
	for _, place := range required {
		if slot := slots[place]; slot.duplicate || op.parts[slot.part].topic != nil {
			continue
		}
		for len(groups) > 0 && groups[0].place+groups[0].count <= place {
			groups = groups[1:]
		}
		if len(groups) == 0 || groups[0].place > place {
			return inBatch(api.ErrNotStored.Withf("no queue or created topic wants the message, and require_stored is set: create one first"), place, op.count)
		}
		targets := f.targets[groups[0].from:groups[0].to]
		if !slices.ContainsFunc(targets, func(box target) bool { return box.qos0 || box.Keeps(box.demand.count, box.demand.bytes) }) {
			return inBatch(api.ErrNotStored.Withf("queue %q is full and would drop the message, and require_stored is set: consume or purge it, or raise its limits", targets[0].name), place, op.count)
		}
	}
	return nil
}

func queueFull(box *mailbox, arriving int64) error {
	if limit := box.Config.MaxMessages; limit > 0 && box.Load().Messages+arriving > limit {
		return api.ErrQueueFull.Withf("queue %q is full (%d messages): consume or purge it, or raise max_messages", box.name, limit)
	}
	return api.ErrQueueFull.Withf("queue %q is full (%s): consume or purge it, or raise max_bytes", box.name, sizeText(box.Config.MaxBytes))
}

// deliver adds the planned groups to their queues, once the parts are stamped.
func (f *fanout) deliver(m *machine, op *publishOp, results []api.PublishResult) {
	for i := range f.groups {
		g := &f.groups[i]
		p, results := &op.parts[g.part], results[g.place:][:g.count]
		run := queue.Run{
			Source: p.source, Offset: p.block.Base + record.Offset(g.index),
			Count: int32(g.count), Bytes: uint32(g.bytes), Expires: g.expires, Priority: g.priority,
		}
		tookAll := 0
		for _, box := range f.targets[g.from:g.to] {
			run.Expendable = box.qos0
			if box.Config.Order == api.OrderKey {
				addByKey(m.now, box.mailbox, g, p.block, run, results)
			} else if took := box.Add(m.now, run, g.due); took == g.count {
				tookAll++
			} else {
				for i := range took {
					results[i].Queues++
				}
			}
			if box.qos0 {
				box.Shed(box.qos0Bound())
				m.touch(box.mailbox)
			}
		}
		for i := range results {
			results[i].Queues += tookAll
		}
		m.queues.Trim()
	}
	for _, box := range f.demanding {
		m.touch(box)
	}
}

// addByKey adds a group's messages one at a time, each with its key.
func addByKey(now record.Time, box *mailbox, g *group, block *record.Block, run queue.Run, results []api.PublishResult) {
	var r record.Record
	for i := range g.count {
		block.Record(int(g.index)+i, &r)
		run.Offset, run.Count, run.Bytes, run.Key = r.Offset, 1, uint32(r.Size()), queue.HashKey(r.Key)
		results[i].Queues += box.Add(now, run, g.due)
	}
}

// maxKeptGroups keeps one huge publish from holding its memory for good.
const maxKeptGroups = 1 << 16

func (f *fanout) reset() {
	for _, box := range f.demanding {
		box.demand = demand{}
	}
	if max(cap(f.groups), cap(f.targets)) > maxKeptGroups {
		f.groups, f.targets = nil, nil
	}
	clear(f.targets)
	clear(f.demanding)
	clear(f.matches)
	*f = fanout{groups: f.groups[:0], targets: f.targets[:0], demanding: f.demanding[:0], matches: f.matches[:0]}
}
