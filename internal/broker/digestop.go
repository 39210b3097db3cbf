package broker

import (
	"context"
	"math/bits"
	"sync/atomic"

	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/journal"
	"github.com/fanlog/fanlog/internal/record"
)

// IndexedDigest is a replica's digest as of a [digestOp] in the entry with that index. It
// has the running sum of the appended blocks in place of the messages themselves.
type IndexedDigest struct {
	Index journal.Index
	Sum   Digest
}

// keptDigests lets replicas that are a round or two apart find an index in common.
const keptDigests = 3

// Comparison is the result of comparing a replica's digest with the others'.
type Comparison int

// The results.
const (
	// DigestEqual means that a majority has the same digest.
	DigestEqual Comparison = iota
	// DigestDifferent means that a majority has one other digest.
	DigestDifferent
	// DigestDisputed means that the digests differ, and none has a majority.
	DigestDisputed
	ComparisonCount
)

// digests passes views from apply to the goroutine that sums them, and keeps its results.
type digests struct {
	// views holds the newest that waits. It is nil except on a replica that has recovered.
	views  chan digestView
	recent atomic.Pointer[[]IndexedDigest] // newest first
}

// RequestDigests has every replica take a digest at one place in the journal. It needs format 2.
func (b *Broker) RequestDigests(ctx context.Context) error { return b.do(ctx, &digestOp{}) }

// Digests returns the newest few, the newest first. They go with the broker that took
// them, so none outlasts the data that it is of.
func (r *Replica) Digests() []IndexedDigest {
	if recent := r.Broker().digests.recent.Load(); recent != nil {
		return *recent
	}
	return nil
}

// Digested gets a token for each new digest, unless it holds one.
func (r *Replica) Digested() <-chan struct{} { return r.digested }

// CountComparison notes a result for [Broker.Integrity].
func (r *Replica) CountComparison(result Comparison) { r.comparisons[result].Add(1) }

// digestOp changes nothing. It marks where replicas take their digests.
type digestOp struct{}

func (*digestOp) kind() opKind { return opDigest }

func (*digestOp) code(*codec.Coder) {}

func (*digestOp) apply(m *machine) error {
	if m.digests.views == nil {
		return nil
	}
	select {
	case skipped := <-m.digests.views:
		skipped.state.Close()
	default:
	}
	m.digests.views <- m.takeDigestView()
	return nil
}

func (b *Broker) runDigester() {
	for {
		select {
		case view := <-b.digests.views:
			b.digestInBackground(view)
		case <-b.running.Done():
			return
		}
	}
}

func (b *Broker) digestInBackground(view digestView) {
	defer view.state.Close()
	sum, err := view.sum(b.running, nil)
	if b.running.Err() != nil {
		return
	}
	if err != nil {
		b.fail(err) // the state cannot be read, as the next entry would find
		return
	}
	recent := []IndexedDigest{{view.index, sum}}
	if older := b.digests.recent.Load(); older != nil {
		recent = append(recent, (*older)[:min(len(*older), keptDigests-1)]...)
	}
	b.digests.recent.Store(&recent)
	nudge(b.replica.digested)
}

// sumAppended adds a block to the running sum, which begins with format 2.
func (m *machine) sumAppended(source record.Source, b *record.Block) {
	if m.format == format.V1 {
		return
	}
	const prime = 0x100000001b3 // FNV's
	for _, n := range [...]uint64{uint64(source.Log)<<32 | uint64(source.Partition), uint64(b.Base), uint64(b.Time), b.Serial, b.Producer, uint64(b.Checksum())} {
		m.appended = bits.RotateLeft64((m.appended^n)*prime, 29)
	}
}
