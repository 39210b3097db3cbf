package journal

import (
	"errors"
	"hash/crc32"
	"io"
	"math"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

const (
	lastIndex   Index = math.MaxUint64
	windowBytes       = 64 << 10
)

// run is a stretch of good frames.
type run struct {
	offsets []int64 // where each starts, and where the last ends
	synced  Index   // the most that any of them declares
}

// walk follows the frames from entry i at offset until it reaches entry stop or
// finds no good frame. Of the entries up to trusted it checks only the headers.
func (s *segment) walk(i Index, offset int64, stop, trusted Index) (run, error) {
	size, err := s.file.Size()
	if err != nil {
		return run{}, err
	}
	r := run{offsets: []int64{offset}}
	w := window{file: s.file}
	for ; i < stop && offset < size; i++ {
		f, ok := parseFrame(w.view(offset, frameHeaderSize), s.salt)
		if !ok || f.mark || f.index != i || offset+f.size() > size {
			break
		}
		if i > trusted && w.sum(s.salt.seed(), offset+frameHeaderSize, offset+f.size()) != f.bodySum {
			break
		}
		offset += f.size()
		r.offsets = append(r.offsets, offset)
		r.synced = max(r.synced, f.synced)
	}
	return r, w.err
}

// window reads a file forwards through a buffer.
type window struct {
	file   disk.File
	start  int64
	buffer []byte
	err    error
}

// view returns n bytes at offset, or fewer at the file's end or after an error.
func (w *window) view(offset, n int64) []byte {
	if offset+n > w.start+int64(len(w.buffer)) {
		if w.buffer == nil {
			w.buffer = make([]byte, windowBytes)
		}
		got, err := w.file.ReadAt(w.buffer[:windowBytes], offset)
		if err != nil && !errors.Is(err, io.EOF) {
			w.err = err
		}
		w.start, w.buffer = offset, w.buffer[:got]
	}
	b := w.buffer[offset-w.start:]
	return b[:min(n, int64(len(b)))]
}

func (w *window) sum(sum uint32, from, to int64) uint32 {
	for ; from < to; from += windowBytes {
		sum = crc32.Update(sum, castagnoli, w.view(from, min(to-from, windowBytes)))
	}
	return sum
}
