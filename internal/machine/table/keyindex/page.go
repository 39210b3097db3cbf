package keyindex

import (
	"encoding/binary"
	"math/bits"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// pageOffsets is how many offsets a page covers.
const pageOffsets = 4096

// page says which of its offsets are survivors. One that has none is not stored. Any other is
// stored as the shorter of these, in little-endian numbers:
//
//	(offset - base):2...    or    a bit for each offset:512
type page struct {
	base record.Offset
	bits [pageOffsets / 64]uint64
}

const bitmapBytes = pageOffsets / 8

func pageBase(o record.Offset) record.Offset { return o - o%pageOffsets }

func decodePage(base record.Offset, stored []byte) *page {
	p := &page{base: base}
	if len(stored) == bitmapBytes {
		for i := range p.bits {
			p.bits[i] = binary.LittleEndian.Uint64(stored[8*i:])
		}
		return p
	}
	for ; len(stored) >= 2; stored = stored[2:] {
		p.flip(base + record.Offset(binary.LittleEndian.Uint16(stored)%pageOffsets))
	}
	return p
}

func (p *page) encode() []byte {
	listBytes := 2 * p.count(p.base, p.end())
	stored := make([]byte, 0, min(listBytes, bitmapBytes))
	if listBytes >= bitmapBytes {
		for _, word := range p.bits {
			stored = binary.LittleEndian.AppendUint64(stored, word)
		}
		return stored
	}
	for o := p.next(p.base); o < p.end(); o = p.next(o + 1) {
		stored = binary.LittleEndian.AppendUint16(stored, uint16(o-p.base))
	}
	return stored
}

func (p *page) end() record.Offset { return p.base + pageOffsets }

func (p *page) has(o record.Offset) bool {
	return o >= p.base && o < p.end() && p.bits[(o-p.base)/64]>>(o%64)&1 != 0
}

func (p *page) flip(o record.Offset) { p.bits[(o-p.base)/64] ^= 1 << (o % 64) }

// next returns the first survivor from an offset on, or else the page's end.
func (p *page) next(o record.Offset) record.Offset {
	for o = max(o, p.base); o < p.end(); o += 64 - o%64 {
		if word := p.bits[(o-p.base)/64] >> (o % 64); word != 0 {
			return o + record.Offset(bits.TrailingZeros64(word))
		}
	}
	return p.end()
}

// count returns how many survivors it has from one offset up to another.
func (p *page) count(from, to record.Offset) (n int64) {
	for o, to := max(from, p.base), min(to, p.end()); o < to; o += 64 - o%64 {
		word := p.bits[(o-p.base)/64] >> (o % 64)
		if to-o < 64 {
			word &= 1<<(to-o) - 1
		}
		n += int64(bits.OnesCount64(word))
	}
	return n
}

// pageEdits gathers changes to a partition's pages, so that each is encoded once.
type pageEdits struct {
	table  *Table
	source record.Source
	byBase map[record.Offset]*page
}

func (t *Table) editPages(src record.Source) pageEdits {
	return pageEdits{t, src, map[record.Offset]*page{}}
}

func (e pageEdits) pageOf(o record.Offset) *page {
	base := pageBase(o)
	if e.byBase[base] == nil {
		stored, _ := e.table.state.Get(offsetKey(e.source, pageTag, base))
		e.byBase[base] = decodePage(base, stored)
	}
	return e.byBase[base]
}

func (e pageEdits) add(o record.Offset) { e.pageOf(o).flip(o) }

// remove reports whether the offset was a survivor.
func (e pageEdits) remove(o record.Offset) bool {
	p := e.pageOf(o)
	had := p.has(o)
	if had {
		p.flip(o)
	}
	return had
}

func (e pageEdits) save() {
	for _, p := range e.byBase {
		e.table.savePage(e.source, p)
	}
}

func (t *Table) savePage(src record.Source, p *page) {
	if key, stored := offsetKey(src, pageTag, p.base), p.encode(); len(stored) > 0 {
		t.state.Put(key, stored)
	} else {
		t.state.Delete(key)
	}
}
