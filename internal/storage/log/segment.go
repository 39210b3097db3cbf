package log

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// segment is a range of a partition's offsets, never empty, and its files. The
// .log file is blocks, each a [record.Header] and a body, with nothing between.
// A rewritten one ends in a trailer.
type segment struct {
	partition *Partition
	stem      string // of its files' names
	base      record.Offset
	firstTime record.Time
	secret    uint32 // see salt

	bufferedBytes int64   // the footprint of buffered; guarded by partition.mu
	shape                 // guarded by partition.mu
	timestamps    zoneMap // likewise; a hidden log has none
	gone          atomic.Bool
	compaction
	// reading is held by readers, and exclusively to replace or remove the
	// files. It is taken before partition.mu.
	reading sync.RWMutex

	// writing is held to write buffered blocks. It is taken before partition.mu.
	writing     sync.Mutex
	writtenBack int64

	// The writer's.
	pins          int64
	unchosenBytes int64 // buffered since a [Flush] last took it
	sealed        bool
	changed       bool // since the last Freeze
	reportedSpent bool
	hasFiles      bool
	listed, ripe  bool // in buffers.holding, and in buffers.ripe
}

// shape is the part of a segment that changes under its readers. A copy stays
// true for as long as segment.reading is held.
//
// Always: written <= size, and buffered is the blocks between the two.
type shape struct {
	end      record.Offset
	lastTime record.Time
	size     int64 // of the blocks
	written  int64
	buffered []bufferedBlock // only appended to, or replaced
	edition  uint32          // 0 until it is rewritten, then random
}

type bufferedBlock struct {
	*record.Block
	position int64
}

func (b bufferedBlock) mark() mark { return mark{b.Base, b.position, b.Time} }

func newSegment(p *Partition, first *record.Block) *segment {
	return &segment{
		partition: p,
		stem:      segmentStem(p.folder, first.Base),
		base:      first.Base,
		firstTime: first.Time,
		secret:    rand.Uint32(),
	}
}

// salt is what makes a checksum good at one position of this segment only.
// Publishers never see the secret, so no payload can pass for a block.
func (seg *segment) salt(position int64) record.Salt {
	return record.Salt(seg.secret ^ uint32(position)*0x9E3779B1)
}

func (seg *segment) markChanged() {
	seg.changed = true
	seg.partition.markChanged()
}

// spent reports whether only pins can still keep the segment.
func (seg *segment) spent() bool { return seg.sealed && seg.end <= seg.partition.Start() }

func (seg *segment) currentShape() shape {
	seg.partition.mu.RLock()
	defer seg.partition.mu.RUnlock()
	return seg.shape
}

func (seg *segment) bufferedFootprint() int64 {
	seg.partition.mu.RLock()
	defer seg.partition.mu.RUnlock()
	return seg.bufferedBytes
}

// view is a segment at one moment, with its files held in place until close.
type view struct {
	shape
	segment *segment
	store   *Store
}

func (seg *segment) view() (view, error) {
	seg.reading.RLock()
	p := seg.partition
	p.mu.RLock()
	defer p.mu.RUnlock()
	if seg.gone.Load() {
		seg.reading.RUnlock()
		return view{}, ErrGone
	}
	return view{seg.shape, seg, p.store}, nil
}

func (v view) close() { v.segment.reading.RUnlock() }

// writtenEnd returns the mark of what follows the written blocks.
func (v view) writtenEnd() mark {
	if len(v.buffered) > 0 {
		return v.buffered[0].mark()
	}
	return mark{v.end, v.size, v.lastTime}
}

// damage lists a damaged extent, and returns its error.
func (v view) damage(e extent) error {
	v.store.noteDamage(v.segment, e)
	return &DamageError{File: v.segment.file(), From: e.offset, To: e.end}
}
