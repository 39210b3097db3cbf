package record

import (
	"encoding/binary"
	"hash/crc32"
	"sort"
	"unsafe"

	"github.com/fanlog/fanlog/api"
)

// Block is a stamp and a verified body. It never changes, and is safe for
// concurrent readers. Its offsets rise from Base, and have gaps after Keep.
type Block struct {
	Stamp
	*content
}

// content is what the restamped copies of a block share.
type content struct {
	body    []byte
	records []byte // plain; part of body unless that is compressed
	entries []entry
	only    [1]entry // saves a block of one record an allocation
	codec   codec
}

// NewBlock verifies, decompresses and indexes body, which it keeps.
func NewBlock(s Stamp, body []byte) (*Block, error) {
	records, count, codec, err := openBody(body)
	if err != nil {
		return nil, err
	}
	c := &content{body: body, records: records, codec: codec}
	c.entries = c.only[:]
	if count != 1 {
		c.entries = make([]entry, count)
	}
	if err := index(records, c.entries); err != nil {
		return nil, err
	}
	return &Block{s, c}, nil
}

// Restamp returns the same records under another stamp.
func (b *Block) Restamp(s Stamp) *Block { return &Block{s, b.content} }

// Len returns the number of records.
func (b *Block) Len() int { return len(b.entries) }

// Body returns the body as it is stored.
func (b *Block) Body() []byte { return b.body }

// Footprint returns the bytes of memory that the block holds.
func (b *Block) Footprint() int {
	size := int(unsafe.Sizeof(Block{})+unsafe.Sizeof(content{})) + len(b.body) + len(b.entries)*int(unsafe.Sizeof(entry{}))
	if b.codec != plain {
		size += len(b.records)
	}
	return size
}

// Offset returns the offset of record i.
func (b *Block) Offset(i int) Offset { return b.Base + Offset(b.entries[i].delta) }

// Topic returns that of record i.
func (b *Block) Topic(i int) string { return text(b.label(b.entries[i].topic)) }

// Place returns the place of record i in its publish call.
func (b *Block) Place(i int) int { return int(b.entries[i].place) }

// End returns the offset after the last record.
func (b *Block) End() Offset {
	if len(b.entries) == 0 {
		return b.Base
	}
	return b.Offset(len(b.entries)-1) + 1
}

// Find returns the first record at or after o, or Len if there is none.
func (b *Block) Find(o Offset) int {
	if o <= b.Base {
		return 0
	}
	if i := o - b.Base; i < Offset(len(b.entries)) && Offset(b.entries[i].delta) == i {
		return int(i)
	}
	return sort.Search(len(b.entries), func(i int) bool { return b.Offset(i) >= o })
}

// Index returns the record at o, if the block has one.
func (b *Block) Index(o Offset) (int, bool) {
	if i := uint64(o - b.Base); i < uint64(len(b.entries)) && uint64(b.entries[i].delta) == i {
		return int(i), true
	}
	if o < b.Base || o >= b.End() {
		return 0, false
	}
	i := b.Find(o)
	return i, b.Offset(i) == o
}

// Record overwrites into with record i. It allocates only for headers.
func (b *Block) Record(i int, into *Record) {
	e := &b.entries[i]
	*into = Record{Place: int(e.place), Offset: b.Base + Offset(e.delta), Topic: text(b.label(e.topic))}
	if e.sender != 0 {
		into.From, into.User, into.Queue = b.sender(e.sender)
	}
	rest := b.records[e.parts:]
	if e.flags&hasKey != 0 {
		into.Key, rest = cutField(rest)
	}
	if e.flags&hasValue != 0 {
		into.Value, rest = cutField(rest)
	}
	if e.flags&hasExtensions != 0 {
		var extensions []byte
		extensions, rest = cutField(rest)
		readExtensions(extensions, into)
	}
	if e.flags&hasHeaders != 0 {
		into.Headers = readHeaders(rest)
	}
}

// Export overwrites into with record i, as the broker hands it out. It does not
// go through Record, since it runs for every delivery.
func (b *Block) Export(i int, src Source, into *api.Record) {
	e := &b.entries[i]
	offset, timestamp := b.Base+Offset(e.delta), b.Time
	putID(&into.ID, b.Incarnation, src, offset)
	into.Partition, into.Offset = int(src.Partition), int64(offset)
	if b.Hidden {
		into.Partition, into.Offset = -1, -1
	}
	into.Topic = text(b.label(e.topic))
	into.From, into.User, into.Key, into.Value, into.Headers, into.Envelope = "", "", nil, nil, nil, ""
	into.ReplyTo, into.CorrelationID = "", ""
	if e.sender != 0 {
		into.From, into.User, _ = b.sender(e.sender)
	}
	rest := b.records[e.parts:]
	if e.flags&hasKey != 0 {
		into.Key, rest = cutField(rest)
	}
	if e.flags&hasValue != 0 {
		into.Value, rest = cutField(rest)
	}
	if e.flags&hasExtensions != 0 {
		var extensions []byte
		extensions, rest = cutField(rest)
		r := Record{Timestamp: timestamp}
		readExtensions(extensions, &r)
		timestamp, into.Envelope = r.Timestamp, r.Envelope
		into.ReplyTo, into.CorrelationID = r.ReplyTo, r.CorrelationID
	}
	if e.flags&hasHeaders != 0 {
		into.Headers = readHeaders(rest)
	}
	into.Timestamp = timestamp.Time()
}

// Warm reads a little of the record at each offset, in the block beside it unless that is nil, and returns a number of no
// meaning. Scattered records cost mostly cache misses, and in loops as short as these they overlap. It changes offsets.
func Warm(blocks []*Block, offsets []Offset) (warmth int) {
	for i, b := range blocks {
		if b != nil {
			offsets[i] -= b.Base // it is its index, unless there are gaps
		}
	}
	for i, b := range blocks {
		if b == nil || uint64(offsets[i]) >= uint64(len(b.entries)) {
			offsets[i] = -1
		}
	}
	for i, b := range blocks {
		if offsets[i] >= 0 {
			warmth += int(b.entries[offsets[i]].flags) + int(b.codec)
		}
	}
	for i, b := range blocks {
		if offsets[i] >= 0 {
			e, records := &b.entries[offsets[i]], b.records
			at, last := e.parts, uint32(len(records)-1)
			warmth += int(records[e.topic] + records[min(at, last)] + records[min(at+64, last)] + records[min(at+128, last)] + records[min(at+192, last)])
		}
	}
	return warmth
}

// Alike counts the records from i on, up to most, that have consecutive offsets
// and differ in nothing else but key and value. It is at least 1.
func (b *Block) Alike(i, most int) int {
	const rare = hasExtensions | hasHeaders
	entries := b.entries[i:min(i+most, len(b.entries))]
	first, n := entries[0], 1
	for ; n < len(entries); n++ {
		e := &entries[n]
		if (e.flags|first.flags)&rare != 0 || e.topic != first.topic || e.sender != first.sender || e.delta != first.delta+uint32(n) {
			break
		}
	}
	return n
}

// KeyValue returns those two of record i.
func (b *Block) KeyValue(i int) (key, value []byte) {
	e := &b.entries[i]
	rest := b.records[e.parts:]
	if e.flags&hasKey != 0 {
		key, rest = cutField(rest)
	}
	if e.flags&hasValue != 0 {
		value, _ = cutField(rest)
	}
	return key, value
}

func (c *content) label(at uint32) (label []byte) {
	if at != 0 {
		label, _ = cutField(c.records[at:])
	}
	return label
}

func (c *content) sender(at uint32) (from, user, queue string) {
	f, rest := cutField(c.label(at))
	u, rest := cutField(rest)
	q, _ := cutField(rest)
	return text(f), text(u), text(q)
}

func readHeaders(data []byte) api.Headers {
	count, size := binary.Uvarint(data)
	headers, rest := make(api.Headers, count), data[size:]
	for i := range headers {
		var key, value []byte
		key, rest = cutField(rest)
		value, rest = cutField(rest)
		headers[i] = api.Header{Key: text(key), Value: text(value)}
	}
	return headers
}

// Keep returns a block of the chosen records, perhaps none, with their offsets,
// places, stamp and compression unchanged.
func (b *Block) Keep(keep func(i int) bool) *Block {
	var (
		kept Builder
		next uint32
	)
	for i, e := range b.entries {
		if !keep(i) {
			continue
		}
		parts := scanner{data: b.records[e.parts:]}
		parts.skipParts(e.flags)
		flags := kept.begin(e.delta-next, int(e.place), text(b.label(e.topic)), text(b.label(e.sender)))
		kept.buf[flags] |= e.flags & ownParts
		kept.buf = append(kept.buf, parts.data[:parts.at]...)
		next = e.delta + 1
	}
	if kept.Len() == b.Len() {
		return b
	}
	block, err := NewBlock(b.Stamp, kept.finish(b.codec))
	if err != nil {
		panic("record: the kept records do not decode: " + err.Error())
	}
	return block
}

// Part returns the chosen records from one offset up to another, for reading. Unlike Keep it
// encodes nothing, so the result has no body of its own, and must not be stored.
func (b *Block) Part(from, to Offset, keep func(Offset) bool) *Block {
	part := &content{body: b.body, records: b.records, codec: b.codec}
	for i := b.Find(from); i < b.Len() && b.Offset(i) < to; i++ {
		if keep(b.Offset(i)) {
			part.entries = append(part.entries, b.entries[i])
		}
	}
	return &Block{b.Stamp, part}
}

// Checksum sums the records. It does not depend on the bytes that a compressor chose,
// which may differ between its releases.
func (b *Block) Checksum() uint32 {
	if b.codec != plain {
		return crc32.Checksum(b.records, castagnoli)
	}
	return binary.LittleEndian.Uint32(b.body[len(b.body)-crc32.Size:])
}
