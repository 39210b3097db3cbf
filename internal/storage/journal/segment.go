package journal

import (
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

// A segment is a file of frames, named by a number that only goes up.
//
//	0       8        16         24      32     40    44
//	| magic | number | previous | first | salt | sum |       the header
//
//	512      520   528     536         537   541
//	| synced | end | stale | continued | sum |               the note
//
//	1024
//	| frame | frame | … | mark | zeros, or stale bytes…
//
// The journal is the newest segment, the one that it names as previous, and so
// on for as long as the files exist. A segment's entries end where the next
// one's begin, whatever else its file holds. So starting a segment is the one
// atomic step that extends the journal, cuts its back or empties it, and files
// that have left the chain can be removed in any order.
//
// A file gets its name only once its header is durable, and the header never
// changes. The note does, so it has a sector to itself.
const (
	magic       = "fanlogJ1"
	headerSize  = 44
	noteStart   = 512
	noteSize    = 29
	framesStart = 1024

	segmentSuffix = ".journal"
	spareSuffix   = ".spare"
	freshName     = "next.tmp"
)

type segmentNumber uint64

func (n segmentNumber) name(suffix string) string { return fmt.Sprintf("%020d%s", n, suffix) }

func parseName(name, suffix string) (segmentNumber, bool) {
	n, err := strconv.ParseUint(strings.TrimSuffix(name, suffix), 10, 64)
	return segmentNumber(n), err == nil && segmentNumber(n).name(suffix) == name
}

type header struct {
	number   segmentNumber
	previous segmentNumber // 0 if the journal begins here
	first    Index
	salt     salt
}

func (h header) encode() []byte {
	b := []byte(magic)
	b = le.AppendUint64(b, uint64(h.number))
	b = le.AppendUint64(b, uint64(h.previous))
	b = le.AppendUint64(b, uint64(h.first))
	b = le.AppendUint64(b, uint64(h.salt))
	return appendSum(b, 0)
}

func parseHeader(b []byte) (header, bool) {
	if !hasSum(b, headerSize) || string(b[:len(magic)]) != magic {
		return header{}, false
	}
	h := header{
		number:   segmentNumber(le.Uint64(b[8:])),
		previous: segmentNumber(le.Uint64(b[16:])),
		first:    Index(le.Uint64(b[24:])),
		salt:     salt(le.Uint64(b[32:])),
	}
	return h, h.previous < h.number && h.first > 0
}

// note holds facts that save Open work and let it notice a loss that left no
// trace. Each is durable before it is noted, and the journal is whole without
// them, so a note may be out of date or unreadable.
type note struct {
	synced    Index // this entry is durable,
	end       int64 // and its frame ends here
	stale     int64 // the file's length when it was recycled
	continued bool  // a newer segment exists
}

func (n note) encode() []byte {
	var continued byte
	if n.continued {
		continued = 1
	}
	b := le.AppendUint64(nil, uint64(n.synced))
	b = le.AppendUint64(b, uint64(n.end))
	b = le.AppendUint64(b, uint64(n.stale))
	return appendSum(append(b, continued), 0)
}

func parseNote(b []byte, h header) note {
	if !hasSum(b, noteSize) {
		return note{synced: h.first - 1, end: framesStart}
	}
	return note{Index(le.Uint64(b)), int64(le.Uint64(b[8:])), int64(le.Uint64(b[16:])), b[24] != 0}
}

type segment struct {
	header
	file disk.File
	path string // for messages
	note note   // as Open found it

	// offsets[n] is where entry base+n starts, and the last is where the entries
	// end. Both are guarded by Journal.mu.
	base    Index
	offsets []int64

	// skipped locates the entries before base, once one of them is read.
	skipped struct {
		sync.Mutex
		offsets []int64
	}
}

// openSegment leaves all of the segment's entries skipped.
func openSegment(d disk.Disk, dir string, number segmentNumber) (_ *segment, err error) {
	name := path.Join(dir, number.name(segmentSuffix))
	file, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			file.Close()
		}
	}()
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	b := make([]byte, framesStart)
	if _, err := file.ReadAt(b, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	h, ok := parseHeader(b)
	if !ok || h.number != number || size < framesStart {
		return nil, damaged(d.Path(name), "the header at byte 0 is bad")
	}
	return &segment{header: h, file: file, path: d.Path(name), note: parseNote(b[noteStart:], h), offsets: []int64{size}}, nil
}

func (s *segment) writeNote(n note) error {
	_, err := s.file.WriteAt(n.encode(), noteStart)
	return err
}

// next returns the index after the segment's last.
func (s *segment) next() Index { return s.base + Index(len(s.offsets)-1) }

func (s *segment) end() int64 { return s.offsets[len(s.offsets)-1] }

// endBefore forgets the entries from next on.
func (s *segment) endBefore(next Index) {
	s.base = min(s.base, next)
	s.offsets = s.offsets[:min(next, s.next())-s.base+1]
}

func (s *segment) bytesFrom(i Index) int64 {
	i = max(i, s.first)
	if i < s.base {
		return s.end() - framesStart
	}
	return s.end() - s.offsets[min(i, s.next())-s.base]
}

func (s *segment) badEntry(i Index, offset int64) error {
	return damaged(s.path, "entry %d at byte %d had been synced, but is bad or missing", i, offset)
}

func closeAll(segments []*segment) error {
	var err error
	for _, s := range segments {
		err = errors.Join(err, s.file.Close())
	}
	return err
}
