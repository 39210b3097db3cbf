package broker

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"

	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/disk"
	"github.com/fanlog/fanlog/internal/journal"
	"github.com/fanlog/fanlog/internal/log"
	"github.com/fanlog/fanlog/internal/state"
)

// A snapshot travels as one stream. Numbers are big-endian; sums are CRC-32C.
//
//	| magic | format | index | size | state size | sum | state | segments | sum |
//	   14       4        8       8        8         4                        4
//
// The state is a dump of its records. It lists the segments and their lengths,
// so their .log files follow end to end, and the stream names no file. The last
// sum covers all before it. Indexes are left out, to be rebuilt.
const (
	snapshotMagic      = "fanlog backup\n"
	snapshotHeaderSize = len(snapshotMagic) + 4 + 8 + 8 + 8 + crc32.Size

	// spoolFile has a name only until it is open.
	spoolFile = "snapshot.tmp"
)

type snapshotHeader struct {
	Format          uint32
	Index           journal.Index
	Size, StateSize int64
}

func newSnapshotSum() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

func (h snapshotHeader) encode() []byte {
	b, _ := binary.Append([]byte(snapshotMagic), binary.BigEndian, h) // Its fields have fixed sizes.
	sum := newSnapshotSum()
	sum.Write(b)
	return sum.Sum(b)
}

// Snapshot is one checkpoint with its segments, to be written out once at any
// pace. Meanwhile the broker goes on, but keeps the segments not yet written.
type Snapshot struct {
	b      *Broker
	header snapshotHeader
	// spool holds the state, since a view of that would grow with each change.
	spool disk.File
	loan  *log.Loan
}

// Snapshot takes a checkpoint, which holds all that has been acknowledged.
func (b *Broker) Snapshot(ctx context.Context) (*Snapshot, error) {
	if err := b.checkWhole(ctx); err != nil {
		return nil, err
	}
	s := &Snapshot{b: b}
	saved, err := s.capture(ctx)
	if err == nil {
		err = s.spoolState(saved)
	}
	if saved != nil {
		saved.Close()
	}
	if errors.Is(err, disk.ErrFull) {
		err = b.room.refusal()
	}
	if err != nil {
		return nil, errors.Join(markDamage(err), s.Close())
	}
	return s, nil
}

func (s *Snapshot) capture(ctx context.Context) (saved *state.Snapshot, err error) {
	b := s.b
	b.keeping.Lock()
	defer b.keeping.Unlock()
	if err := b.ready(ctx); err != nil {
		return nil, err
	}
	if err := b.checkpoint(); err != nil {
		if !errors.Is(err, disk.ErrFull) {
			b.fail(err)
		}
		return nil, err
	}
	if s.spool, err = b.room.disk.Create(spoolFile); err != nil {
		return nil, err
	}
	if err := b.room.disk.Remove(spoolFile); err != nil {
		return nil, err
	}
	saved = b.state.Snapshot()
	s.loan, err = b.logs.Lend(saved)
	return saved, err
}

func (s *Snapshot) spoolState(saved state.Reader) (err error) {
	var m meta
	value, _ := saved.Get(state.Meta.Key())
	if err := errors.Join(codec.Decode(value, m.code), state.Dump(saved, io.NewOffsetWriter(s.spool, 0))); err != nil {
		return err
	}
	s.header.Format, s.header.Index = uint32(m.format), m.applied
	s.header.StateSize, err = s.spool.Size()
	s.header.Size = int64(snapshotHeaderSize) + s.header.StateSize + s.loan.Size() + crc32.Size
	return err
}

// Index is that of the last entry which the snapshot holds.
func (s *Snapshot) Index() journal.Index { return s.header.Index }

// Size is the length of the stream.
func (s *Snapshot) Size() int64 { return s.header.Size }

// Send writes the stream. A damaged block that no replica can replace stops it, so
// that a stream which is whole can be restored.
func (s *Snapshot) Send(ctx context.Context, to io.Writer) error {
	sum := newSnapshotSum()
	w := io.MultiWriter(meter{ctx: ctx}, sum, to)
	if _, err := w.Write(s.header.encode()); err != nil {
		return err
	}
	if _, err := io.Copy(w, io.NewSectionReader(s.spool, 0, s.header.StateSize)); err != nil {
		return err
	}
	if err := s.loan.Send(ctx, w); err != nil {
		return fmt.Errorf("the backup is incomplete: %w", err)
	}
	_, err := to.Write(sum.Sum(nil))
	return err
}

// Close lets the broker free what it has kept for the snapshot.
func (s *Snapshot) Close() error {
	if s.loan != nil {
		s.loan.Close()
		nudge(s.b.wakeCheckpointer)
	}
	if s.spool == nil {
		return nil
	}
	return s.spool.Close()
}

// Backup writes a snapshot, for [Restore] to read.
func (b *Broker) Backup(ctx context.Context, to io.Writer) error {
	s, err := b.Snapshot(ctx)
	if err != nil {
		return err
	}
	return errors.Join(s.Send(ctx, to), s.Close())
}

// meter is a writer that only counts, and fails once its context has ended.
type meter struct {
	ctx   context.Context
	count func(bytes int)
}

func (m meter) Write(p []byte) (int, error) {
	if m.count != nil {
		m.count(len(p))
	}
	return len(p), m.ctx.Err()
}
