package log

import (
	"bytes"
	"errors"
	"io/fs"
	"iter"
	"syscall"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// readAhead is the least that a walk reads at once, short of its end.
const readAhead = 256 << 10

// extent is a block in a file with its body unchecked, or else a stretch in which
// no header is sound. Such a stretch takes the time of what follows it.
type extent struct {
	mark
	size  int64
	end   record.Offset
	stamp record.Stamp
	body  []byte // nil for a damaged stretch
}

// decode returns the block, or nil if the extent is damaged.
func (e extent) decode() *record.Block {
	b, err := record.NewBlock(e.stamp, e.body)
	if err != nil || b.End() != e.end {
		return nil
	}
	return b
}

// walk yields the extents between two marks, which between them cover every byte.
func (v view) walk(from, to mark) iter.Seq2[extent, error] {
	return func(yield func(extent, error) bool) {
		w := walker{view: v, to: to}
		for at := from; at.position < to.position; {
			e := w.extentAt(at)
			if !yield(e, w.err) || w.err != nil {
				return
			}
			at = mark{offset: e.end, position: e.position + e.size}
		}
	}
}

// extents walks all that is written.
func (v view) extents() iter.Seq2[extent, error] { return v.walk(v.firstMark(), v.writtenEnd()) }

type walker struct {
	view
	to mark

	window   []byte // never reused, since blocks alias it
	windowAt int64
	err      error
}

// bytes returns at least n bytes from a position on, short of the walk's end.
func (w *walker) bytes(position, n int64) []byte {
	left := w.to.position - position
	if position < w.windowAt || position+min(n, left) > w.windowAt+int64(len(w.window)) {
		w.window, w.windowAt = make([]byte, min(max(n, readAhead), left)), position
		if w.err == nil {
			w.err = w.readWindow()
		}
	}
	return w.window[position-w.windowAt:]
}

// readWindow takes a missing file or a bad sector for damage, if that can be mended.
func (w *walker) readWindow() error {
	err := w.store.files.read(w.segment.stem+logSuffix, w.window, w.windowAt)
	if w.store.replicas != nil && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EIO)) {
		clear(w.window)
		return nil
	}
	return err
}

// header reads the header at a position, if it is sound and fits between the
// offset reached and the end of the walk.
func (w *walker) header(position int64, reached record.Offset) (record.Header, bool) {
	h, ok := record.ParseHeader(w.bytes(position, record.MaxHeaderSize), w.segment.salt(position))
	return h, ok && reached <= h.Base && h.End <= w.to.offset && position+int64(h.Size)+int64(h.BodySize) <= w.to.position
}

func (w *walker) extentAt(at mark) extent {
	h, ok := w.header(at.position, at.offset)
	if !ok {
		next := w.resynchronise(at)
		at.time = next.time
		return extent{mark: at, size: next.position - at.position, end: next.offset}
	}
	at.time = h.Time
	body := w.bytes(at.position+int64(h.Size), int64(h.BodySize))[:h.BodySize]
	return extent{at, int64(h.Size) + int64(h.BodySize), h.End, h.Stamp, body}
}

// resynchronise finds the first sound header after a bad one.
func (w *walker) resynchronise(bad mark) mark {
	for position := bad.position + 1; position < w.to.position && w.err == nil; {
		window := w.bytes(position, 1)
		i := bytes.IndexByte(window, record.Marker)
		if i < 0 {
			position += int64(len(window))
			continue
		}
		position += int64(i)
		if h, ok := w.header(position, bad.offset); ok {
			return mark{h.Base, position, h.Time}
		}
		position++
	}
	return w.to
}

// blocks yields the written blocks, up to the first that is damaged.
func (v view) blocks() iter.Seq2[*record.Block, error] {
	return func(yield func(*record.Block, error) bool) {
		for e, err := range v.extents() {
			var b *record.Block
			if err == nil {
				b = e.decode()
				if b == nil {
					err = v.damage(e)
				}
			}
			if !yield(b, err) || err != nil {
				return
			}
		}
	}
}
