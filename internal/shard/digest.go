package shard

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"sync/atomic"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table/keyindex"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/journal"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Digest sums up all durable state, and nothing of how it lies in files. Brokers
// that have applied the same entries have the same one, whenever each of them took
// checkpoints, rewrote segments or was restarted.
type Digest [sha256.Size]byte

// Digest also reads every message that is still kept. It fails if one is deleted meanwhile.
func (s *Shard) Digest(ctx context.Context) (Digest, error) {
	var frozen machine.Frozen
	err := s.Read(s.Provisional(ctx), func(View) error {
		frozen = s.machine.Freeze()
		return nil
	})
	if frozen.State != nil {
		defer frozen.State.Close()
	}
	if err != nil {
		return Digest{}, err
	}
	return digestOf(ctx, frozen, s.Reader())
}

// DigestOf applies a whole journal to an empty machine in memory.
func DigestOf(entries [][]byte) (_ Digest, err error) {
	s, err := Open(Options{Memory: true})
	if err != nil {
		return Digest{}, err
	}
	defer func() { err = errors.Join(err, s.closeFiles()) }()
	for i, data := range entries {
		e, err := machine.DecodeEntry(journal.Index(i+1), data)
		if err == nil {
			err = s.machine.Apply(e, &s.effects)
		}
		if err != nil {
			return Digest{}, s.inEntry(e.Index, err)
		}
	}
	return s.Digest(context.Background())
}

// Entries returns the journal's entries from an index on, or from the oldest that
// it still has, and the index of the first.
func (s *Shard) Entries(from journal.Index) (first journal.Index, entries [][]byte, err error) {
	first = max(from, s.journal.First())
	for index := first; index <= s.journal.Last(); index++ {
		e, err := s.journal.Read(index)
		if err != nil {
			return 0, nil, err
		}
		entries = append(entries, e.Data[0])
	}
	return first, entries, nil
}

// digestOf reads the messages too, if it is given a reader.
func digestOf(ctx context.Context, v machine.Frozen, messages *Reader) (Digest, error) {
	d := digester{sum: sha256.New(), reader: messages}
	for key, value := range v.State.Scan(nil, nil) {
		if err := ctx.Err(); err != nil {
			return Digest{}, err
		}
		// These two are about files, and change at checkpoints.
		if table := state.Table(key[0]); table != state.Partitions && table != state.Segments {
			d.add(func(c *codec.Coder) {
				codec.Bytes(c, &key)
				codec.Bytes(c, &value)
			})
		}
	}
	for _, p := range v.Partitions {
		d.add(func(c *codec.Coder) {
			codec.Int(c, &p.Start)
			codec.Int(c, &p.End)
			codec.Int(c, &p.Pinned)
		})
	}
	err := v.State.Err()
	if messages != nil {
		for _, p := range v.Partitions {
			for from, to := range keyindex.SavedSurvivors(v.State, p.Source).Stretches(p.Start, p.End) {
				d.addRecords(p.Source, from, int(to-from))
			}
		}
		err = machine.References(v.State, d.addRecords)
	}
	return Digest(d.sum.Sum(nil)), errors.Join(err, d.err)
}

type digester struct {
	sum           hash.Hash
	scratch, body []byte
	reader        *Reader
	err           error
}

func (d *digester) add(code func(*codec.Coder)) {
	d.scratch = codec.Encode(d.scratch[:0], code)
	d.sum.Write(d.scratch)
}

func (d *digester) addRecords(source record.Source, offset record.Offset, count int) {
	var r record.Record
	var builder record.Builder
	for end := offset + record.Offset(count); offset < end && d.err == nil; offset++ {
		block, i, err := d.reader.Find(queue.Ref{Source: source, Offset: offset})
		if err != nil {
			d.err = fmt.Errorf("offset %d of partition %d of log %d: %w", offset, source.Partition, source.Log, err)
			return
		}
		// It is encoded afresh, since a rewrite changes which records share a block.
		block.Record(i, &r)
		builder.Start(d.body[:0])
		builder.Add(&r)
		d.body = builder.Finish(api.CompressionNone)
		stamp := block.Stamp
		d.add(func(c *codec.Coder) {
			codec.Int(c, &stamp.Time)
			codec.Uint(c, &stamp.Serial)
			codec.Uint(c, &stamp.Incarnation)
			codec.Uint(c, &stamp.Producer)
			codec.Uint(c, &stamp.ProducerEpoch)
			codec.Int(c, &stamp.Sequence)
			codec.Bytes(c, &d.body)
		})
	}
}

// IndexedDigest is a replica's digest as of a [machine.DigestOp] in the entry with that index. It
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
	views  chan machine.Frozen
	recent atomic.Pointer[[]IndexedDigest] // newest first
}

// offer takes the place of a view that still waits.
func (d *digests) offer(m *machine.Machine) {
	if d.views == nil {
		return
	}
	select {
	case skipped := <-d.views:
		skipped.State.Close()
	default:
	}
	d.views <- m.Freeze()
}

// RequestDigests has every replica take a digest at one place in the journal. It needs format 2.
func (s *Shard) RequestDigests(ctx context.Context) error { return s.Do(ctx, &machine.DigestOp{}) }

// Digests returns the newest few, the newest first. They go with the broker that took
// them, so none outlasts the data that it is of.
func (r *Replica) Digests() []IndexedDigest {
	if recent := r.Shard().digests.recent.Load(); recent != nil {
		return *recent
	}
	return nil
}

// Digested gets a token for each new digest, unless it holds one.
func (r *Replica) Digested() <-chan struct{} { return r.digested }

// CountComparison notes a result for [Shard.Integrity].
func (r *Replica) CountComparison(result Comparison) { r.comparisons[result].Add(1) }

func (s *Shard) runDigester() {
	for {
		select {
		case view := <-s.digests.views:
			s.digestInBackground(view)
		case <-s.running.Done():
			return
		}
	}
}

func (s *Shard) digestInBackground(view machine.Frozen) {
	defer view.State.Close()
	sum, err := digestOf(s.running, view, nil)
	if s.running.Err() != nil {
		return
	}
	if err != nil {
		s.fail(err) // the state cannot be read, as the next entry would find
		return
	}
	recent := []IndexedDigest{{view.Index, sum}}
	if older := s.digests.recent.Load(); older != nil {
		recent = append(recent, (*older)[:min(len(*older), keptDigests-1)]...)
	}
	s.digests.recent.Store(&recent)
	nudge(s.replica.digested)
}
