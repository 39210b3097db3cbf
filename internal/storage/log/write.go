package log

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/record"
)

const (
	// worthWriting is how much of one segment makes a system call pay.
	worthWriting = 64 << 10
	// DefaultBufferedBytes is the footprint of all buffered blocks past which any are worth it.
	DefaultBufferedBytes = 8 << 20
	// maxFlushed bounds the segments of one Flush, each of which may need a folder and three files made.
	maxFlushed = 32
	// writebackBytes is how often writing out is started ahead of the sync, which
	// would otherwise hold up the journal's.
	writebackBytes = 256 << 10
	// gatherBytes bounds the copying of blocks into one write.
	gatherBytes = 1 << 20
)

// buffers tracks the blocks that are appended but not written.
type buffers struct {
	bytes, unsaved atomic.Int64 // see [Store.Backlog]
	unmade         atomic.Int64 // the segments that have no files yet

	// The writer's.
	limit   int64      // see DefaultBufferedBytes
	holding []*segment // have had blocks buffered since it last wrote them
	ripe    []*segment // are worth writing
	scratch []byte
}

// LimitBuffered is for the writer, and replaces [DefaultBufferedBytes].
func (s *Store) LimitBuffered(bytes int64) { s.buffers.limit = bytes }

// Backlog returns the footprint of the blocks that wait to be written, and of all since the last Freeze.
func (s *Store) Backlog() (buffered, unsaved int64) {
	return s.buffers.bytes.Load(), s.buffers.unsaved.Load()
}

// filesOverhead is what a real disk takes for a segment's three files and their folder, however small they are.
func (s *Store) filesOverhead() int64 {
	if !s.disk.Native() {
		return 0
	}
	return 4 * 4 << 10
}

// Overhead returns what the next block of a partition may take on the disk beside its own bytes.
func (s *Store) Overhead(source record.Source) int64 {
	if p := s.Partition(source); p == nil || p.Start() < p.End() {
		return 0
	}
	return s.filesOverhead()
}

// Unwritten returns about how much of the disk the buffered blocks will take.
func (s *Store) Unwritten() int64 {
	return s.buffers.bytes.Load() + s.buffers.unmade.Load()*s.filesOverhead()
}

func (b *buffers) storedSize(block *record.Block) int64 {
	b.scratch = block.AppendHeader(b.scratch[:0], 0)
	return int64(len(b.scratch) + len(block.Body()))
}

// add counts a block that a segment has buffered, under its partition's lock.
func (b *buffers) add(seg *segment, block *record.Block) {
	size := int64(block.Footprint())
	seg.bufferedBytes += size
	seg.unchosenBytes += size
	b.bytes.Add(size)
	b.unsaved.Add(size)
	if len(seg.buffered) == 1 && seg.written == 0 {
		b.unmade.Add(1)
	}
	if !seg.listed {
		seg.listed, b.holding = true, append(b.holding, seg)
	}
	if !seg.ripe && seg.unchosenBytes >= worthWriting {
		seg.ripe, b.ripe = true, append(b.ripe, seg)
	}
}

// release lets go of a segment's buffered blocks before a position, under its partition's lock.
func (b *buffers) release(seg *segment, before int64) {
	if len(seg.buffered) > 0 && seg.buffered[0].position == 0 {
		b.unmade.Add(-1)
	}
	var size int64
	for len(seg.buffered) > 0 && seg.buffered[0].position < before {
		size += int64(seg.buffered[0].Footprint())
		seg.buffered = seg.buffered[1:]
	}
	seg.buffered = append([]bufferedBlock(nil), seg.buffered...) // or the array would keep them
	seg.bufferedBytes -= size
	b.bytes.Add(-size)
}

// Flush is segments whose buffered blocks are to be written.
type Flush struct{ segments []*segment }

// Ripe chooses the segments that are worth a system call, and others if many blocks are
// buffered. It leaves all but a few to later calls, or to the next checkpoint.
func (s *Store) Ripe() (f Flush) {
	b := &s.buffers
	for left := b.bytes.Load(); len(f.segments) < maxFlushed; s.steps++ {
		var seg *segment
		switch {
		case len(b.ripe) > 0:
			seg, b.ripe = b.ripe[0], b.ripe[1:]
			seg.ripe, seg.unchosenBytes = false, 0
		case len(b.holding) > 0 && left > b.limit:
			seg, b.holding = b.holding[0], b.holding[1:]
			seg.listed, seg.unchosenBytes = false, 0
		default:
			return f
		}
		if bytes := seg.bufferedFootprint(); bytes > 0 {
			seg.hasFiles, left = true, left-bytes
			f.segments = append(f.segments, seg)
		}
	}
	return f
}

// IsEmpty reports whether there is nothing to write.
func (f Flush) IsEmpty() bool { return len(f.segments) == 0 }

var scratches = sync.Pool{New: func() any { return new([]byte) }}

// Write may be called from any goroutine. After an error the blocks are still buffered
// and readable, and a later Flush or checkpoint writes them.
func (f Flush) Write() error {
	scratch := scratches.Get().(*[]byte)
	defer scratches.Put(scratch)
	for _, seg := range f.segments {
		v, err := seg.view() // which keeps its files from being removed meanwhile
		if err != nil {
			continue // it has gone
		}
		err = v.store.write(seg, v.shape, scratch)
		v.close()
		if err != nil {
			return err
		}
	}
	return nil
}

// clear forgets which segments hold blocks, as a checkpoint has taken on writing them.
func (b *buffers) clear() {
	for _, seg := range slices.Concat(b.holding, b.ripe) {
		seg.listed, seg.ripe, seg.unchosenBytes = false, false, 0
	}
	b.holding, b.ripe = nil, nil
	b.unsaved.Store(0)
}

// write brings a segment's files up to a shape that it has had. A flush and the keeper both
// call it. It takes note only once all is written, so a retry writes the same bytes again.
func (s *Store) write(seg *segment, to shape, scratch *[]byte) error {
	seg.writing.Lock()
	defer seg.writing.Unlock()
	to.written = seg.currentShape().written
	for len(to.buffered) > 0 && to.buffered[0].position < to.written {
		to.buffered = to.buffered[1:]
	}
	if len(to.buffered) == 0 {
		return nil
	}
	missing := mustExist
	if to.written == 0 {
		if err := s.disk.MkdirAll(seg.partition.folder); err != nil {
			return err
		}
		missing = orCreate
	}
	v := view{to, seg, s}
	if err := s.files.use(seg.stem+logSuffix, missing, func(f disk.File) error { return v.writeBlocks(f, scratch) }); err != nil {
		return err
	}
	if slots := v.bufferedSlots(); len(slots.marks) > 0 {
		if err := v.writeSlots(slots); err != nil {
			return err
		}
	}

	seg.partition.mu.Lock()
	defer seg.partition.mu.Unlock()
	seg.written = to.size
	s.buffers.release(seg, to.size)
	return nil
}

func (v view) bufferedSlots() slotList {
	slots := slotList{first: slotCount(v.written)}
	for i, b := range v.buffered {
		end := v.size
		if i+1 < len(v.buffered) {
			end = v.buffered[i+1].position
		}
		slots.cover(b.mark(), end)
	}
	return slots
}

func (v view) writeBlocks(f disk.File, scratch *[]byte) error {
	seg := v.segment
	out := gatherer{buf: (*scratch)[:0], position: v.written, write: func(p []byte, at int64) error {
		_, err := f.WriteAt(p, at)
		return err
	}}
	for _, b := range v.buffered {
		if err := out.add(seg, b.Block); err != nil {
			return err
		}
	}
	if err := out.flush(); err != nil {
		return err
	}
	*scratch = out.buf

	// Whole pages only, or the next write would wait for the last one.
	if upTo := v.size / writebackBytes * writebackBytes; upTo > seg.writtenBack {
		f.StartWriteback(seg.writtenBack, upTo-seg.writtenBack)
		seg.writtenBack = upTo
	}
	return nil
}

// gatherer joins consecutive blocks into few writes.
type gatherer struct {
	write    func(p []byte, at int64) error
	position int64 // of buf
	buf      []byte
}

func (g *gatherer) end() int64 { return g.position + int64(len(g.buf)) }

func (g *gatherer) add(seg *segment, b *record.Block) error {
	g.buf = b.AppendHeader(g.buf, seg.salt(g.end()))
	body := b.Body()
	if len(g.buf)+len(body) <= gatherBytes {
		g.buf = append(g.buf, body...)
		return nil
	}
	if err := g.flush(); err != nil {
		return err
	}
	g.position += int64(len(body))
	return g.write(body, g.position-int64(len(body)))
}

func (g *gatherer) flush() error {
	if len(g.buf) == 0 {
		return nil
	}
	err := g.write(g.buf, g.position)
	g.position, g.buf = g.end(), g.buf[:0]
	return err
}
