package datadir

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/journal"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/state"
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

func (h snapshotHeader) encode() []byte {
	b, _ := binary.Append([]byte(snapshotMagic), binary.BigEndian, h) // Its fields have fixed sizes.
	sum := newSnapshotSum()
	sum.Write(b)
	return sum.Sum(b)
}

func newSnapshotSum() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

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

// readSnapshot hands use the body of a stream. What it made of that can be trusted
// only if the result is nil.
func readSnapshot(name string, r io.Reader, use func(h snapshotHeader, body io.Reader) error) error {
	sum := newSnapshotSum()
	h, err := readSnapshotHeader(name, io.TeeReader(r, sum))
	if err != nil {
		return err
	}
	body := &io.LimitedReader{R: io.TeeReader(r, sum), N: h.Size - int64(snapshotHeaderSize) - crc32.Size}
	if err := use(h, body); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, body); err != nil {
		return err
	}
	end, err := io.ReadAll(io.LimitReader(r, crc32.Size+1))
	switch {
	case err != nil:
		return err
	case len(end) < crc32.Size:
		return api.ErrDamaged.Withf("%s is cut short, at %d bytes of %d: copy it again, or take another backup", name, h.Size-body.N-crc32.Size+int64(len(end)), h.Size)
	case !bytes.Equal(end, sum.Sum(nil)):
		return api.ErrDamaged.Withf("%s fails its checksum: copy it again, or take another backup", name)
	}
	return nil
}

func readSnapshotHeader(name string, r io.Reader) (h snapshotHeader, err error) {
	header, err := io.ReadAll(io.LimitReader(r, int64(snapshotHeaderSize)))
	if err != nil {
		return h, err
	}
	fields, ours := bytes.CutPrefix(header, []byte(snapshotMagic))
	if !ours {
		return h, api.ErrInvalid.Withf(`%s is not a fanlog backup: name a file that "fanlog backup" has written, and unpack it if it is compressed`, name)
	}
	if _, err := binary.Decode(fields, binary.BigEndian, &h); err != nil || !bytes.Equal(header, h.encode()) {
		return h, api.ErrDamaged.Withf("the header of %s is damaged or cut short: copy it again, or take another backup", name)
	}
	if h.Format > uint32(format.Newest) {
		return h, format.Newest.Refuse(name, int(h.Format))
	}
	return h, nil
}

// receiveSnapshot makes an exact copy of a snapshot in a new state and its disk.
func receiveSnapshot(d disk.Disk, into *state.Store, name string, r io.Reader) error {
	return readSnapshot(name, r, func(h snapshotHeader, body io.Reader) error {
		if err := into.Load(body, h.StateSize); err != nil {
			return err
		}
		return log.Receive(d, into, body)
	})
}

// Stream is a checkpoint with its segments, to be written out once at any pace.
type Stream struct {
	header snapshotHeader
	// spool holds the state, since a view of that would grow with each change.
	spool disk.File
	loan  *log.Loan
}

// BeginStream keeps the segments of the last checkpoint, which must not be followed by
// another during the call. [Stream.Spool] comes next. The stream must be closed in any case.
func BeginStream(d disk.Disk, saved *state.Snapshot, logs *log.Store) (s *Stream, err error) {
	s = new(Stream)
	s.spool, err = d.Create(spoolFile)
	if err == nil {
		err = d.Remove(spoolFile)
	}
	if err == nil {
		s.loan, err = logs.Lend(saved)
	}
	return s, err
}

// Spool copies the state.
func (s *Stream) Spool(saved state.Reader) error {
	index, active, err := machine.Header(saved)
	if err := errors.Join(err, state.Dump(saved, io.NewOffsetWriter(s.spool, 0))); err != nil {
		return err
	}
	s.header.Format, s.header.Index = uint32(active), index
	s.header.StateSize, err = s.spool.Size()
	s.header.Size = int64(snapshotHeaderSize) + s.header.StateSize + s.loan.Size() + crc32.Size
	return err
}

// Index is that of the last entry that the checkpoint holds.
func (s *Stream) Index() journal.Index { return s.header.Index }

// Size is the length of the stream.
func (s *Stream) Size() int64 { return s.header.Size }

// Send writes the stream. A damaged block that no replica can replace stops it, so
// that a stream which is whole can be restored.
func (s *Stream) Send(ctx context.Context, to io.Writer) error {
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

// Close lets go of what has been kept for the stream.
func (s *Stream) Close() error {
	if s.loan != nil {
		s.loan.Close()
	}
	if s.spool == nil {
		return nil
	}
	return s.spool.Close()
}
