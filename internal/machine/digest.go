package machine

import (
	"maps"
	"math/bits"
	"slices"

	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/journal"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// DigestOp changes nothing. It marks where replicas take their digests.
type DigestOp struct{}

func (*DigestOp) code(*codec.Coder) {}

func (*DigestOp) apply(m *Machine) error {
	m.out.Digest = true
	return nil
}

// Frozen is the machine at one moment, to be read while it goes on. Its state must be closed.
type Frozen struct {
	Index      journal.Index
	State      *state.Snapshot
	Partitions []FrozenPartition
}

// FrozenPartition is what the state does not tell of a partition between checkpoints.
type FrozenPartition struct {
	Source     record.Source
	Start, End record.Offset
	Pinned     int64
}

// Freeze costs about as much as beginning a checkpoint, and reads no file.
func (m *Machine) Freeze() Frozen {
	m.Save()
	f := Frozen{Index: m.applied, State: m.state.LiveSnapshot()}
	for _, id := range slices.Sorted(maps.Keys(m.topics)) {
		for i := range m.topics[id].config.Partitions {
			p := m.logs.Partition(m.topics[id].source(i))
			f.Partitions = append(f.Partitions, FrozenPartition{p.Source(), p.Start(), p.End(), p.Pinned()})
		}
	}
	return f
}

// Header returns the index and the format of a saved state.
func Header(saved state.Reader) (journal.Index, format.Version, error) {
	var m meta
	value, _ := saved.Get(state.Meta.Key())
	err := codec.Decode(value, m.code)
	return m.applied, m.format, err
}

// sumAppended adds a block to the running sum, which begins with format 2. The order of adding
// does not matter, since blocks may pass those of a [LongEntry].
func (m *Machine) sumAppended(source record.Source, b *record.Block) {
	if m.format == format.V1 {
		return
	}
	const prime = 0x100000001b3 // FNV's
	var hash uint64
	for _, n := range [...]uint64{uint64(source.Log)<<32 | uint64(source.Partition), uint64(b.Base), uint64(b.Time), b.Serial, b.Producer, uint64(b.Checksum())} {
		hash = bits.RotateLeft64((hash^n)*prime, 29)
	}
	m.appended += hash
}
