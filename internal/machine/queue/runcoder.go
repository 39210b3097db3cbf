package queue

import (
	"slices"

	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Runs are stored as a count, and then each as a tag that says how it differs
// from the one before, followed by just those differences:
//
//	tag  [count]  [selection]  [source]  [offset]  [bytes]  [rank seq]  [key]  [expires]  [standing]  [tenant]
//
// A source is spelled out once a page, and numbered after that. An offset is
// counted from the end of that source's run before. So a message that follows
// its neighbour costs nothing, and one from another partition two or three bytes.
// A selection is counted from the one before, and its runs have the source 0.
const (
	hasCount uint16 = 1 << iota
	hasSource
	hasOffset
	hasBytes
	hasPlace
	hasKey
	hasExpires
	hasStanding // from here on, the tag takes two bytes
	hasSelection
	hasTenant
)

func codeRuns(c *codec.Coder, runs *[]Run) {
	var rc RunCoder
	codec.SliceInPlace(c, runs, rc.Code)
}

// RunCoder codes a series of runs. Its zero value is ready for the first.
type RunCoder struct {
	before  Run
	sources []record.Source
	ends    []record.Offset // for each of sources
	source  int             // that of the run before

	selection selectionID // the last that a run had
}

// Code codes the next run.
func (rc *RunCoder) Code(c *codec.Coder, r *Run) {
	var tag uint16
	before := &rc.before
	if c.Reading() {
		*r = *before
		r.Count, r.Key, r.selection, r.seq = 1, 0, 0, before.seq+Seq(before.Count)
	} else {
		tag = rc.tag(r)
	}
	codec.Uint(c, &tag)

	if tag&hasCount != 0 {
		codec.Int(c, &r.Count)
	}
	if tag&hasSelection != 0 {
		c.Needs(format.V2)
		codeDelta(c, &r.selection, rc.selection)
		rc.selection = r.selection
	}
	if tag&hasSource != 0 || len(rc.sources) == 0 {
		rc.codeSource(c, &r.Source)
	}
	if end := rc.ends[rc.source]; tag&hasOffset != 0 {
		codeDelta(c, &r.Offset, end)
	} else {
		r.Offset = end
	}
	if tag&hasBytes != 0 {
		codeDelta(c, &r.Bytes, before.Bytes)
	}
	if tag&hasPlace != 0 {
		codeDelta(c, &r.rank, before.rank)
		codeDelta(c, &r.seq, before.seq)
	}
	if tag&hasKey != 0 {
		codec.Uint(c, &r.Key)
	}
	if tag&hasExpires != 0 {
		codeDelta(c, &r.Expires, before.Expires)
	}
	if tag&hasStanding != 0 {
		codec.Nested(c, r.codeStanding)
	}
	if tag&hasTenant != 0 {
		c.Needs(format.V2)
		codec.Uint(c, &r.Tenant)
	}
	if r.selection == 0 {
		rc.ends[rc.source] = r.Offset + record.Offset(r.Count)
	}
	rc.before = *r
}

func (r *Run) codeStanding(c *codec.Coder) {
	codec.Uint(c, &r.Priority)
	codec.Bool(c, &r.inLine)
	codec.Int(c, &r.Attempts)
	codec.String(c, &r.History)
	codec.Since(c, format.V2, func(c *codec.Coder) {
		codec.Bool(c, &r.Expendable)
		codec.Int(c, &r.since)
	})
}

func (rc *RunCoder) tag(r *Run) uint16 {
	before := &rc.before
	var end record.Offset
	if i := slices.Index(rc.sources, r.Source); i >= 0 {
		end = rc.ends[i]
	}
	var tag uint16
	for bit, differs := range [...]bool{
		r.Count != 1,
		r.Source != before.Source,
		r.Offset != end,
		r.Bytes != before.Bytes,
		r.rank != before.rank || r.seq != before.seq+Seq(before.Count),
		r.Key != 0,
		r.Expires != before.Expires,
		!r.sameStanding(before),
		r.selection != 0,
		r.Tenant != before.Tenant,
	} {
		if differs {
			tag |= 1 << bit
		}
	}
	return tag
}

// codeSource writes 0 and the source, or the source's number counted from 1.
func (rc *RunCoder) codeSource(c *codec.Coder, source *record.Source) {
	number := uint64(slices.Index(rc.sources, *source) + 1)
	codec.Uint(c, &number)
	if number == 0 || number > uint64(len(rc.sources)) {
		CodeSource(c, source)
		rc.sources, rc.ends = append(rc.sources, *source), append(rc.ends, 0)
		number = uint64(len(rc.sources))
	}
	rc.source = int(number - 1)
	*source = rc.sources[rc.source]
}

// CodeSource lists the fields of a source.
func CodeSource(c *codec.Coder, source *record.Source) {
	codec.Uint(c, &source.Log)
	codec.Uint(c, &source.Partition)
}

func codeDelta[T ~uint32 | ~uint64 | ~int64](c *codec.Coder, field *T, base T) {
	delta := int64(*field) - int64(base)
	codec.Int(c, &delta)
	*field = base + T(delta)
}
