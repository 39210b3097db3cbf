package log

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"

	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// A rewritten .log file ends in a trailer. It tells recovery, which may still
// hold the old length, that the file has another on purpose.
//
//	edition:4  checksum:4    CRC-32C of the edition, salted like a header
const trailerSize = 8

func (seg *segment) appendTrailer(dst []byte, edition uint32, position int64) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, edition)
	return binary.LittleEndian.AppendUint32(dst, crc32.Checksum(dst[len(dst)-4:], castagnoli)^uint32(seg.salt(position)))
}

func (seg *segment) parseTrailer(trailer []byte, position int64) (edition uint32, ok bool) {
	edition = binary.LittleEndian.Uint32(trailer)
	return edition, string(trailer) == string(seg.appendTrailer(nil, edition, position))
}

// ErrMarks is matched by the error of a rewrite whose marks do not fit its pins.
var ErrMarks = errors.New("the references do not match the segment")

// Rewrite shrinks one segment to the records that are still referred to. The
// segment only counts its pins, so the caller has to say where they are.
type Rewrite struct {
	segment *segment
	pins    int64 // at the checkpoint

	marks  int64
	needed []uint64 // a bit for each offset
	unique int64    // bits set
}

// Mark notes one reference, in the last committed checkpoint, to each of n
// offsets from o on. Those outside the segment are ignored.
func (r *Rewrite) Mark(o record.Offset, n int) {
	seg := r.segment
	if r.needed == nil {
		r.needed = make([]uint64, (seg.end-seg.base+63)/64)
	}
	for i := max(o, seg.base) - seg.base; i < min(o+record.Offset(n), seg.end)-seg.base; i++ {
		r.marks++
		r.unique += int64(^r.needed[i/64] >> (i % 64) & 1)
		r.needed[i/64] |= 1 << (i % 64)
	}
}

func (r *Rewrite) needs(o record.Offset) bool {
	i := o - r.segment.base
	return r.needed[i/64]>>(i%64)&1 != 0
}

// Run rewrites the segment if that at least halves it. It refuses unless the
// marks add up to the checkpoint's pins, and leaves a damaged segment as it is.
// A crash leaves the old file or the new, and the checkpoint is good for both.
func (r *Rewrite) Run() error {
	s := r.segment.partition.store
	if r.marks != r.pins {
		return r.mismatch("%d marks for %d pins", r.marks, r.pins)
	}
	if r.unique == int64(r.segment.end-r.segment.base) {
		return nil
	}
	draft, err := r.writeDraft()
	if err == nil && draft != nil {
		err = r.install(draft)
	}
	if err == nil || errors.Is(err, ErrGone) {
		return nil
	}
	if !errors.Is(err, ErrMarks) && !errors.As(err, new(*DamageError)) {
		s.spent.offerAgain(r.segment)
	}
	return errors.Join(err, s.files.remove(r.segment.stem+draftSuffix))
}

func (r *Rewrite) mismatch(format string, got, want int64) error {
	file := r.segment.partition.store.disk.Path(r.segment.stem + logSuffix)
	return fmt.Errorf("%s is not rewritten: %w: %s", file, ErrMarks, fmt.Sprintf(format, got, want))
}

// draft is a complete and synced file that waits to replace a segment's.
type draft struct {
	size    int64
	edition uint32
	slots   slotList
}

// writeDraft returns nil if the saving would be small.
func (r *Rewrite) writeDraft() (*draft, error) {
	v, err := r.segment.view()
	if err != nil {
		return nil, err
	}
	defer v.close()
	// A dry run, since reading is cheaper than writing in vain.
	if d, err := r.copyNeeded(v, func([]byte, int64) error { return nil }); d == nil {
		return nil, err
	}
	files, name := v.store.files, r.segment.stem+draftSuffix
	if err := files.remove(name); err != nil {
		return nil, err
	}
	d, err := r.copyNeeded(v, func(p []byte, at int64) error { return files.write(name, orCreate, p, at) })
	if err != nil {
		return nil, err
	}
	return d, files.use(name, mustExist, disk.File.Sync)
}

// copyNeeded writes the new file, and gives up once it is half the old one.
func (r *Rewrite) copyNeeded(v view, write func(p []byte, at int64) error) (*draft, error) {
	var (
		d     = draft{edition: 1 + rand.Uint32N(math.MaxUint32)}
		out   = gatherer{write: write}
		next  = r.segment.base
		found int64
	)
	for e, err := range v.walk(v.firstMark(), v.writtenEnd()) {
		if err != nil {
			return nil, err
		}
		b := e.decode()
		if b == nil {
			return nil, v.damage(e)
		}
		kept := r.keep(b)
		if kept == nil {
			continue
		}
		at := mark{next, out.end(), kept.Time}
		if err := out.add(r.segment, kept); err != nil || out.end()+trailerSize > v.size/2 {
			return nil, err
		}
		d.slots.cover(at, out.end())
		next, found = kept.End(), found+int64(kept.Len())
	}
	if found != r.unique {
		return nil, r.mismatch("it holds %d of %d marked records", found, r.unique)
	}
	d.size = out.end()
	out.buf = r.segment.appendTrailer(out.buf, d.edition, d.size)
	return &d, out.flush()
}

// keep returns the needed part of b, or nil.
func (r *Rewrite) keep(b *record.Block) *record.Block {
	needed := func(i int) bool { return r.needs(b.Offset(i)) }
	for i := range b.Len() {
		if needed(i) {
			return b.Keep(needed)
		}
	}
	return nil
}

func (r *Rewrite) install(d *draft) error {
	seg, p := r.segment, r.segment.partition
	swapped, err := r.swap(d)
	if !swapped {
		return err
	}
	p.store.spent.addRewritten(seg)
	return errors.Join(err, p.store.syncFolder(p.folder))
}

// swap puts the draft in place while no reader is in the segment. The indexes
// need no sync: they are checked as they are read.
func (r *Rewrite) swap(d *draft) (swapped bool, err error) {
	seg, p, s := r.segment, r.segment.partition, r.segment.partition.store
	seg.reading.Lock()
	defer seg.reading.Unlock()
	s.files.forget(seg.stem + draftSuffix)
	s.files.forget(seg.stem + logSuffix)
	if err := s.disk.Rename(seg.stem+draftSuffix, seg.stem+logSuffix); err != nil {
		return false, err
	}
	p.mu.Lock()
	seg.size, seg.written, seg.edition = d.size, d.size, d.edition
	v := view{seg.shape, seg, s}
	p.mu.Unlock()
	s.cache.purge(p, seg.base, seg.end)
	p.oldest.Store(nil)

	return true, errors.Join(s.files.remove(seg.stem+offsetsSuffix), s.files.remove(seg.stem+timesSuffix), v.writeSlots(d.slots))
}
