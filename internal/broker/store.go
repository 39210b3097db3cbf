package broker

import (
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/queue"
	"github.com/fanlog/fanlog/internal/record"
)

// publishOp stores messages in their logs and gives them to the queues that
// want them: all of them, or none.
type publishOp struct {
	space spaceRef
	count int
	parts []part
	// required are the places of the messages that must be stored.
	required []int
	producer Producer
	// dedupWindow is zero unless a message has a dedup id.
	dedupWindow time.Duration
	// ahead is how far the broker's clock was ahead of the publisher's due times.
	ahead time.Duration
	// retains reports whether a message is to be retained.
	retains bool

	results []api.PublishResult
	slots   []slot // nil if nothing was published
	// singles were applied in its place, if it is part of a [publishEachOp].
	singles []*publishOp
	refusal error // of the whole, which led to singles
}

// part is the messages of a publish that go to one partition.
type part struct {
	source record.Source // log 0 stands for the hidden one
	body   []byte

	block *record.Block
	topic *topic // nil for the hidden log
	// origin is set by an [appendOp], for the stamp.
	origin Sequence
	// wanted reports whether a queue wants any of it.
	wanted bool
}

// slot is where the message at some place of a publish is.
type slot struct {
	part, index       int32
	duplicate, direct bool
}

func (*publishOp) kind() opKind { return opPublish }

func (op *publishOp) code(c *codec.Coder) {
	op.space.code(c)
	codec.Int(c, &op.count)
	codec.Slice(c, &op.parts, func(c *codec.Coder, p *part) {
		queue.CodeSource(c, &p.source)
		codec.Bytes(c, &p.body)
	})
	codec.Slice(c, &op.required, codec.Int)
	op.producer.code(c)
	codec.Int(c, &op.dedupWindow)
	codec.Int(c, &op.ahead)
	codec.Bool(c, &op.retains)
}

func (p *part) decode() (err error) {
	if p.block == nil {
		p.block, err = record.NewBlock(record.Stamp{}, p.body)
	}
	return err
}

func (op *publishOp) apply(m *machine) error {
	if results, err := m.producers.recall(op.producer, op.count); results != nil || err != nil {
		op.results = results
		return err
	}
	s := m.space(op.space.name)
	slots, err := op.open(m)
	if err != nil {
		return err
	}
	results := unstoredResults(op.count)
	repeats := m.findDuplicates(s, op, slots, results)

	defer m.fanout.reset()
	if err := m.fanout.plan(m, s, op, slots); err != nil {
		return err
	}
	if err := m.fanout.checkRequired(op, slots, m.requiredPlaces(op, repeats)); err != nil {
		return err
	}
	if op.dedupWindow > 0 || op.retains {
		if s, err = m.ensureSpace(op.space); err != nil {
			return err
		}
	}

	// Nothing is refused from here on.
	m.serial++
	for i := range op.parts {
		m.appendPart(s, &op.parts[i])
	}
	m.fanout.deliver(m, op, results)
	op.describe(slots, results)
	m.retainMessages(s, op, slots, results)
	m.rememberDedupIDs(s, op, slots, results, repeats)
	m.producers.remember(op.producer, results, m.now)
	op.results, op.slots = results, slots
	return nil
}

// open decodes the parts, and finds each place's message. A part whose topic
// has been deleted since goes where it would go now: to the hidden log.
func (op *publishOp) open(m *machine) ([]slot, error) {
	slots := make([]slot, op.count)
	for i := range op.parts {
		p := &op.parts[i]
		if err := p.decode(); err != nil {
			m.reject(nil, err)
			return nil, err
		}
		if m.readable(p.source) != nil {
			p.topic = m.topics[p.source.Log]
		}
		p.fill(int32(i), slots)
	}
	return slots, nil
}

func (p *part) fill(number int32, slots []slot) {
	for i := range p.block.Len() {
		slots[p.block.Place(i)] = slot{part: number, index: int32(i)}
	}
}

// appendPart stamps a part and appends it to its log, if anything wants it.
func (m *machine) appendPart(s *space, p *part) {
	stamp := record.Stamp{Time: m.now, Serial: m.serial, Incarnation: m.incarnation, Hidden: p.topic == nil}
	if p.block.Len() == 0 || (p.topic == nil && !p.wanted) {
		p.block = p.block.Restamp(stamp)
		return
	}
	if p.topic == nil {
		p.source = record.Source{Log: s.id()}
	}
	partition := m.logs.Partition(p.source)
	stamp.Base = partition.End()
	stamp.Producer, stamp.ProducerEpoch, stamp.Sequence = p.origin.Producer, p.origin.Epoch, p.origin.First
	p.block = p.block.Restamp(stamp)
	partition.Append(p.block)
	m.sumAppended(p.source, p.block)
	if p.topic == nil {
		partition.SetStart(partition.End()) // only queues keep it
	} else {
		p.topic.watchers.notify()
	}
}

// describe fills in where each message was stored.
func (op *publishOp) describe(slots []slot, results []api.PublishResult) {
	for place, slot := range slots {
		p, r := &op.parts[slot.part], &results[place]
		if slot.duplicate || (p.topic == nil && r.Queues == 0) {
			continue
		}
		offset := p.block.Base + record.Offset(slot.index)
		r.Stored, r.ID = true, record.NewID(p.block.Incarnation, p.source, offset)
		if p.topic != nil {
			r.Partition, r.Offset = int(p.source.Partition), int64(offset)
		}
	}
}
