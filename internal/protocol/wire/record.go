package wire

import (
	"encoding/binary"
	"time"

	"github.com/fanlog/fanlog/api"
)

// A record is: uint flags, bytes value, and the fields of its flags. A delivery
// is a record that uses five more. Without their flags there is no key, header,
// reply address or correlation id; id, offset and receipt are the next after those of the
// entry before; and the other fields are the same as in that entry.
const (
	recordID            = 1 << iota // token
	recordTopic                     // bytes
	recordKey                       // bytes
	recordHeaders                   // headers
	recordPlace                     // int partition, int offset
	recordTimestamp                 // time
	recordFrom                      // bytes
	recordUser                      // bytes
	recordNullValue                 // no field; the value is null rather than empty
	deliveryReceipt                 // token
	deliveryAttempt                 // int
	deliveryLease                   // time
	deliveryTopicOf                 // uint: the topic is that of the delivery so many before; see Packing
	deliveryAheadOf                 // uint uint: id and offset are those of such a delivery, plus the second
	recordReplyTo                   // bytes
	recordCorrelationID             // bytes
	recordUnknown
)

// carried is what one entry of a batch hands on to the next.
type carried struct {
	id, receipt       token
	topic, from, user string
	partition         int
	offset            int64
	timestamp, lease  time.Time
	attempt           int
}

func beforeRecords() carried { return carried{partition: -1, offset: -1} }

// advance counts up what counts up from one entry to the next.
func (c *carried) advance() {
	c.id.advance()
	c.receipt.advance()
	c.offset = nextOffset(c.offset)
}

// RecordBatch writes a packed batch whose length is not known at its start.
// Nothing else may be written before End.
type RecordBatch struct {
	w            *Writer
	start, count int
	last         carried
	linked       bool
	links        *links // nil until it is needed
	linkFields   []byte // of the last entry
	// The last piece began at that byte and that entry.
	pieceStart, pieceFirst int
}

// BeginRecords starts a batch of records or of deliveries.
func (w *Writer) BeginRecords() RecordBatch {
	return RecordBatch{w: w, start: len(w.Buf), last: beforeRecords()}
}

// BeginDeliveries starts a batch of them, for a client that reads that version of [Packing].
func (w *Writer) BeginDeliveries(packing int) RecordBatch {
	batch := w.BeginRecords()
	batch.linked = packing >= 2
	return batch
}

// Records writes a packed batch of records.
func (w *Writer) Records(records []api.Record) {
	batch := w.BeginRecords()
	for i := range records {
		batch.Add(&records[i])
	}
	batch.End()
}

// Add writes one record. Its strings must not change before End.
func (p *RecordBatch) Add(r *api.Record) {
	p.add(r, 0)
	p.addReplyFields(r)
}

// AddDelivery is Add for a delivery.
func (p *RecordBatch) AddDelivery(d *api.Delivery) {
	last, receipt := &p.last, tokenOf(d.Receipt[:])
	flags := flagIf(receipt != last.receipt.next(), deliveryReceipt) |
		flagIf(d.Attempt != last.attempt, deliveryAttempt) |
		flagIf(!d.LeaseExpiresAt.Equal(last.lease), deliveryLease)
	last.receipt = receipt
	p.add(&d.Record, flags)
	if flags&deliveryReceipt != 0 {
		p.w.Buf = append(p.w.Buf, d.Receipt[:]...)
	}
	if flags&deliveryAttempt != 0 {
		p.w.Buf, last.attempt = binary.AppendVarint(p.w.Buf, int64(d.Attempt)), d.Attempt
	}
	if flags&deliveryLease != 0 {
		p.w.Buf, last.lease = appendTime(p.w.Buf, d.LeaseExpiresAt), d.LeaseExpiresAt
	}
	p.w.Buf = append(p.w.Buf, p.linkFields...)
	p.addReplyFields(&d.Record)
}

// addReplyFields ends an entry.
func (p *RecordBatch) addReplyFields(r *api.Record) {
	if r.ReplyTo != "" {
		p.w.Buf = appendBytes(p.w.Buf, r.ReplyTo)
	}
	if r.CorrelationID != "" {
		p.w.Buf = appendBytes(p.w.Buf, r.CorrelationID)
	}
}

// AddNext writes a delivery that has no headers, the next id, offset and receipt,
// and all else but its key and value in common with the one before.
func (p *RecordBatch) AddNext(key, value []byte) {
	flags := flagIf(key != nil, recordKey) | flagIf(value == nil, recordNullValue)
	b := appendBytes(binary.AppendUvarint(p.w.Buf, flags), value)
	if key != nil {
		b = appendBytes(b, key)
	}
	p.w.Buf = b
	p.last.advance()
	p.count++
}

func (p *RecordBatch) add(r *api.Record, flags uint64) {
	last, id := &p.last, tokenOf(r.ID[:])
	flags |= flagIf(id != last.id.next(), recordID) |
		flagIf(r.Topic != last.topic, recordTopic) |
		flagIf(r.Key != nil, recordKey) |
		flagIf(len(r.Headers) > 0, recordHeaders) |
		flagIf(r.Partition != last.partition || r.Offset != nextOffset(last.offset), recordPlace) |
		flagIf(!r.Timestamp.Equal(last.timestamp), recordTimestamp) |
		flagIf(r.From != last.from, recordFrom) |
		flagIf(r.User != last.user, recordUser) |
		flagIf(r.ReplyTo != "", recordReplyTo) |
		flagIf(r.CorrelationID != "", recordCorrelationID) |
		flagIf(r.Value == nil, recordNullValue)
	last.id, last.partition, last.offset, last.topic = id, r.Partition, r.Offset, r.Topic
	p.linkFields = p.linkFields[:0]
	if p.linked && p.count > 0 && flags&(recordID|recordTopic) != 0 {
		flags, p.linkFields = p.link(r, id, flags, p.linkFields)
	}

	b := appendBytes(binary.AppendUvarint(p.w.Buf, flags), r.Value)
	if flags&recordID != 0 {
		b = append(b, r.ID[:]...)
	}
	if flags&recordTopic != 0 {
		b = appendBytes(b, r.Topic)
	}
	if flags&recordKey != 0 {
		b = appendBytes(b, r.Key)
	}
	if flags&recordHeaders != 0 {
		b = appendHeaders(b, r.Headers)
	}
	if flags&recordPlace != 0 {
		b = binary.AppendVarint(binary.AppendVarint(b, int64(r.Partition)), r.Offset)
	}
	if flags&recordTimestamp != 0 {
		b, last.timestamp = appendTime(b, r.Timestamp), r.Timestamp
	}
	if flags&recordFrom != 0 {
		b, last.from = appendBytes(b, r.From), r.From
	}
	if flags&recordUser != 0 {
		b, last.user = appendBytes(b, r.User), r.User
	}
	p.w.Buf = b
	p.count++
}

// Size returns the bytes written so far.
func (p *RecordBatch) Size() int { return len(p.w.Buf) - p.start }

// End finishes the batch.
func (p *RecordBatch) End() {
	p.w.endBatch(p.start, p.count)
	if p.links != nil {
		p.links.forget()
		spareLinks.Put(p.links)
	}
}

// Discard takes back all that the batch has written, in place of End.
func (p *RecordBatch) Discard() { p.w.Buf = p.w.Buf[:p.start] }

// ParseRecordsInto reads a packed batch, into buf if that has room. The records'
// bytes and strings point into packed.
func ParseRecordsInto(buf []api.Record, packed []byte) ([]api.Record, error) {
	u := unpacker{what: "records", data: packed}
	records, last := resize(buf, u.count(2)), beforeRecords()
	for i := range records {
		u.record(&records[i], &last)
	}
	if err := u.finish(); err != nil || len(records) == 0 {
		return nil, err
	}
	return records, nil
}

// ParseDeliveriesInto is like [ParseRecordsInto], and uses the buffer's deliveries
// unless it is nil. It then expects packed to be overwritten in time, and copies
// the strings, which must never change.
func ParseDeliveriesInto(buffer *api.PullBuffer, packed []byte) ([]api.Delivery, error) {
	u := unpacker{what: "deliveries", data: packed, borrowed: buffer != nil}
	if buffer == nil {
		buffer = new(api.PullBuffer)
	}
	deliveries, last := resize(buffer.Deliveries, u.count(2)), beforeRecords()
	buffer.Deliveries = deliveries
	for i := range deliveries {
		d := &deliveries[i]
		u.before = deliveries[:i]
		u.record(&d.Record, &last)
		last.receipt.put(d.Receipt[:])
		d.Attempt, d.LeaseExpiresAt = last.attempt, last.lease
	}
	if err := u.finish(); err != nil || len(deliveries) == 0 {
		return nil, err
	}
	return deliveries, nil
}

// resize returns n entries that are to be overwritten.
func resize[T any](buf []T, n int) []T {
	if n > cap(buf) {
		return make([]T, n)
	}
	return buf[:n]
}

// record overwrites r with an entry, and leaves the fields of a delivery in last.
func (u *unpacker) record(r *api.Record, last *carried) {
	flags, value := u.entry()
	if flags&recordNullValue != 0 {
		value = nil
	}
	r.Key, r.Value, r.Headers, r.Envelope = nil, value, nil, ""
	r.ReplyTo, r.CorrelationID = "", ""
	last.advance()
	switch {
	case flags == 0:
	case flags&^(deliveryTopicOf|deliveryAheadOf) == recordKey: // as most of a mixed batch are
		r.Key = u.bytes()
		u.follow(last, flags)
	default:
		u.recordFields(r, last, flags)
	}
	last.id.put(r.ID[:])
	r.Topic, r.From, r.User = last.topic, last.from, last.user
	r.Partition, r.Offset, r.Timestamp = last.partition, last.offset, last.timestamp
}

func (u *unpacker) recordFields(r *api.Record, last *carried, flags uint64) {
	if flags&recordID != 0 {
		last.id = u.token()
	}
	if flags&recordTopic != 0 {
		last.topic = u.string()
	}
	if flags&recordKey != 0 {
		r.Key = u.bytes()
	}
	if flags&recordHeaders != 0 {
		r.Headers = u.headers()
	}
	if flags&recordPlace != 0 {
		last.partition, last.offset = u.int(), u.int64()
	}
	if flags&recordTimestamp != 0 {
		last.timestamp = u.time()
	}
	if flags&recordFrom != 0 {
		last.from = u.string()
	}
	if flags&recordUser != 0 {
		last.user = u.string()
	}
	if flags&deliveryReceipt != 0 {
		last.receipt = u.token()
	}
	if flags&deliveryAttempt != 0 {
		last.attempt = u.int()
	}
	if flags&deliveryLease != 0 {
		last.lease = u.time()
	}
	u.follow(last, flags)
	if flags&recordReplyTo != 0 {
		r.ReplyTo = u.string()
	}
	if flags&recordCorrelationID != 0 {
		r.CorrelationID = u.string()
	}
	u.skipFrom(recordUnknown, flags)
}
