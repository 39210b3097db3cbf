// Package live delivers messages to the subscribers that are connected now.
//
// A [Hub] routes each message to the [Buffer] of every subscription that wants
// it. Nothing is stored, and a publisher never waits for a reader: a message
// that does not fit in a buffer is dropped, and counted there alone.
//
// A buffer gets the records of one Deliver call in order and together, and
// those of successive calls in the order of the calls. A record is copied once
// however many get it, so readers must not change it. Records share memory with
// others of their call, but a buffer holds on to no more than four times what
// it was charged for the calls that still have records in it.
//
// Matching costs what a namespace's subscribers make it cost. So a caller that
// serves all namespaces uses [Hub.TryDeliver], and else [Hub.DeliverLater].
package live

import (
	"maps"
	"sync"
	"sync/atomic"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/rules/selector"
)

// Hub holds the subscriptions of all namespaces. Its zero value is ready, and
// it is safe for concurrent use.
type Hub struct {
	// Pool, unless nil, bounds all the buffers together. Set it before any use.
	Pool *budget.Pool

	// namespaces has those with subscriptions. The map is replaced,
	// never changed, so that publishers read it without a lock.
	namespaces atomic.Pointer[map[string]*subscribers]
	dropped    atomic.Int64
	backlogs   backlogs

	mu     sync.Mutex // held to add or remove subscriptions, never with a namespace's lock
	closed bool
}

// subscribers is the subscriptions of one namespace.
type subscribers struct {
	all map[*subscription]struct{} // under Hub.mu

	mu     sync.RWMutex // read-locked for a whole delivery
	index  route.Index[*subscription]
	weight route.Weight // of the index
}

type subscription struct {
	selector *route.Selector
	buffer   *Buffer
	tag      *string // nil if none
	tap      *tap    // nil unless it is a feed's
}

// wants finishes what the index began.
func (s *subscription) wants(r *api.Record, priority uint8) bool {
	return (s.selector.AdmitsAll() || s.admits(r, priority)) && !s.buffer.ended.Load()
}

// subscribers is how many it stands for.
func (s *subscription) subscribers() int {
	if s.tap == nil {
		return 1
	}
	return int(s.tap.subscribers.Load())
}

func (s *subscription) admits(r *api.Record, priority uint8) bool {
	m := selector.OfRecord(r, priority)
	return s.selector.Admits(&m)
}

// Subscribe sends b what s selects, until cancel returns. That leaves b open,
// with what it holds, and is safe twice. Closing b does not cancel.
// If the broker has no memory for the selector, b fails.
//
// A buffer may serve several subscriptions, and gets a record once for each
// that matches, those without wildcards first.
func (h *Hub) Subscribe(namespace string, s *route.Selector, b *Buffer) (cancel func()) {
	return h.subscribe(namespace, &subscription{selector: s, buffer: b})
}

// SubscribeTagged is Subscribe with a tag that [Buffer.TakeTagged] hands back
// beside each record, so that the reader knows which subscription matched.
func (h *Hub) SubscribeTagged(namespace string, s *route.Selector, b *Buffer, tag string) (cancel func()) {
	return h.subscribe(namespace, &subscription{selector: s, buffer: b, tag: &tag})
}

func (h *Hub) subscribe(namespace string, s *subscription) (cancel func()) {
	cancel, err := h.trySubscribe(namespace, s)
	if err != nil {
		s.buffer.Fail(err)
		return func() {}
	}
	return cancel
}

func (h *Hub) trySubscribe(namespace string, s *subscription) (cancel func(), _ error) {
	footprint := s.selector.Footprint()
	if !s.buffer.selectors.add(h.Pool, footprint) {
		return nil, budget.ErrExhausted
	}
	a := h.enter(namespace, s)
	if a == nil {
		s.buffer.selectors.remove(footprint)
		return nil, api.ErrClosed
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.index.Add(s.selector, s)
	a.weight.Add(s.selector, +1)
	return func() {
		first := h.leave(namespace, a, s)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.index.Remove(s.selector, s)
		if first {
			a.weight.Add(s.selector, -1)
			s.buffer.selectors.remove(footprint)
		}
	}, nil
}

// enter returns the subscribers that s is now one of, or nil if the hub is closed.
func (h *Hub) enter(namespace string, s *subscription) *subscribers {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return nil
	}
	s.buffer.chargeTo(h.Pool, &h.dropped)
	a := h.subscribers(namespace)
	if a == nil {
		a = &subscribers{all: map[*subscription]struct{}{}}
		h.setSubscribers(namespace, a)
	}
	a.all[s] = struct{}{}
	return a
}

// leave reports whether s was still one of a.
func (h *Hub) leave(namespace string, a *subscribers, s *subscription) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, was := a.all[s]
	delete(a.all, s)
	if len(a.all) == 0 && h.subscribers(namespace) == a {
		h.setSubscribers(namespace, nil)
	}
	return was
}

func (h *Hub) subscribers(namespace string) *subscribers {
	if all := h.namespaces.Load(); all != nil {
		return (*all)[namespace]
	}
	return nil
}

// setSubscribers adds a namespace, or with nil removes it.
func (h *Hub) setSubscribers(namespace string, a *subscribers) {
	all := map[string]*subscribers{}
	if old := h.namespaces.Load(); old != nil {
		maps.Copy(all, *old)
	}
	all[namespace] = a
	if a == nil {
		delete(all, namespace)
	}
	h.namespaces.Store(&all)
}

// Idle reports whether the namespace has no subscription. It takes no lock.
func (h *Hub) Idle(namespace string) bool { return h.subscribers(namespace) == nil }

// Deliver hands records to the subscriptions that want them, and keeps none of
// the memory that it is given. Unless counts is nil, it adds to counts[i] how
// many subscriptions matched record i, whether or not they had room for it.
// A nil priorities gives each record the priority 0.
func (h *Hub) Deliver(namespace string, records []api.Record, priorities []uint8, counts []int) {
	a := h.subscribers(namespace)
	if a == nil {
		return
	}
	a.mu.RLock()
	defer a.mu.RUnlock()
	h.deliver(a, records, priorities, counts)
}

// deliver needs a's read lock.
func (h *Hub) deliver(a *subscribers, records []api.Record, priorities []uint8, counts []int) {
	f := fanouts.Get().(*fanout)
	f.route(&a.index, records, priorities, counts)
	h.finish(f, records)
}

// finish sends the records that have been routed, and recycles f.
func (h *Hub) finish(f *fanout, records []api.Record) {
	f.reserve()
	f.copy(records)
	if dropped := f.send(); dropped > 0 {
		h.dropped.Add(dropped)
	}
	f.reset()
	fanouts.Put(f)
}

// Dropped counts the records that any subscription has had no room for.
func (h *Hub) Dropped() int64 { return h.dropped.Load() }

// Count returns how many subscriptions would match such a message now.
func (h *Hub) Count(namespace string, m *selector.Message) int {
	a := h.subscribers(namespace)
	if a == nil {
		return 0
	}
	a.mu.RLock()
	defer a.mu.RUnlock()
	n := 0
	for _, s := range a.index.Match(m.Topic, nil) {
		if s.selector.Admits(m) && !s.buffer.ended.Load() {
			n += s.subscribers()
		}
	}
	return n
}

// End cancels the subscriptions of a namespace, and fails their buffers with err.
func (h *Hub) End(namespace string, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if a := h.subscribers(namespace); a != nil {
		h.setSubscribers(namespace, nil)
		a.fail(err)
	}
}

// Close ends every subscription, and any later one, with [api.ErrClosed].
// Readers first get what is in their buffers.
func (h *Hub) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	if all := h.namespaces.Swap(nil); all != nil {
		for _, a := range *all {
			a.fail(api.ErrClosed)
		}
	}
}

func (a *subscribers) fail(err error) {
	for s := range a.all {
		s.buffer.Fail(err)
	}
}
