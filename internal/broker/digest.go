package broker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/disk"
	"github.com/fanlog/fanlog/internal/journal"
	"github.com/fanlog/fanlog/internal/log"
	"github.com/fanlog/fanlog/internal/queue"
	"github.com/fanlog/fanlog/internal/record"
	"github.com/fanlog/fanlog/internal/state"
)

// Digest sums up all durable state, and nothing of how it lies in files. Brokers
// that have applied the same entries have the same one, whenever each of them took
// checkpoints, rewrote segments or was restarted.
type Digest [sha256.Size]byte

// Digest also reads every message that is still kept. It fails if one is deleted meanwhile.
func (b *Broker) Digest(ctx context.Context) (Digest, error) {
	var view digestView
	err := b.view(ctx, func() error {
		view = b.takeDigestView()
		return nil
	})
	if view.state != nil {
		defer view.state.Close()
	}
	if err != nil {
		return Digest{}, err
	}
	return view.sum(ctx, b.reader())
}

// Entries returns the journal's entries from an index on, or from the oldest that
// it still has, and the index of the first.
func (b *Broker) Entries(from journal.Index) (first journal.Index, entries [][]byte, err error) {
	first = max(from, b.journal.First())
	for index := first; index <= b.journal.Last(); index++ {
		e, err := b.journal.Read(index)
		if err != nil {
			return 0, nil, err
		}
		entries = append(entries, e.Data[0])
	}
	return first, entries, nil
}

// DigestOf applies a whole journal to an empty machine in memory.
func DigestOf(entries [][]byte) (Digest, error) {
	saved, err := state.Open(state.NewMemory(nil))
	if err != nil {
		return Digest{}, err
	}
	defer saved.Close()
	m := newMachine(saved)
	if m.logs, err = log.Open(disk.NewMemory(), saved, log.Options{}); err != nil {
		return Digest{}, err
	}
	defer m.logs.Close()
	err = m.loadCatalog()
	for i := 0; i < len(entries) && err == nil; i++ {
		var e *entry
		if e, err = decodeEntry(journal.Index(i+1), entries[i]); err == nil {
			err = m.applyEntry(e)
		}
	}
	if err != nil {
		return Digest{}, fmt.Errorf("replaying entry %d: %w", m.applied+1, err)
	}
	view := m.takeDigestView()
	defer view.state.Close()
	return view.sum(context.Background(), &reader{logs: m.logs})
}

// digestView is the machine at one moment, to be summed with no lock held.
type digestView struct {
	index      journal.Index
	state      *state.Snapshot
	partitions []partitionView
}

type partitionView struct {
	source     record.Source
	start, end record.Offset
	pinned     int64
}

// takeDigestView costs about as much as freezing a checkpoint, and reads no file.
func (m *machine) takeDigestView() digestView {
	m.save()
	v := digestView{index: m.applied, state: m.state.LiveSnapshot()}
	for _, id := range slices.Sorted(maps.Keys(m.topics)) {
		for i := range m.topics[id].config.Partitions {
			p := m.logs.Partition(m.topics[id].source(i))
			v.partitions = append(v.partitions, partitionView{p.Source(), p.Start(), p.End(), p.Pinned()})
		}
	}
	return v
}

// sum reads the messages too, if it is given a reader.
func (v digestView) sum(ctx context.Context, messages *reader) (Digest, error) {
	d := digester{sum: sha256.New(), reader: messages}
	for key, value := range v.state.Scan(nil, nil) {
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
	for _, p := range v.partitions {
		d.add(func(c *codec.Coder) {
			codec.Int(c, &p.start)
			codec.Int(c, &p.end)
			codec.Int(c, &p.pinned)
		})
	}
	err := v.state.Err()
	if messages != nil {
		for _, p := range v.partitions {
			d.addRecords(p.source, p.start, int(p.end-p.start))
		}
		err = queue.References(v.state, d.addRecords)
	}
	return Digest(d.sum.Sum(nil)), errors.Join(err, d.err)
}

type digester struct {
	sum           hash.Hash
	scratch, body []byte
	reader        *reader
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
		block, i, err := d.reader.find(queue.Ref{Source: source, Offset: offset})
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
