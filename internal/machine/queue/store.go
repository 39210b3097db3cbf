package queue

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Pins is told of every reference that a queue takes or gives up, so that logs
// can keep just what is needed.
type Pins interface {
	Pin(source record.Source, offset record.Offset, count int)
	Unpin(source record.Source, offset record.Offset, count int)
	// AddPins takes so many references to each of some rising offsets, or gives them up if that is negative.
	AddPins(source record.Source, offsets []record.Offset, each int64)
}

// Store keeps all queues in the state store, and bounds the memory that their
// pages and selections take together.
type Store struct {
	// MemoryLimit is how many bytes of pages and selections [Store.Trim] lets stay in memory.
	MemoryLimit int
	// Format is the active one. Nothing newer is stored.
	Format format.Version
	// Slice divides the limits of all its queues.
	Slice slice.Slice
	// Reserved is where new selections get their ids, while it has any.
	Reserved Reservation

	state    *state.Store
	pins     Pins
	changed  []changedHead
	opened   []*Queue // those with pages in memory
	memory   int
	work     int // runs handled: see Meter
	scanned  int // the same for selections
	visited  int // what those two leave out: see Steps
	charged  selectionID
	droppers int // see ShareDropping
	err      error

	selections    map[selectionID]*openSelection // those in memory
	lastSelection selectionID                    // zero until it is needed

	spareRuns []Run // see Release

	scratch []Run // see arrived
	leaving handOver
	warmth  uint64 // keeps the compiler from dropping the reads of warm

	configs map[string]*api.QueueConfig // see share

	lastEvent struct { // see addEvent
		before, with History
		event        event
	}
}

// NewStore returns the queues' view of a state store.
func NewStore(s *state.Store, pins Pins) *Store {
	return &Store{MemoryLimit: DefaultMemoryLimit, Format: format.Newest, state: s, pins: pins}
}

// Open returns the queue with that id as it was saved, or else a new one.
func (s *Store) Open(id ID, config api.QueueConfig) *Queue {
	q := &Queue{id: id, store: s}
	if encoded, ok := s.state.Get(headKey(id)); ok {
		s.decode(id, encoded, q.head.code)
	}
	q.adopt(config)
	return q
}

// Remove forgets a queue, which must be [Queue.Empty].
func (s *Store) Remove(q *Queue) {
	q.unload()
	q.changed = false
	s.state.Delete(headKey(q.id))
}

// Trim moves pages out of memory if they take too much. Call it between the
// calls of queues' methods, reading ones too.
func (s *Store) Trim() { s.TrimBeside(0) }

// TrimBeside is Trim for a caller that is adding selections of so many messages to many queues.
// Those do not count, since each queue would have to load them again.
func (s *Store) TrimBeside(selected int) {
	if s.memory > s.MemoryLimit+selected*selectedBytes {
		s.unloadAll()
	}
}

// Save puts all changes in the state store.
func (s *Store) Save() {
	s.unloadAll()
	// In the order of their keys, each is put beside the one before.
	slices.SortFunc(s.changed, func(a, b changedHead) int { return cmp.Compare(a.id, b.id) })
	var encoded []byte
	for _, c := range s.changed {
		if c.queue.changed {
			encoded = codec.Encode(encoded[:0], c.queue.head.code)
			s.state.Put(headKey(c.id), bytes.Clone(encoded))
			c.queue.changed = false
		}
	}
	s.changed = nil
}

// changedHead is a queue whose head needs saving. It repeats the id, so that sorting reads no queue.
type changedHead struct {
	id    ID
	queue *Queue
}

// Err reports saved state that could not be read. No result since then counts.
func (s *Store) Err() error { return s.err }

// openFootprint is about what a queue with a page or two takes beside its runs.
const openFootprint = 512

func (s *Store) open(q *Queue) {
	q.loaded = new(loaded)
	s.opened = append(s.opened, q)
	s.memory += openFootprint
}

func (s *Store) unloadAll() {
	for _, q := range s.opened {
		q.unload()
	}
	s.unloadSelections()
	s.opened, s.memory = nil, 0
}

func (q *Queue) unload() {
	if q.loaded == nil {
		return
	}
	for id := range keyLines {
		q.shelf(id).saveAll()
	}
	q.lines().saveAll()
	q.turns().saveAll()
	q.loaded = nil
	if q.arrivals.messages == 0 {
		q.arrivals.encoded = nil
	}
}

func (s *Store) decode(id ID, encoded []byte, code func(*codec.Coder)) {
	if err := codec.Decode(encoded, code); err != nil {
		s.reject(fmt.Errorf("queue %d: %w", id, err))
	}
}

func (s *Store) reject(err error) {
	if s.err == nil {
		s.err = fmt.Errorf("%w: %w", state.ErrDamaged, err)
	}
}

func headKey(id ID) state.Key { return state.QueueHeads.Key().Uint64(uint64(id)) }

func (h *head) code(c *codec.Coder) {
	codec.Bool(c, &h.paused)
	codec.Bool(c, &h.filling)
	codec.Bool(c, &h.hasCopies)
	codec.Uint(c, &h.nextSeq)
	codec.Uint(c, &h.nextHistorySeq)
	codec.Uint(c, &h.nextDeliverySeq)
	codec.Nested(c, func(c *codec.Coder) {
		for i := range h.sizes[:tenantLines] {
			codec.Int(c, &h.sizes[i])
		}
	})
	for _, count := range []*int64{&h.bytes, &h.received, &h.completed, &h.expired, &h.dropped, &h.purged} {
		codec.Int(c, count)
	}
	codec.Slice(c, &h.holds, codeHold)
	codec.Nested(c, h.leases.code)
	codec.Slice(c, &h.settled, codeSettledRange)
	codec.Int(c, &h.firstDue)
	codec.Int(c, &h.nextExpiry)
	codec.Int(c, &h.calmUntil)
	codec.Slice(c, &h.chores, func(c *codec.Coder, s *Sweep) { codec.Nested(c, s.Code) })
	codec.Since(c, format.V2, func(c *codec.Coder) {
		codeExpendables(c, &h.expendables)
		h.arrivals.code(c)
		codec.Int(c, &h.sizes[tenantLines])
		codeFairness(c, &h.fairness)
		codec.Int(c, &h.emptyAt)
		codeDeadLetters(c, &h.dead)
		codec.Int(c, &h.deadLettered)
		codec.Int(c, &h.moved)
	})
}

// DefaultMemoryLimit is the MemoryLimit of a new [Store].
const DefaultMemoryLimit = 32 << 20
