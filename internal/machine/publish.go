package machine

import (
	"math"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table/dedup"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/envelope"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// PublishOp stores messages in their logs and gives them to the queues that want them: all
// of them, or none. Its result is what it has [Published].
type PublishOp struct {
	Namespace NamespaceRef
	Count     int
	Parts     []Part
	// Required are the places of the messages that must be stored.
	Required []int
	Request  dedup.RequestID
	// DedupWindow is zero unless a message has a dedup id.
	DedupWindow time.Duration
	// Ahead is how far the broker's clock was ahead of the publisher's due times.
	Ahead time.Duration
	// Retains reports whether a message is to be retained.
	Retains bool
	// HasReplyFields reports, to the gate of format 2 alone, whether a message is a reply, or has a reply address or a correlation id.
	HasReplyFields bool
	// Planned is the steps that a trial of its fan-out has counted, or zero. It is not journalled.
	Planned int
}

// Part is the messages of a publish that go to one partition.
type Part struct {
	Source record.Source // log 0 stands for the hidden one
	Body   []byte
	// Block is the body, decoded. A caller that sets it spares apply that work.
	Block *record.Block
}

// publication is a [PublishOp] while it is applied.
type publication struct {
	*PublishOp
	parts []part
	slots []slot
	first [1]part // is all of parts for most
	only  [1]slot // and of slots
	// origin is the sequence of the Kafka producer that it comes from, if any.
	origin   dedup.Sequence
	repeats  map[int]int // see findDuplicates
	required []int
}

type part struct {
	Part
	topic *topicState   // nil for the hidden log
	base  record.Offset // see routed.ref
	// wanted reports whether a queue wants any of it.
	wanted bool
}

// slot is where the message at some place of a publish is.
type slot struct {
	part, index int32
	routed      int32 // in the fanout's messages
	// skipped marks a duplicate, and a message that is for another slice.
	skipped, direct bool
}

func (op *PublishOp) code(c *codec.Coder) {
	op.Namespace.code(c)
	codec.Int(c, &op.Count)
	codec.Slice(c, &op.Parts, func(c *codec.Coder, p *Part) {
		queue.CodeSource(c, &p.Source)
		codec.Bytes(c, &p.Body)
	})
	codec.Slice(c, &op.Required, codec.Int)
	op.Request.Code(c)
	codec.Int(c, &op.DedupWindow)
	codec.Int(c, &op.Ahead)
	codec.Bool(c, &op.Retains)
	if op.HasReplyFields {
		c.Needs(format.V2)
	}
}

// Decode sets Block.
func (p *Part) Decode() (err error) {
	if p.Block == nil {
		p.Block, err = record.NewBlock(record.Stamp{}, p.Body)
	}
	return err
}

func (op *PublishOp) apply(m *Machine) (err error) {
	m.result.Published, err = m.publish(op, dedup.Sequence{})
	return err
}

// publish stamps the blocks with the sequence of the Kafka producer that they come from, if any.
func (m *Machine) publish(op *PublishOp, origin dedup.Sequence) (*Published, error) {
	results, err := m.requests.Recall(op.Request, op.Count)
	if err != nil {
		return nil, err
	} else if results != nil {
		return &Published{Results: results}, nil
	}
	published := &Published{publication: publication{PublishOp: op, origin: origin}}
	if err := m.publishAll([]*Published{published}); err != nil {
		return nil, err
	}
	return published, nil
}

// publishAll carries out publishes to one namespace, or refuses them all. One that has dedup ids must come alone.
func (m *Machine) publishAll(publishes []*Published) (err error) {
	s := m.namespace(publishes[0].publication.Namespace.Name)
	for _, p := range publishes {
		op := &p.publication
		if err := op.open(m.Catalog(), m.advance); err != nil {
			m.state.Reject(nil, err)
			return err
		}
		p.Results = UnstoredResults(op.Count)
		op.repeats, err = m.findDuplicates(s, op, op.slots, p.Results)
		if err != nil {
			return err
		}
		op.required = m.requiredPlaces(op, op.repeats)
	}
	defer m.fanout.reset()
	if err := m.planFanout(s, publishes); err != nil {
		return err
	}
	if first := publishes[0].publication; first.DedupWindow > 0 || first.Retains {
		s, err = m.ensureNamespace(first.Namespace)
		if err != nil {
			return err
		}
	}
	// Nothing is refused from here on.
	for _, p := range publishes {
		m.serial++
		m.appendParts(s, &p.publication)
	}
	m.fanout.deliver(m)
	for _, p := range publishes {
		op := &p.publication
		m.describe(op, p.Results)
		m.retainMessages(s, op, p.Results)
		m.rememberDedupIDs(s, op, p.Results, op.repeats)
		m.postOnward(p)
		m.requests.Remember(op.Request, p.Results, m.now)
	}
	return nil
}

// planFanout routes each message, and refuses the publishes if a queue does.
func (m *Machine) planFanout(s *namespaceState, publishes []*Published) (err error) {
	f := m.fanout
	f.machine = m
	if m.format == format.V1 {
		err = f.format1Plan(s, publishes, m.now)
	} else {
		err = f.plan(s, publishes, m.now, mannerOf)
	}
	if err == nil {
		err = f.checkRoom()
	}
	var fates []fate
	for _, p := range publishes {
		if op := &p.publication; err == nil && len(op.required) > 0 {
			if fates == nil {
				fates = f.fates()
			}
			err = op.checkRequired(fates)
		}
	}
	return err
}

// open decodes the parts, and finds each place's message. A part whose topic
// has been deleted since goes where it would go now: to the hidden log.
func (op *publication) open(c Catalog, advance func(steps int)) error {
	op.parts, op.slots = slices.Grow(op.first[:0], len(op.Parts)), op.only[:]
	if op.Count != 1 {
		op.slots = make([]slot, op.Count)
	}
	for i := range op.Parts {
		p := part{Part: op.Parts[i]}
		if err := p.Decode(); err != nil {
			return err
		}
		if c.m.readable(p.Source) != nil {
			p.topic = c.m.topics[p.Source.Log]
		} else if p.Source.Log != OnwardLog {
			p.Source = record.Source{}
		}
		p.fill(int32(i), op.slots)
		op.parts = append(op.parts, p)
		advance(p.Block.Len() / cheapPerStep)
	}
	return nil
}

func (p *part) fill(number int32, slots []slot) {
	for i := range p.Block.Len() {
		slots[p.Block.Place(i)] = slot{part: number, index: int32(i), skipped: p.Source.Log == OnwardLog}
	}
}

func (m *Machine) appendParts(s *namespaceState, op *publication) {
	origin := op.origin
	for i := range op.parts {
		m.appendPart(s, &op.parts[i], origin)
		m.advance(1)
		if origin.Producer != 0 {
			origin.First = (origin.First + int32(op.parts[i].Block.Len())) & math.MaxInt32
		}
	}
}

// appendPart stamps a part and appends it to its log, if anything wants it.
func (m *Machine) appendPart(s *namespaceState, p *part, origin dedup.Sequence) {
	stamp := record.Stamp{Time: m.now, Serial: m.serial, Incarnation: m.incarnation, Hidden: p.topic == nil}
	if p.Block.Len() == 0 || (p.topic == nil && !p.wanted) { // as one that goes onward is not
		p.Block = p.Block.Restamp(stamp)
		return
	}
	if p.topic == nil {
		p.Source = record.Source{Log: s.id()}
	}
	partition := m.logs.Partition(p.Source)
	p.base = partition.End()
	stamp.Base = p.base
	stamp.Producer, stamp.ProducerEpoch, stamp.Sequence = origin.Producer, origin.Epoch, origin.First
	p.Block = p.Block.Restamp(stamp)
	partition.Append(p.Block)
	m.sumAppended(p.Source, p.Block)
	if p.topic == nil {
		partition.SetStart(partition.End()) // only queues keep it
	} else {
		m.out.Appended = append(m.out.Appended, Topic{p.topic})
	}
}

// describe fills in where each message was stored.
func (m *Machine) describe(op *publication, results []api.PublishResult) {
	for place, slot := range op.slots {
		if place%cheapPerStep == 0 {
			m.advance(1)
		}
		p, r := &op.parts[slot.part], &results[place]
		if slot.skipped || (p.topic == nil && r.Queues == 0) {
			continue
		}
		offset := p.Block.Base + record.Offset(slot.index)
		r.Stored, r.ID = true, record.NewID(p.Block.Incarnation, p.Source, offset)
		if p.topic != nil {
			r.Partition, r.Offset = int(p.Source.Partition), int64(offset)
		}
	}
}

// retainMessages makes those of a publish that ask for it their topics'
// retained messages. One with an empty value only deletes its topic's.
func (m *Machine) retainMessages(s *namespaceState, op *publication, results []api.PublishResult) {
	if !op.Retains {
		return
	}
	builder := record.Builders.Get().(*record.Builder)
	defer record.Builders.Put(builder)
	var r record.Record
	for place, slot := range op.slots {
		if slot.skipped {
			continue
		}
		op.parts[slot.part].Block.Record(int(slot.index), &r)
		if !envelope.Retain(r.Envelope) || r.Queue != "" || slot.direct {
			continue
		}
		m.advance(1)
		m.retained.Delete(s.id(), r.Topic)
		if len(r.Value) == 0 {
			continue
		}
		r.Place = 0
		builder.Start(nil)
		builder.Add(&r)
		m.retained.Put(s.id(), r.Topic, r.User, m.now, TimingOf(&r, m.now, m.now, op.Ahead).Expires, builder.Finish(api.CompressionNone))
		results[place].Stored = true
	}
}
