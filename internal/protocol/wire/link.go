package wire

import (
	"encoding/binary"
	"hash/maphash"
	"sync"

	"github.com/fanlog/fanlog/api"
)

// Packing is the newest version of packed batches. In version 2, which a client has to ask for, a
// delivery can link to an earlier one in place of spelling out its topic, or its id and offset.
// That makes deliveries of many topics and partitions nearly as short as those of one.
const Packing = 2

// links remembers where a batch has had some topics and partitions last. Entries count from 1.
type links struct {
	topics [512]struct {
		topic string
		entry int
	}
	places [64]struct {
		id        token
		partition int
		offset    int64
		entry     int
	}
	// used lists the slots of topics to clear.
	used []uint16
}

var (
	spareLinks = sync.Pool{New: func() any { return new(links) }}
	topicSeed  = maphash.MakeSeed()
)

func (l *links) forget() {
	for _, slot := range l.used {
		l.topics[slot].topic, l.topics[slot].entry = "", 0
	}
	l.used = l.used[:0]
	clear(l.places[:])
}

// topic notes that an entry has a topic, and returns how far back another has it, or 0.
func (l *links) topic(entry int, topic string) (back int) {
	slot := maphash.String(topicSeed, topic) % uint64(len(l.topics))
	if t := &l.topics[slot]; t.entry != 0 && t.topic != topic {
		slot ^= 1 // so that two which collide both stay
	}
	t := &l.topics[slot]
	if t.entry == 0 {
		l.used = append(l.used, uint16(slot))
	} else if t.topic == topic {
		back, t.entry = entry-t.entry, entry
		return back
	}
	t.topic, t.entry = topic, entry
	return 0
}

// place is like topic, for an earlier entry of the same partition. It also returns how much higher
// this entry's id and offset are.
func (l *links) place(entry int, id token, r *api.Record) (back int, ahead uint64) {
	p := &l.places[(id.head>>56*7+uint64(id.middle>>24))%uint64(len(l.places))]
	ahead = id.counter - p.id.counter
	if p.entry != 0 && p.id.head == id.head && p.id.middle == id.middle && p.partition == r.Partition && r.Offset == offsetAhead(p.offset, ahead) {
		back = entry - p.entry
	}
	p.id, p.partition, p.offset, p.entry = id, r.Partition, r.Offset, entry
	return back, ahead
}

func offsetAhead(offset int64, ahead uint64) int64 {
	if offset < 0 {
		return offset
	}
	return offset + int64(ahead)
}

// link replaces the flags of what a delivery can link to, and returns the fields of the new ones.
func (p *RecordBatch) link(r *api.Record, id token, flags uint64, fields []byte) (uint64, []byte) {
	if p.links == nil {
		p.links = spareLinks.Get().(*links)
	}
	if flags&recordTopic != 0 {
		if back := p.links.topic(p.count+1, r.Topic); back > 0 {
			flags, fields = flags&^recordTopic|deliveryTopicOf, binary.AppendUvarint(fields, uint64(back))
		}
	}
	if flags&recordID != 0 {
		if back, ahead := p.links.place(p.count+1, id, r); back > 0 {
			flags = flags&^(recordID|recordPlace) | deliveryAheadOf
			fields = binary.AppendUvarint(binary.AppendUvarint(fields, uint64(back)), ahead)
		}
	}
	return flags, fields
}

// follow reads a delivery's links to those before it.
func (u *unpacker) follow(last *carried, flags uint64) {
	if flags&deliveryTopicOf != 0 {
		last.topic = u.earlier().Topic
	}
	if flags&deliveryAheadOf != 0 {
		d := u.earlier()
		ahead := u.uint()
		last.id, last.partition, last.offset = tokenOf(d.ID[:]), d.Partition, offsetAhead(d.Offset, ahead)
		last.id.counter += ahead
	}
}

func (u *unpacker) earlier() *api.Delivery {
	back := u.uint()
	if back == 0 || back > uint64(len(u.before)) {
		u.malformed("a link leads to no delivery before it")
		return new(api.Delivery)
	}
	return &u.before[len(u.before)-int(back)]
}
