package log

import (
	"path"

	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/record"
)

const (
	// worthWriting is how much of one segment makes a system call pay.
	worthWriting = 64 << 10
	// maxBuffered bounds the footprint of all buffered blocks after a Flush.
	maxBuffered = 8 << 20
	// writebackBytes is how often writing out is started ahead of the sync, which
	// would otherwise hold up the journal's.
	writebackBytes = 256 << 10
	// gatherBytes bounds the copying of blocks into one write.
	gatherBytes = 1 << 20
)

// buffers tracks the blocks that are appended but not written.
type buffers struct {
	bytes   int64
	holding []*segment // have buffered blocks, or had
	ripe    []*segment // are worth writing
	scratch []byte
}

func (b *buffers) storedSize(block *record.Block) int64 {
	b.scratch = block.AppendHeader(b.scratch[:0], 0)
	return int64(len(b.scratch) + len(block.Body()))
}

func (b *buffers) add(seg *segment, block *record.Block) {
	if !seg.listed {
		seg.listed = true
		b.holding = append(b.holding, seg)
	}
	before, size := seg.bufferedBytes, int64(block.Footprint())
	seg.bufferedBytes += size
	b.bytes += size
	if before < worthWriting && seg.bufferedBytes >= worthWriting {
		b.ripe = append(b.ripe, seg)
	}
}

// release lets go of a segment's buffered blocks, under its partition's lock.
func (b *buffers) release(seg *segment) {
	b.bytes -= seg.bufferedBytes
	seg.buffered, seg.bufferedBytes = nil, 0
}

// Flush writes the buffered blocks that are worth a system call, and all of them
// if they are many. After an error they are still buffered and readable, and
// Flush may be called again.
func (s *Store) Flush() error {
	if s.buffers.bytes > maxBuffered {
		return s.writeAll()
	}
	for _, seg := range s.buffers.ripe {
		if err := s.write(seg); err != nil {
			return err
		}
	}
	s.buffers.ripe = s.buffers.ripe[:0]
	return nil
}

func (s *Store) writeAll() error {
	for _, seg := range s.buffers.holding {
		if err := s.write(seg); err != nil {
			return err
		}
	}
	for _, seg := range s.buffers.holding {
		seg.listed = false
	}
	s.buffers.holding, s.buffers.ripe = nil, nil
	return nil
}

// write writes a segment's buffered blocks and their index entries. It takes
// note only once all is written, so a retry writes the same bytes again.
func (s *Store) write(seg *segment) error {
	if len(seg.buffered) == 0 {
		return nil
	}
	s.steps += fileSteps
	if seg.written == 0 {
		if err := s.makeFiles(seg); err != nil {
			return err
		}
	}
	if err := s.files.use(seg.stem+logSuffix, mustExist, func(f disk.File) error { return s.writeBlocks(f, seg) }); err != nil {
		return err
	}
	s.unsynced.files[segmentFile{seg, logSuffix}] = true

	slots := slotList{first: slotCount(seg.written)}
	for i, b := range seg.buffered {
		end := seg.size
		if i+1 < len(seg.buffered) {
			end = seg.buffered[i+1].position
		}
		slots.cover(b.mark(), end)
	}
	if len(slots.marks) > 0 {
		if err := (view{seg.shape, seg, s}).writeSlots(slots); err != nil {
			return err
		}
		s.unsynced.files[segmentFile{seg, offsetsSuffix}] = true
		s.unsynced.files[segmentFile{seg, timesSuffix}] = true
	}

	seg.partition.mu.Lock()
	defer seg.partition.mu.Unlock()
	seg.written = seg.size
	s.buffers.release(seg)
	return nil
}

func (s *Store) makeFiles(seg *segment) error {
	p := seg.partition
	seg.hasFiles = true
	if !p.hasFolder {
		if err := s.disk.MkdirAll(p.folder); err != nil {
			return err
		}
		p.hasFolder = true
		for _, above := range []string{path.Dir(p.folder), rootFolder, "."} {
			s.unsynced.folders[above] = true
		}
	}
	s.unsynced.folders[p.folder] = true
	return s.files.use(seg.stem+logSuffix, orCreate, func(disk.File) error { return nil })
}

func (s *Store) writeBlocks(f disk.File, seg *segment) error {
	out := gatherer{buf: s.buffers.scratch[:0], position: seg.written, write: func(p []byte, at int64) error {
		_, err := f.WriteAt(p, at)
		return err
	}}
	for _, b := range seg.buffered {
		if err := out.add(seg, b.Block); err != nil {
			return err
		}
	}
	if err := out.flush(); err != nil {
		return err
	}
	s.buffers.scratch = out.buf

	// Whole pages only, or the next write would wait for the last one.
	if upTo := seg.size / writebackBytes * writebackBytes; upTo > seg.writtenBack {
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
