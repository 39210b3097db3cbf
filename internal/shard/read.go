package shard

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// View reads all of the machine, and who is using it. It may be used only until the read returns.
type View struct {
	machine.View
	// Now is the shard's time when the read began.
	Now record.Time
	s   *Shard
}

func (s *Shard) view() View { return View{s.machine.View(), s.clock.now(), s} }

// Read runs read between entries, or between the steps of a long one, so it should be brief. It is
// confirmed as the context says.
func (s *Shard) Read(ctx context.Context, read func(View) error) error {
	return s.ReadIn(ctx, "", read)
}

// ReadIn is Read for a caller that must see all or nothing of each publish to a namespace.
func (s *Shard) ReadIn(ctx context.Context, namespace string, read func(View) error) error {
	return s.read(ctx, func() error {
		if err := s.lockBetweenPublishes(ctx, namespace); err != nil {
			return err
		}
		defer s.mu.Unlock()
		if err := s.Running(ctx); err != nil {
			return err
		}
		err := read(s.view())
		s.machine.Trim()
		if fault := s.machine.Damage(); fault != nil {
			s.fail(fault)
			return context.Cause(s.running)
		}
		return err
	})
}

// Lookup is like Read for the catalog alone, and does not wait for apply.
func (s *Shard) Lookup(ctx context.Context, read func(machine.Catalog) error) error {
	return s.read(ctx, func() error {
		if err := s.Running(ctx); err != nil {
			return err
		}
		s.catalog.RLock()
		defer s.catalog.RUnlock()
		began := time.Since(s.mu.made)
		err := read(s.machine.Catalog())
		now := time.Since(s.mu.made)
		s.catalog.longest.note(now, int64(now-began))
		return err
	})
}

// locked is Read for the shard's own jobs, which go on while it stops.
func (s *Shard) locked(use func(View)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use(s.view())
}

// Quotas returns a namespace's, from this node's own copy. It takes no lock.
func (s *Shard) Quotas(namespace string) api.Quotas { return s.machine.Catalog().Quotas(namespace) }

// ShareOfQuotas returns the part of them that this shard holds its clients to. It takes no lock.
func (s *Shard) ShareOfQuotas(namespace string) api.Quotas {
	return s.machine.Catalog().ShareOfQuotas(namespace)
}

// Doubt is [machine.Catalog.Doubt]. It takes no lock.
func (s *Shard) Doubt() string { return s.machine.Catalog().Doubt() }

// CheckAligned is [machine.Catalog.CheckAligned]. It takes no lock.
func (s *Shard) CheckAligned() error { return s.machine.Catalog().CheckAligned() }

// Format returns the active format, which never changes while the shard serves.
func (s *Shard) Format() format.Version {
	s.catalog.RLock()
	defer s.catalog.RUnlock()
	return s.machine.Catalog().Format()
}

// IsReplica reports whether the shard is part of a cluster.
func (s *Shard) IsReplica() bool { return s.replica != nil }

// Partition returns the log of one, or nil if there is none. It needs no lock.
func (s *Shard) Partition(source record.Source) *log.Partition { return s.logs.Partition(source) }

// Reader finds messages in logs, with no lock held. It remembers a block for
// each of several partitions, since a queue's messages alternate between them.
type Reader struct {
	logs   *log.Store
	recent [recentBlocks]struct {
		source record.Source
		block  *record.Block
	}
	// warmed has the block of each grant that was last warmed, or nil.
	warmed [log.MaxCached]*record.Block
	warmth int // keeps the compiler from dropping the reads of warm
}

const recentBlocks = 32

func recentSlot(source record.Source) uint32 {
	return (uint32(source.Log)*7 + source.Partition) % recentBlocks
}

// Forget lets go of the blocks that r remembers.
func (r *Reader) Forget() {
	clear(r.recent[:])
	clear(r.warmed[:])
}

// Reader returns a new one.
func (s *Shard) Reader() *Reader { return &Reader{logs: s.logs} }

// Find returns the block that holds a message, and its index there.
func (r *Reader) Find(ref queue.Ref) (*record.Block, int, error) {
	recent := &r.recent[recentSlot(ref.Source)]
	if block := recent.block; block != nil && recent.source == ref.Source {
		if i, ok := block.Index(ref.Offset); ok {
			return block, i, nil
		}
	}
	p := r.logs.Partition(ref.Source)
	if p == nil || ref.Offset < 0 {
		return nil, 0, log.ErrGone
	}
	block, err := p.Read(ref.Offset)
	if err != nil {
		return nil, 0, err
	}
	if block == nil {
		return nil, 0, log.ErrGone
	}
	recent.source, recent.block = ref.Source, block
	if i, ok := block.Index(ref.Offset); ok {
		return block, i, nil
	}
	return nil, 0, log.ErrGone
}

// warm reads a little of the first message of each grant, if it is cached.
func (r *Reader) warm(grants *[log.MaxCached]queue.Grant) {
	var sources [log.MaxCached]record.Source
	var offsets [log.MaxCached]record.Offset
	for i := range grants {
		ref := grants[i].Ref(0)
		sources[i], offsets[i] = ref.Source, ref.Offset
	}
	r.logs.Cached(sources[:], offsets[:], r.warmed[:])
	r.warmth += record.Warm(r.warmed[:], offsets[:])
}

// turnTo precedes the Find of each of a pull's grants, in order. Many grants are mostly those of
// keys or tenants, whose messages are scattered, and so they are warmed a batch at a time.
func (r *Reader) turnTo(grants []queue.Grant, n int) {
	i := n % log.MaxCached
	if i == 0 && len(grants)-n >= log.MaxCached {
		r.warm((*[log.MaxCached]queue.Grant)(grants[n:]))
	}
	if block := r.warmed[i]; block != nil {
		source := grants[n].Ref(0).Source
		recent := &r.recent[recentSlot(source)]
		recent.source, recent.block, r.warmed[i] = source, block, nil
	}
}

// SkipDamage returns the offset after the damage that err reports, if it does.
func SkipDamage(err error) (record.Offset, bool) {
	if damage, ok := errors.AsType[*log.DamageError](err); ok {
		return damage.To, true
	}
	return 0, false
}

// IsUnreadable reports whether an error is that of a damaged message, for good or for now.
func IsUnreadable(err error) bool {
	return errors.Is(err, api.ErrDamaged) || errors.Is(err, log.ErrMending)
}

// RefsOf returns where messages are stored, sorted. It leaves out the ids that
// another incarnation gave to other messages.
func (s *Shard) RefsOf(ids []api.ID) []queue.Ref {
	var refs []queue.Ref
	r := s.Reader()
	for _, id := range ids {
		incarnation, source, offset := record.SplitID(id)
		ref := queue.Ref{Source: source, Offset: offset}
		if block, _, err := r.Find(ref); (err == nil && block.Incarnation == incarnation) || IsUnreadable(err) {
			refs = append(refs, ref)
		}
	}
	slices.SortFunc(refs, queue.CompareRefs)
	return slices.Compact(refs)
}

// Now returns the broker's time, by which leases, schedules and retention go.
func (s *Shard) Now() record.Time { return s.clock.now() }

// Ahead returns how far that is ahead of the wall clock.
func (s *Shard) Ahead() time.Duration {
	_, ahead := s.clock.read()
	return ahead
}
