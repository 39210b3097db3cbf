package queue

import (
	"encoding/binary"
	"slices"

	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// maxPageItems trades the cost of a key for each page against that of
// rewriting a page for one item.
const maxPageItems = 128

// maxGrowingPages is how many full pages a list keeps in memory as it grows at its end.
// Further ones will not be read soon, and saving each at once spares apply the
// long pause of saving them all together.
const maxGrowingPages = 1024

// paged is a list of items sorted by place. Its pages are loaded on demand, and
// stay in memory until the store is next flushed.
type paged[T any] struct {
	q  *Queue
	id shelfID
	*layout[T]
}

// layout is what paging needs to know of a kind of item.
type layout[T any] struct {
	last      func(*T) place
	footprint func(*T) int // in memory
	code      func(*codec.Coder, *[]T)
	isHole    func(*T) bool // nil if its pages never have holes
	pages     func(*loaded, shelfID) *[]loadedPage[T]
}

// page is a stretch of a list. It holds the places after the page before it,
// up to high, and is stored under high. The last page's is lastPlace.
//
// Always: items is sorted, neither end of it is a hole, and only the last page may be empty.
type page[T any] struct {
	items   []T
	high    place
	low     place // the lowest place that is known to belong here
	stored  bool  // the state store has a version of it
	changed bool
	holes   uint8 // among the items
	found   uint8 // where the last search has ended, since a removal mostly follows one for the same place
}

// loaded is the pages of one queue that are in memory, sorted.
type loaded struct {
	shelves [keyLines][]loadedPage[Run]
	lines   [shelfCount - keyLines][]loadedPage[place]
	// last has the index of each list's page that was last found, other than its first.
	last [shelfCount]uint16
}

// loadedPage repeats a page's high, so that a search reads no page but the right one.
type loadedPage[T any] struct {
	high place
	page *page[T]
}

// A page's key is its table, queue id (8 bytes), shelf (1), rank (8) and seq (8).
const shelfByte = 1 + 8

func shelfKey(id ID, s shelfID) state.Key {
	return state.QueuePages.Key().Uint64(uint64(id)).Byte(byte(s))
}

func pageKey(id ID, s shelfID, high place) state.Key {
	return shelfKey(id, s).Uint64(high.rank).Uint64(uint64(high.seq))
}

// page returns the page that at belongs to.
func (l paged[T]) page(at place) *page[T] {
	if l.q.loaded == nil {
		l.q.store.open(l.q)
	}
	pages := l.pages(l.q.loaded, l.id)
	i := reachingFrom(*pages, at, &l.q.loaded.last[l.id])
	if i < len(*pages) && !at.before((*pages)[i].page.low) {
		return (*pages)[i].page
	}

	found, encoded := l.storedPage(at)
	if i < len(*pages) && !found.high.before((*pages)[i].high) {
		(*pages)[i].page.low = at
		return (*pages)[i].page
	}
	if runs, ok := any(&found.items).(*[]Run); ok {
		*runs = l.q.store.takeSpareRuns()
	}
	l.q.store.decode(l.q.id, encoded, func(c *codec.Coder) { l.code(c, &found.items) })
	for i := range found.items {
		l.q.store.memory += l.footprint(&found.items[i])
	}
	*pages = slices.Insert(*pages, i, loadedPage[T]{found.high, found})
	return found
}

// reaching returns the index of the first page that reaches at.
func reaching[T any](pages []loadedPage[T], at place) int {
	low := 0
	for n := len(pages); n > 0; n /= 2 {
		low += (n - n/2) & -pages[low+n/2].high.below(at)
	}
	return low
}

// reachingFrom is reaching, but first tries the front and the page that was found last, where most places are.
func reachingFrom[T any](pages []loadedPage[T], at place, last *uint16) int {
	if len(pages) == 0 || !pages[0].high.before(at) {
		return 0
	}
	if i := int(*last); i > 0 && i < len(pages) && !pages[i].high.before(at) && pages[i-1].high.before(at) {
		return i
	}
	i := reaching(pages, at)
	*last = uint16(i)
	return i
}

// storedPage finds the first stored page that reaches at, and its items still
// encoded. Past them all lies an empty last page.
func (l paged[T]) storedPage(at place) (*page[T], []byte) {
	if l.q.paged(l.id) == 0 {
		return &page[T]{high: lastPlace}, nil
	}
	key, encoded, ok := l.q.store.state.Seek(pageKey(l.q.id, l.id, at), shelfKey(l.q.id, l.id))
	if !ok {
		return &page[T]{low: at, high: lastPlace}, nil
	}
	high := place{binary.BigEndian.Uint64(key[shelfByte+1:]), Seq(binary.BigEndian.Uint64(key[shelfByte+9:]))}
	return &page[T]{low: at, high: high, stored: true}, encoded
}

// put inserts an item in a page that has room or no holes, and splits the page if that fills it.
func (l paged[T]) put(p *page[T], i int, item T) {
	p.changed = true
	left, atEnd := []T(nil), i == maxPageItems
	if atEnd { // most items arrive in order, and then it pays to leave full pages behind
		left, p.items, i = p.items, make([]T, 0, maxPageItems), 0
	}
	p.items = slices.Insert(p.items, i, item)
	l.q.store.memory += l.footprint(&p.items[i])
	if len(p.items) > maxPageItems {
		left = slices.Clone(p.items[:maxPageItems/2])
		p.items = slices.Delete(p.items, 0, len(left))
	}
	if left != nil {
		l.splitOff(p, left, atEnd)
	}
}

// splitOff makes a page of what were the first items of p.
func (l paged[T]) splitOff(p *page[T], items []T, atEnd bool) {
	left := &page[T]{items: items, low: p.low, high: l.last(&items[len(items)-1]), changed: true}
	p.low = left.high.next()
	pages := l.pages(l.q.loaded, l.id)
	if atEnd && p.high == lastPlace && len(*pages) >= maxGrowingPages && l.q.sizes[l.id] >= maxGrowingPages*maxPageItems {
		l.putAway(left)
		return
	}
	*pages = slices.Insert(*pages, reaching(*pages, p.high), loadedPage[T]{left.high, left})
}

// putAway saves a page that is not among the loaded ones.
func (l paged[T]) putAway(p *page[T]) {
	l.save(p)
	for i := range p.items {
		l.q.store.memory -= l.footprint(&p.items[i])
	}
}

// erase deletes an item from a page, and the page if that empties it.
func (l paged[T]) erase(p *page[T], i int) {
	l.q.store.memory -= l.footprint(&p.items[i])
	p.changed = true
	if i == 0 && len(p.items) > 1 && !l.id.holdsLines() { // a page of lines will need its room again
		p.items = p.items[1:]
		return
	}
	p.items = slices.Delete(p.items, i, i+1)
	if len(p.items) > 0 || p.high == lastPlace {
		return
	}
	l.save(p)
	pages := l.pages(l.q.loaded, l.id)
	at := reaching(*pages, p.high)
	if at+1 < len(*pages) && (*pages)[at+1].page.low == p.high.next() {
		(*pages)[at+1].page.low = p.low
	}
	*pages = slices.Delete(*pages, at, at+1)
}

// save brings the state store's version of a page up to date.
func (l paged[T]) save(p *page[T]) {
	switch {
	case !p.changed:
	case len(p.items) > 0:
		l.closeHoles(p)
		encoded := codec.Encode(make([]byte, 0, 16+3*len(p.items)), func(c *codec.Coder) { l.code(c, &p.items) })
		l.q.store.state.Put(pageKey(l.q.id, l.id, p.high), encoded)
	case p.stored:
		l.q.store.state.Delete(pageKey(l.q.id, l.id, p.high))
	}
	p.stored, p.changed = len(p.items) > 0, false
}

func (l paged[T]) saveAll() {
	for _, p := range *l.pages(l.q.loaded, l.id) {
		l.save(p.page)
	}
}
