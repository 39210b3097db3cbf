// Package log keeps partitions of blocks in segment files.
//
//	logs/<name>@<log id>/<partition>/<first offset>.log  .idx  .timeIdx
//
// An appended block is readable at once, and durable after the next
// [Checkpoint]. [Open] returns to exactly the last checkpoint, and the caller
// replays its journal from there.
//
// A record is kept while it is at or after its partition's start, or pinned.
// Bad bytes are never served, never hide the blocks after them, and never cause
// a deletion. Where there are [Replicas], they are mended from those. Indexes are
// rebuilt when they are found wanting. Buffers, cached blocks and open files are
// bounded, and memory grows by segments, not records.
//
// There are three kinds of caller:
//
//   - The writer makes one call at a time: Create, Drop, Append, Pin, Unpin,
//     SetStart, Ripe, Tidy and Freeze. It touches no file.
//   - The keeper finishes a [Checkpoint] or runs a [Rewrite] or a [Rebuild], one
//     at a time, beside the writer but never beside Freeze.
//   - Any goroutine may read, or write a [Flush].
package log

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Options tune a [Store]. The zero value works.
type Options struct {
	// SegmentBytes is the size at which a segment is sealed: 64 MiB.
	SegmentBytes int64
	// CacheBytes bounds the blocks kept in memory for readers: 64 MiB.
	CacheBytes int64
	// OpenFiles bounds the files kept open: 128, or fewer if the process may open few.
	OpenFiles int
	// Shared, unless nil, takes the place of those two.
	Shared *Shared
	// SyncInOrder syncs one file at a time, so that a simulation can be repeated.
	SyncInOrder bool
	// Replicas, unless nil, are where damaged blocks are fetched: see [Store.RunMender].
	Replicas Replicas
	// Logger hears of damage and repairs.
	Logger *slog.Logger
}

// Store is all the logs on one disk.
type Store struct {
	loading      *semaphore.Weighted // see [Shared]
	disk         disk.Disk
	logger       *slog.Logger
	segmentBytes int64
	syncInOrder  bool
	files        *fileCache
	cache        *blockCache
	leftCache    bool // under the cache's lock
	replicas     Replicas
	damaged      damageList

	// partitions is changed by the writer, which reads it without the lock.
	partitions struct {
		sync.RWMutex
		bySource map[record.Source]*Partition
	}

	// The writer's.
	highestLog record.LogID
	changed    []*Partition // since the last Freeze
	buffers    buffers
	grown      map[*segment]int64   // since the last Freeze, and from what size
	deletions  map[string]*deletion // by key in the state
	last       *Checkpoint
	steps      int64

	spent      spentSegments
	loans      loans
	rebuilding sync.Mutex // so that many readers rebuild an index once
	syncFault  atomic.Pointer[error]
}

func newStore(d disk.Disk, o Options) *Store {
	shared := o.Shared
	if shared == nil {
		shared = NewShared(o.CacheBytes, o.OpenFiles)
	}
	s := &Store{
		loading:      shared.loading,
		cache:        &shared.cache,
		disk:         d,
		logger:       cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
		segmentBytes: cmp.Or(max(o.SegmentBytes, 0), 64<<20),
		syncInOrder:  o.SyncInOrder,
		files:        &fileCache{filePool: &shared.files, disk: d, open: map[string]*handle{}},
		replicas:     o.Replicas,
		grown:        map[*segment]int64{},
		deletions:    map[string]*deletion{},
	}
	s.damaged = damageList{byFile: map[string]*damagedSegment{}, wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	s.loans.count = map[string]int{}
	s.buffers.limit = DefaultBufferedBytes
	s.partitions.bySource = map[record.Source]*Partition{}
	s.spent.candidates = map[*segment]*candidate{}
	return s
}

// Create adds an empty partition to the log of that name, or returns the one
// that is there. Log ids rise, and a dropped source never comes back.
func (s *Store) Create(src record.Source, name string) *Partition {
	if p := s.partitions.bySource[src]; p != nil {
		return p
	}
	if s.deletions[string(partitionKey(src))] != nil {
		panic(fmt.Sprintf("log: partition %v was dropped and is created again", src))
	}
	p := &Partition{store: s, source: src, folder: partitionFolder(name, src)}
	s.steps++
	s.highestLog = max(s.highestLog, src.Log)
	p.markChanged()
	s.partitions.Lock()
	defer s.partitions.Unlock()
	s.partitions.bySource[src] = p
	return p
}

// Partition returns the partition, or nil if there is none.
func (s *Store) Partition(src record.Source) *Partition {
	s.partitions.RLock()
	defer s.partitions.RUnlock()
	return s.partitions.bySource[src]
}

// Drop deletes a partition, pinned or not. Its files, and the folders that they
// leave empty, go after the next checkpoint.
func (s *Store) Drop(src record.Source) {
	p := s.partitions.bySource[src]
	if p == nil {
		return
	}
	s.partitions.Lock()
	delete(s.partitions.bySource, src)
	s.partitions.Unlock()

	p.dropped.Store(true)
	p.discard(func(*segment) bool { return true })
	s.deletions[string(partitionKey(src))] = &deletion{partition: p}
}

// Steps counts the work that the writer has done: one for each partition or block that it has added, and each segment that it has chosen.
func (s *Store) Steps() int64 { return s.steps }

// Close waits for the reads and writes under way, and closes the files. What
// came after the last checkpoint is left for replay. It is safe to call twice.
func (s *Store) Close() error {
	s.cache.leave(s)
	return s.files.close()
}

// checkSync remembers a failed sync for good: the system may have dropped the
// bytes, and a later sync would succeed without them.
func (s *Store) checkSync(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, disk.ErrFull) {
		err = errors.New(err.Error()) // or the caller would make space and retry
	}
	err = fmt.Errorf("the logs could not be synced; restart to recover them from the journal: %w", err)
	s.syncFault.CompareAndSwap(nil, &err)
	return err
}

func (s *Store) syncFailed() error {
	if err := s.syncFault.Load(); err != nil {
		return *err
	}
	return nil
}
