package live

import (
	"slices"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/route"
)

// A buffer shares a call's arena only if it takes one part in this many of it.
const maxPinRatio = 4

// fanout is the working memory of one Deliver call. It learns what each buffer
// will keep before it copies anything.
type fanout struct {
	copies  []recordCopy // one for each record
	batches []batch      // one for each buffer
	batchOf map[*Buffer]int

	matched []*subscription // for the current topic
	targets []int           // the batch of each of those
	tapped  []int           // those of them that are feeds' and want the current record
	entries []entry         // for the batch being sent
}

var fanouts = sync.Pool{New: func() any { return &fanout{batchOf: map[*Buffer]int{}} }}

// recordCopy is what the call does with one record.
type recordCopy struct {
	cost   int64
	wanted bool // some buffer has room reserved for it
	alone  bool // it must stay out of the arena
	copy   *api.Record
}

// batch is what the call has for one buffer.
type batch struct {
	buffer  *Buffer
	used    int64 // the buffer's, as last seen
	picks   []pick
	cost    int64 // of the picks
	dropped int64
	ids     []byte // of a feed's interests in the current record
}

type pick struct {
	record int
	tag    *string
}

func (b *batch) offer(p pick, cost int64, sharers int) {
	if !b.buffer.fits(b.used+b.cost, cost, sharers) {
		b.dropped++
		return
	}
	b.picks = append(b.picks, p)
	b.cost += cost
}

func (f *fanout) route(index *route.Index[*subscription], records []api.Record, priorities []uint8, counts []int) {
	for i := range records {
		r := &records[i]
		if i == 0 || r.Topic != records[i-1].Topic {
			f.match(index, r.Topic)
		}
		cost := costOf(r)
		f.copies = append(f.copies, recordCopy{cost: cost})
		n, priority := 0, uint8(0)
		if priorities != nil {
			priority = priorities[i]
		}
		for j, s := range f.matched {
			switch {
			case !s.wants(r, priority):
			case s.tap != nil:
				f.tapped = append(f.tapped, j)
			default:
				f.batches[f.targets[j]].offer(pick{i, s.tag}, cost, len(f.matched))
				n++
			}
		}
		if len(f.tapped) > 0 {
			n += f.feed(r, cost)
		}
		if counts != nil {
			counts[i] += n
		}
	}
}

// feed gives a record once to each feed that has tapped it, and returns for how many subscribers.
func (f *fanout) feed(r *api.Record, cost int64) (subscribers int) {
	for _, j := range f.tapped {
		s, b := f.matched[j], &f.batches[f.targets[j]]
		b.ids, subscribers = s.tap.id.appendTo(b.ids), subscribers+s.subscribers()
	}
	var clone *api.Record
	shared := func() *api.Record {
		if clone == nil {
			clone = cloneRecord(r)
		}
		return clone
	}
	for _, j := range f.tapped {
		if b := &f.batches[f.targets[j]]; len(b.ids) > 0 {
			f.matched[j].tap.feed.offer(string(b.ids), cost, shared)
			b.ids = b.ids[:0]
		}
	}
	f.tapped = f.tapped[:0]
	return subscribers
}

func (f *fanout) match(index *route.Index[*subscription], topic string) {
	clear(f.matched)
	f.matched = index.Match(topic, f.matched[:0])
	f.findTargets()
}

func (f *fanout) findTargets() {
	f.targets = f.targets[:0]
	for _, s := range f.matched {
		i, ok := f.batchOf[s.buffer]
		if !ok {
			i = len(f.batches)
			f.batchOf[s.buffer] = i
			f.batches = slices.Grow(f.batches, 1)[:i+1] // keeps an earlier call's room for picks
			f.batches[i].buffer, f.batches[i].used = s.buffer, s.buffer.used.Load()
		}
		f.targets = append(f.targets, i)
	}
}

// reserve claims the room for each batch, which loses picks if another call
// has filled its buffer meanwhile.
func (f *fanout) reserve() {
	for i := range f.batches {
		b := &f.batches[i]
		for b.cost > 0 && !b.buffer.used.CompareAndSwap(b.used, b.used+b.cost) {
			b.used = b.buffer.used.Load()
			if b.used+b.cost <= b.buffer.limit {
				continue
			}
			picks := b.picks
			b.picks, b.cost = picks[:0], 0
			for _, p := range picks {
				b.offer(p, f.copies[p.record].cost, 1)
			}
		}
		for _, p := range b.picks {
			f.copies[p.record].wanted = true
		}
	}
}

// copy copies the wanted records into one arena. The exceptions are those of a
// buffer that takes little of the call, and would hold all of it by them.
func (f *fanout) copy(records []api.Record) {
	var total int64
	for _, p := range f.copies {
		if p.wanted {
			total += p.cost
		}
	}
	for i := range f.batches {
		if b := &f.batches[i]; b.cost*maxPinRatio < total {
			for _, p := range b.picks {
				f.copies[p.record].alone = true
			}
		}
	}
	var size arenaSize
	for i, p := range f.copies {
		if p.wanted && !p.alone {
			size.add(&records[i])
		}
	}
	shared := newArena(size)
	for i := range f.copies {
		switch p := &f.copies[i]; {
		case p.alone:
			p.copy = cloneRecord(&records[i])
		case p.wanted:
			p.copy = shared.clone(&records[i])
		}
	}
}

func (f *fanout) send() (dropped int64) {
	for i := range f.batches {
		b := &f.batches[i]
		if b.dropped > 0 {
			b.buffer.AddDropped(b.dropped)
			dropped += b.dropped
		}
		if len(b.picks) == 0 {
			continue
		}
		f.entries = f.entries[:0]
		for _, p := range b.picks {
			c := &f.copies[p.record]
			f.entries = append(f.entries, entry{c.copy, p.tag, c.cost})
		}
		b.buffer.put(f.entries)
		clear(f.entries)
	}
	return dropped
}

// reset lets go of the call's records and buffers, and keeps the room.
func (f *fanout) reset() {
	for i := range f.batches {
		b := &f.batches[i]
		delete(f.batchOf, b.buffer) // clearing the map would cost by its largest size
		*b = batch{picks: b.picks[:0], ids: b.ids}
	}
	clear(f.copies)
	clear(f.matched)
	f.copies, f.batches, f.matched = f.copies[:0], f.batches[:0], f.matched[:0]
}
