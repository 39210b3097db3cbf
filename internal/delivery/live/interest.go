package live

import (
	"slices"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
)

// maxDeliveredAtOnce bounds the records of a batch that are fanned out together.
const maxDeliveredAtOnce = 256

// Interests is what the subscribers here want from the feeds of other hubs. It is safe for concurrent use.
type Interests struct {
	hub   *Hub
	links []*Link

	mu     sync.RWMutex // read-locked for a whole delivery; it also guards the links
	bySpec map[string]*interest
	byID   map[InterestID]*interest
	// version counts the changes.
	version uint64
}

// interest is the subscriptions that have one spec.
type interest struct {
	id      InterestID
	spec    string
	members map[*subscription]struct{}
}

// NewInterests returns those for so many other hubs.
func (h *Hub) NewInterests(links int) *Interests {
	all := &Interests{hub: h, bySpec: map[string]*interest{}, byID: map[InterestID]*interest{}}
	for range links {
		all.links = append(all.links, &Link{all: all, listed: map[*interest]struct{}{}, changed: make(chan struct{}, 1), news: make(chan struct{})})
	}
	return all
}

// Links returns one for each of the other hubs.
func (all *Interests) Links() []*Link { return all.links }

// Subscribe is [Hub.SubscribeTagged] for the feeds, and takes effect by the time that [Interests.Await]
// returns. The spec is for their owners to read, and is the same for subscribers that want the same.
func (all *Interests) Subscribe(spec string, b *Buffer, tag string) (cancel func()) {
	footprint := int64(256 + len(spec))
	if !b.selectors.add(all.hub.Pool, footprint) {
		b.Fail(budget.ErrExhausted)
		return func() {}
	}
	b.chargeTo(all.hub.Pool, &all.hub.dropped)
	s := &subscription{buffer: b, tag: &tag}
	all.mu.Lock()
	defer all.mu.Unlock()
	in := all.bySpec[spec]
	if in == nil {
		in = &interest{InterestID(all.version), spec, map[*subscription]struct{}{}}
		all.bySpec[spec], all.byID[in.id] = in, in
	}
	in.members[s] = struct{}{}
	all.noteChange(in)
	return sync.OnceFunc(func() {
		b.selectors.remove(footprint)
		all.mu.Lock()
		defer all.mu.Unlock()
		delete(in.members, s)
		if len(in.members) == 0 {
			delete(all.bySpec, spec)
			delete(all.byID, in.id)
		}
		all.noteChange(in)
	})
}

func (all *Interests) noteChange(in *interest) {
	all.version++
	for _, l := range all.links {
		l.list(in, all.version)
	}
}

// Deliver hands a feed's batch to the subscribers. They learn of a loss before they get what follows it.
func (all *Interests) Deliver(batch Batch) {
	for _, loss := range batch.Lost {
		all.visit(loss.ID, func(b *Buffer) {
			all.hub.dropped.Add(loss.Count)
			b.AddDropped(loss.Count)
		})
	}
	records := make([]api.Record, 0, min(len(batch.Records), maxDeliveredAtOnce))
	for part := range slices.Chunk(batch.Records, maxDeliveredAtOnce) {
		records = records[:0]
		for _, t := range part {
			records = append(records, *t.Record)
		}
		all.deliver(part, records)
	}
}

func (all *Interests) deliver(tagged []Tagged, records []api.Record) {
	all.mu.RLock()
	defer all.mu.RUnlock()
	f := fanouts.Get().(*fanout)
	for i, t := range tagged {
		if i == 0 || t.Tag != tagged[i-1].Tag {
			all.match(f, t.Tag)
		}
		cost := costOf(t.Record)
		f.copies = append(f.copies, recordCopy{cost: cost})
		for j, s := range f.matched {
			if !s.buffer.ended.Load() {
				f.batches[f.targets[j]].offer(pick{i, s.tag}, cost, len(f.matched))
			}
		}
	}
	all.hub.finish(f, records)
}

func (all *Interests) match(f *fanout, ids string) {
	clear(f.matched)
	f.matched = f.matched[:0]
	for id := range eachID(ids) {
		if in := all.byID[id]; in != nil {
			for s := range in.members {
				f.matched = append(f.matched, s)
			}
		}
	}
	f.findTargets()
}

// visit calls do for each subscriber of an interest.
func (all *Interests) visit(id InterestID, do func(*Buffer)) {
	all.mu.RLock()
	defer all.mu.RUnlock()
	if in := all.byID[id]; in != nil {
		for s := range in.members {
			do(s.buffer)
		}
	}
}
