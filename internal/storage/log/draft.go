package log

import (
	"encoding/binary"
	"errors"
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

// readTrailer returns the edition of a file of that length, if it ends in a trailer.
func (seg *segment) readTrailer(length int64) (edition uint32, ok bool, err error) {
	if length < trailerSize {
		return 0, false, nil
	}
	trailer := make([]byte, trailerSize)
	if err := seg.partition.store.files.read(seg.stem+logSuffix, trailer, length-trailerSize); err != nil {
		return 0, false, err
	}
	edition, ok = seg.parseTrailer(trailer, length-trailerSize)
	return edition, ok, nil
}

// draft is a file that is to replace a segment's. It stops writing at the first error.
type draft struct {
	segment *segment
	out     gatherer
	slots   slotList
	next    record.Offset
	err     error

	// Set once it is complete.
	size    int64
	edition uint32
}

// newDraft starts one in place of any that is left.
func (seg *segment) newDraft() *draft {
	files, name := seg.partition.store.files, seg.stem+draftSuffix
	write := func(p []byte, at int64) error { return files.write(name, orCreate, p, at) }
	return &draft{segment: seg, out: gatherer{write: write}, next: seg.base, err: files.remove(name)}
}

func (d *draft) add(b *record.Block) {
	at := mark{d.next, d.out.end(), b.Time}
	if d.err == nil {
		d.err = d.out.add(d.segment, b)
	}
	d.slots.cover(at, d.out.end())
	d.next = b.End()
}

// addDamage keeps the offsets up to the next block damaged, where they would otherwise
// read as deleted. It writes a byte that begins no header, and what is left of the body.
func (d *draft) addDamage(e extent, upTo record.Offset) {
	at := mark{d.next, d.out.end(), e.time}
	d.out.buf = append(append(d.out.buf, 0), e.body...)
	d.slots.cover(at, d.out.end())
	d.next = upTo
}

// finish makes the file durable. Unless the edition is zero, it ends in a trailer.
func (d *draft) finish(edition uint32) error {
	seg := d.segment
	d.size, d.edition = d.out.end(), edition
	if edition != 0 {
		d.out.buf = seg.appendTrailer(d.out.buf, edition, d.size)
	}
	if err := errors.Join(d.err, d.out.flush()); err != nil {
		return err
	}
	return seg.partition.store.files.use(seg.stem+draftSuffix, orCreate, disk.File.Sync)
}

// replace gives the segment the file that fill writes, unless fill finds that not worthwhile.
func (seg *segment) replace(fill func(view, *draft) (worthwhile bool, _ error)) error {
	d, err := seg.writeDraft(fill)
	if d == nil || err != nil {
		return err
	}
	swapped, err := seg.swap(d)
	if !swapped {
		return err
	}
	p := seg.partition
	p.store.spent.addRewritten(seg)
	return errors.Join(err, p.store.syncFolder(p.folder))
}

func (seg *segment) writeDraft(fill func(view, *draft) (worthwhile bool, _ error)) (*draft, error) {
	v, err := seg.view()
	if err != nil {
		return nil, err
	}
	defer v.close()
	// Reading is cheaper than writing in vain.
	dryRun := &draft{segment: seg, out: gatherer{write: func([]byte, int64) error { return nil }}, next: seg.base}
	if worthwhile, err := fill(v, dryRun); !worthwhile {
		return nil, err
	}
	d := seg.newDraft()
	if worthwhile, err := fill(v, d); !worthwhile {
		return nil, err
	}
	return d, d.finish(1 + rand.Uint32N(math.MaxUint32))
}

// swap puts the draft in place while no reader is in the segment. The indexes
// need no sync: they are checked as they are read.
func (seg *segment) swap(d *draft) (swapped bool, err error) {
	p, s := seg.partition, seg.partition.store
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
