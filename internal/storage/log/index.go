package log

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// The indexes have a slot for every slotBytes of the .log file. Slot n marks the
// block that holds byte n*slotBytes, so their length follows from the segment's,
// and they can be rebuilt in place while it grows.
//
//	.idx      offset:8  position:8  checksum:4
//	.timeIdx  time:8  checksum:4
//
// The checksum is salted with the slot's number and the segment's edition, so a
// slot that is zeroed, misplaced or left from before a rewrite is never trusted.
const (
	slotBytes      = 32 << 10
	offsetSlotSize = 20
	timeSlotSize   = 12
)

var (
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	errBadIndex = errors.New("the index is damaged")
)

// mark is the start of a block. Its offset is where the block before it ended,
// which after a rewrite may be short of its own first record.
type mark struct {
	offset   record.Offset
	position int64
	time     record.Time
}

func slotCount(size int64) int64 { return (size + slotBytes - 1) / slotBytes }

// slotList is consecutive slots.
type slotList struct {
	first int64
	marks []mark
}

// cover adds the slots of the next block, which ends at a position.
func (l *slotList) cover(block mark, end int64) {
	for l.first+int64(len(l.marks)) < slotCount(end) {
		l.marks = append(l.marks, block)
	}
}

func (v view) slotChecksum(slot int64, fields []byte) uint32 {
	return crc32.Checksum(fields, castagnoli) ^ uint32(v.segment.salt(slot)) ^ v.edition
}

func (v view) appendSlot(dst []byte, slot int64, fields ...int64) []byte {
	start := len(dst)
	for _, field := range fields {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(field))
	}
	return binary.LittleEndian.AppendUint32(dst, v.slotChecksum(slot, dst[start:]))
}

func (v view) writeSlots(l slotList) error {
	var offsets, times []byte
	for i, m := range l.marks {
		offsets = v.appendSlot(offsets, l.first+int64(i), int64(m.offset), m.position)
		times = v.appendSlot(times, l.first+int64(i), int64(m.time))
	}
	files, stem := v.store.files, v.segment.stem
	if err := files.write(stem+offsetsSuffix, orCreate, offsets, l.first*offsetSlotSize); err != nil {
		return err
	}
	return files.write(stem+timesSuffix, orCreate, times, l.first*timeSlotSize)
}

func (v view) readSlot(suffix string, slot int64, into []byte) error {
	err := v.store.files.read(v.segment.stem+suffix, into, slot*int64(len(into)))
	if unlessMissing(err) != nil {
		return err
	}
	fields := into[:len(into)-crc32.Size]
	if errors.Is(err, fs.ErrNotExist) || binary.LittleEndian.Uint32(into[len(fields):]) != v.slotChecksum(slot, fields) {
		return errBadIndex
	}
	return nil
}

// goal is what a search looks for: the point where past turns true.
type goal struct {
	past func(mark) bool
	// timed says that past looks at the time, which costs a second file.
	timed bool
}

func (v view) readMark(slot int64, timed bool) (mark, error) {
	var buf [offsetSlotSize]byte
	err := v.readSlot(offsetsSuffix, slot, buf[:])
	m := mark{offset: record.Offset(binary.LittleEndian.Uint64(buf[:])), position: int64(binary.LittleEndian.Uint64(buf[8:]))}
	if timed && err == nil {
		err = v.readSlot(timesSuffix, slot, buf[:timeSlotSize])
		m.time = record.Time(binary.LittleEndian.Uint64(buf[:]))
	}
	return m, err
}

// bracket narrows a goal down to the written blocks between two marks: one block
// of any size, and less than slotBytes more.
func (v view) bracket(g goal) (from, to mark, err error) {
	onDisk := func(slot int64) (mark, error) { return v.readMark(slot, g.timed) }
	from, to, err = v.bisect(g, onDisk)
	if !errors.Is(err, errBadIndex) {
		return from, to, err
	}
	v.store.rebuilding.Lock()
	defer v.store.rebuilding.Unlock()
	from, to, err = v.bisect(g, onDisk)
	if !errors.Is(err, errBadIndex) {
		return from, to, err
	}
	marks, err := v.repairIndexes()
	if err != nil {
		return from, to, err
	}
	return v.bisect(g, func(slot int64) (mark, error) { return marks[slot], nil })
}

func (v view) firstMark() mark { return mark{v.segment.base, 0, v.segment.firstTime} }

func (v view) bisect(g goal, slot func(int64) (mark, error)) (from, to mark, err error) {
	from, to = v.firstMark(), v.writtenEnd()
	for low, high := int64(0), slotCount(v.written); low < high; {
		middle := (low + high) / 2
		m, err := slot(middle)
		if err != nil {
			return from, to, err
		}
		if g.past(m) {
			to, high = m, middle
		} else {
			from, low = m, middle+1
		}
	}
	return from, to, nil
}

// repairIndexes works out the slots from the blocks. If they cannot be saved, as
// on a full disk, the search at hand can still use them.
func (v view) repairIndexes() ([]mark, error) {
	var slots slotList
	for e, err := range v.extents() {
		if err != nil {
			return nil, err
		}
		slots.cover(e.mark, e.position+e.size)
	}
	file := v.segment.file()
	if err := v.writeSlots(slots); err != nil {
		v.store.logger.Warn("could not save rebuilt indexes; reads of the segment are slow until they can be", "segment", file, "error", err)
	} else {
		v.store.logger.Warn("rebuilt missing or damaged indexes", "segment", file)
	}
	return slots.marks, nil
}
