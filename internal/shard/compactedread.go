package shard

import (
	"context"
	"errors"
	"math"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table/keyindex"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Log is a partition as readers see it: without what compaction has removed, although a queue
// may keep that on disk. It is for one call.
type Log struct {
	*log.Partition
	s *Shard
	// window is nil unless some of it has been compacted.
	window *keyindex.Window
}

// Log opens one.
func (s *Shard) Log(p *log.Partition) Log {
	if p.Horizon() == 0 {
		return Log{Partition: p}
	}
	return Log{p, s, new(keyindex.Window)}
}

// Read is [log.Partition.Read], but may return a part of a block, or nil before a gap that
// reaches the end. Below the horizon it takes the shard's lock, once for thousands of offsets.
func (l Log) Read(o record.Offset) (*record.Block, error) {
	w := l.window
	if w == nil || o >= l.Horizon() {
		return l.Partition.Read(o)
	}
	for o < l.Horizon() {
		if o < w.From || o >= w.To {
			l.s.locked(func(v View) { *w = v.Survivors(l.Source()).Window(o) })
			if err := l.s.state.Err(); err != nil {
				return nil, err
			} else if w.To <= o {
				return nil, log.ErrGone // with its topic
			}
		}
		o = w.Next(o)
		if o == w.To {
			continue
		}
		b, err := l.Partition.Read(o)
		if b == nil {
			return nil, err
		}
		if part := b.Part(o, w.To, w.Has); part.Len() > 0 {
			return part, nil
		}
		o++ // it has been replaced and freed since, or a repair has taken it
	}
	b, err := l.Partition.Read(o)
	if b == nil {
		return nil, err
	}
	return b.Part(o, b.End(), func(record.Offset) bool { return true }), nil
}

// CountMessages returns how many a partition has for readers.
func (s *Shard) CountMessages(p *log.Partition) int64 { return s.CountMessagesFrom(p, 0) }

// CountMessagesFrom is the same from an offset on.
func (s *Shard) CountMessagesFrom(p *log.Partition, from record.Offset) (count int64) {
	if p.Horizon() <= from {
		return p.Count(from)
	}
	s.locked(func(v View) {
		if s.logs.Partition(p.Source()) != nil {
			count = v.CountMessagesFrom(p.Source(), from)
		}
	})
	return count
}

// maxUnindexedBytes is how much of a topic's newest records a look-up reads for itself, each
// counting as unindexedOverhead more. If the index lacks more, the look-up waits for it.
const maxUnindexedBytes, unindexedOverhead = 1 << 20, 128

var errFarBehind = errors.New("the index is far behind")

// Newest returns the last record that a compacted topic has of a key, in whichever partition. It
// may be a tombstone.
func (s *Shard) Newest(ctx context.Context, t machine.Topic, key []byte) (r api.Record, found bool, err error) {
	const tries = 3
	for try, most := 0, maxUnindexedBytes; try < tries; try, most = try+1, math.MaxInt {
		r, found, err = s.findNewest(ctx, t, key, most)
		if errors.Is(err, errFarBehind) {
			_ = s.compactor.index(ctx, t.ID()) // what it cannot index, the next try reads
		} else if !errors.Is(err, log.ErrGone) { // or it has just been replaced
			return r, found, err
		}
	}
	return r, false, nil
}

func (s *Shard) findNewest(ctx context.Context, t machine.Topic, key []byte, most int) (r api.Record, found bool, err error) {
	var (
		hash   = keyindex.HashOf(key)
		source record.Source
		newest keyindex.Entry
		tails  []machine.Span
	)
	err = s.Read(ctx, func(v View) error {
		if t.Deleted() {
			return machine.NoTopic(t.Name())
		} else if !t.Config().Cleanup.Compacts() {
			return api.ErrInvalid.Withf("topic %q has no index of its keys, as it is not compacted: read it, or set its cleanup to compact", t.Name())
		}
		source, newest, found = v.NewestIndexed(t, hash)
		tails = v.Unindexed(t.ID())
		return nil
	})
	for i := 0; i < len(tails) && err == nil; i++ {
		p := s.logs.Partition(tails[i].Source)
		if p == nil {
			return r, false, log.ErrGone
		}
		_, err = eachRecord(ctx, p, tails[i], func(b *record.Block, i int) bool {
			own, value := b.KeyValue(i)
			if own != nil && string(own) == string(key) {
				if e, _ := keyindex.EntryOf(b, i); !found || e.After(newest) {
					source, newest, found = p.Source(), e, true
				}
			}
			most -= len(own) + len(value) + unindexedOverhead
			return most >= 0
		})
		if most < 0 {
			err = errFarBehind
		}
	}
	if err != nil || !found {
		return r, false, err
	}
	r, err = s.export(ctx, queue.Ref{Source: source, Offset: newest.Offset})
	return r, err == nil, err
}

// export reads one message, once the memory budget allows it.
func (s *Shard) export(ctx context.Context, ref queue.Ref) (api.Record, error) {
	allowance := NewAllowance(ctx)
	for {
		var r api.Record
		b, i, err := s.Reader().Find(ref)
		if err != nil {
			return r, err
		}
		b.Export(i, ref.Source, &r)
		if allowance.Take(b, ref.Source, i, 1, &r) == 1 {
			return r, nil
		}
		if err := allowance.Await(); err != nil {
			return api.Record{}, err
		}
	}
}
