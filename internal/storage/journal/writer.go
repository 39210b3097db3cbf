package journal

import "github.com/fanlog/fanlog/internal/storage/disk"

const (
	// Parts below directBytes are gathered, up to gatherBytes, to save system
	// calls. Larger ones are written from where they lie, to save the copy.
	directBytes = 64 << 10
	gatherBytes = 512 << 10

	// The file is zeroed ahead by its own length, within these bounds.
	minZeroAhead = 16 << 10
	maxZeroAhead = 1 << 20

	writebackBytes = 1 << 20
)

var zeros [64 << 10]byte

// writer puts frames into the newest segment's file.
type writer struct {
	file    disk.File
	offset  int64 // where the gathered bytes go
	length  int64 // of the file
	started int64 // how far writeback has been asked for
	// declared is the last index that the file says is synced.
	declared Index

	gathered []byte
	ends     []int64
	err      error // the first of the current write
}

func (w *writer) reset(file disk.File, end, length int64, declared Index) {
	w.file, w.offset, w.length, w.started, w.declared = file, end, length, end, declared
}

// write writes entries and a mark. It returns where each entry ends, in a slice
// that is good until the next call.
func (w *writer) write(at tip, entries []Entry) ([]int64, error) {
	w.offset, w.ends, w.err = at.end, w.ends[:0], nil
	salt, end := at.segment.salt, at.end
	for _, e := range entries {
		f := newFrame(e, salt, at.synced)
		w.gathered = f.appendHeader(w.gathered, salt)
		for _, part := range e.Data {
			w.add(part)
		}
		end += f.size()
		w.ends = append(w.ends, end)
	}
	mark := frame{index: at.last + Index(len(entries)) + 1, synced: at.synced, mark: true}
	w.gathered = mark.appendHeader(w.gathered, salt)
	w.flush()
	w.declared = at.synced
	return w.ends, w.err
}

// declareSynced writes the mark again if more has been synced than it says. The
// next append dirties the same page, so a busy disk gets no more to do.
func (w *writer) declareSynced(at tip) {
	if at.synced <= w.declared {
		return
	}
	mark := frame{index: at.last + 1, synced: at.synced, mark: true}
	// The entries are durable whatever becomes of this write.
	if _, err := w.file.WriteAt(mark.appendHeader(w.gathered, at.segment.salt), at.end); err == nil {
		w.declared = at.synced
	}
}

func (w *writer) add(part []byte) {
	if len(part) >= directBytes {
		w.flush()
		w.put(part)
		return
	}
	w.gathered = append(w.gathered, part...)
	if len(w.gathered) >= gatherBytes {
		w.flush()
	}
}

func (w *writer) flush() {
	w.put(w.gathered)
	w.gathered = w.gathered[:0]
}

func (w *writer) put(p []byte) {
	if w.err == nil && len(p) > 0 {
		_, w.err = w.file.WriteAt(p, w.offset)
		w.offset += int64(len(p))
	}
}

// prepareSync makes the syncs that follow a write of size bytes cheaper.
//
// Syncing a file that has grown costs the file system a commit of its own. So
// a write that grows the file is followed by zeros, for the next ones to
// overwrite, unless they are so large that writing twice would cost more.
func (w *writer) prepareSync(size, limit int64) {
	if w.offset-w.started >= writebackBytes {
		w.file.StartWriteback(w.started, w.offset-w.started)
		w.started = w.offset
	}
	if w.offset <= w.length {
		return
	}
	w.length = w.offset
	ahead := min(max(w.length, minZeroAhead), maxZeroAhead)
	if size > ahead/8 {
		return
	}
	for goal := min(w.length+ahead, limit); w.length < goal; {
		n, err := w.file.WriteAt(zeros[:min(goal-w.length, int64(len(zeros)))], w.length)
		w.length += int64(n)
		if err != nil {
			return // Only speed is lost: a write that needs the space will report it.
		}
	}
}
