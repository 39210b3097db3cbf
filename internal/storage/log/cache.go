package log

import (
	containers "container/list"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// runBytes is the footprint up to which appended blocks share a run.
const runBytes = 64 << 10

// run is neighbouring verified blocks, which answer for the offsets from one up
// to another. Caching runs keeps the bookkeeping small however small blocks are.
type run struct {
	partition *Partition
	from, to  record.Offset
	blocks    []*record.Block
	ends      []record.Offset // of the blocks, so that a search reads none of them
	bytes     int64
	used      atomic.Bool // since eviction last passed it
	queued    *containers.Element
}

// blockCache holds the runs of all partitions, of any number of stores, within one budget, and evicts by
// second chance, so that a hit needs only the read lock.
//
// Always: a partition's runs are sorted and do not overlap.
type blockCache struct {
	limit int64

	mu    sync.RWMutex
	bytes int64
	queue containers.List // of *run
}

// runAfter returns the position of p's first run that ends after o.
func runAfter(p *Partition, o record.Offset) int {
	if n := len(p.runs); n > 0 && p.runs[n-1].from <= o && o < p.runs[n-1].to {
		return n - 1
	}
	return sort.Search(len(p.runs), func(i int) bool { return p.runs[i].to > o })
}

// blockAfter returns the position of the first block that ends after o.
func blockAfter(blocks []*record.Block, o record.Offset) int {
	return sort.Search(len(blocks), func(i int) bool { return blocks[i].End() > o })
}

func (c *blockCache) find(p *Partition, o record.Offset) *record.Block {
	c.mu.RLock()
	defer c.mu.RUnlock()
	r := useRun(p, o)
	if r == nil {
		return nil
	}
	i, _ := slices.BinarySearch(r.ends, o+1)
	return r.blocks[i]
}

// useRun returns the run that answers for an offset, or nil.
func useRun(p *Partition, o record.Offset) *run {
	i := runAfter(p, o)
	if i == len(p.runs) || o < p.runs[i].from {
		return nil
	}
	r := p.runs[i]
	if !r.used.Load() {
		r.used.Store(true)
	}
	return r
}

// MaxCached is the most places that [Store.Cached] takes.
const MaxCached = 32

// Cached sets each block to the one that answers for the source and offset beside it, or to nil if that would have
// to be loaded. All take each step together, so that their misses of the CPU's cache overlap (the row "fair" of bench).
func (s *Store) Cached(sources []record.Source, offsets []record.Offset, blocks []*record.Block) {
	var partitions [MaxCached]*Partition
	s.partitions.RLock()
	for i, source := range sources {
		partitions[i] = s.partitions.bySource[source]
	}
	s.partitions.RUnlock()

	s.cache.mu.RLock()
	defer s.cache.mu.RUnlock()
	var runs [MaxCached]*run
	for i, o := range offsets {
		if p := partitions[i]; p != nil {
			runs[i] = useRun(p, o)
		}
	}
	var places [MaxCached]int
	for i, o := range offsets {
		if r := runs[i]; r != nil && r.ends[0] <= o {
			places[i] = 1
		}
	}
	for i, o := range offsets {
		if places[i] > 0 {
			places[i], _ = slices.BinarySearch(runs[i].ends, o+1)
		}
	}
	for i := range offsets {
		blocks[i] = nil
		if r := runs[i]; r != nil {
			blocks[i] = r.blocks[places[i]]
		}
	}
}

// extend adds the newest block of a partition.
func (c *blockCache) extend(p *Partition, b *record.Block) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p.store.leftCache {
		return
	}
	n := len(p.runs)
	if n == 0 || p.runs[n-1].to != b.Base || p.runs[n-1].bytes >= runBytes {
		c.start(p, n, b.Base)
		n++
	}
	c.grow(p.runs[n-1], b)
	c.trim(p.runs[n-1])
}

// insert adds neighbouring blocks that were read for the sake of offset o, and
// answer from an offset on. It takes those that fit the hole around o.
func (c *blockCache) insert(p *Partition, o, from record.Offset, blocks []*record.Block) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p.store.leftCache {
		return
	}
	i := runAfter(p, o)
	if i < len(p.runs) {
		if p.runs[i].from <= o {
			return
		}
		blocks = blocks[:blockAfter(blocks, p.runs[i].from)]
	}
	if i > 0 {
		from = max(from, p.runs[i-1].to)
	}
	r := c.start(p, i, from)
	for _, b := range blocks[blockAfter(blocks, from):] {
		c.grow(r, b)
	}
	c.trim(r)
}

func (c *blockCache) start(p *Partition, i int, from record.Offset) *run {
	r := &run{partition: p, from: from}
	r.queued = c.queue.PushBack(r)
	p.runs = slices.Insert(p.runs, i, r)
	return r
}

func (c *blockCache) grow(r *run, b *record.Block) {
	size := int64(b.Footprint())
	r.blocks, r.ends, r.to = append(r.blocks, b), append(r.ends, b.End()), b.End()
	r.bytes += size
	c.bytes += size
}

// trim spares the newest run, or a block larger than the cache would be read
// again for each of its records.
func (c *blockCache) trim(newest *run) {
	for c.bytes > c.limit && c.queue.Len() > 1 {
		r := c.queue.Front().Value.(*run)
		if r == newest || r.used.Swap(false) {
			c.queue.MoveToBack(r.queued)
		} else {
			c.remove(r.partition, r.from, r.to)
		}
	}
}

// purge forgets the runs that touch a range of offsets.
func (c *blockCache) purge(p *Partition, from, to record.Offset) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !p.store.leftCache {
		c.remove(p, from, to)
	}
}

// leave lets go of a closing store's runs. They stay with its partitions for the reads
// that are under way, and are collected with those.
func (c *blockCache) leave(s *Store) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.leftCache = true
	for e := c.queue.Front(); e != nil; {
		r := e.Value.(*run)
		e = e.Next()
		if r.partition.store == s {
			c.bytes -= r.bytes
			c.queue.Remove(r.queued)
		}
	}
}

func (c *blockCache) remove(p *Partition, from, to record.Offset) {
	first := runAfter(p, from)
	last := first
	for ; last < len(p.runs) && p.runs[last].from < to; last++ {
		c.bytes -= p.runs[last].bytes
		c.queue.Remove(p.runs[last].queued)
	}
	p.runs = slices.Delete(p.runs, first, last)
}

// DefaultCacheBytes bounds the cache of a store that is given no bound.
const DefaultCacheBytes = 64 << 20
