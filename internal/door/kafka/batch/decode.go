package batch

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"time"
	"unsafe"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/envelope"
	"github.com/fanlog/fanlog/internal/storage/record"
)

const (
	// A record or a header takes far more memory than its least on the wire, so
	// their numbers have bounds of their own.
	maxRecords = 1 << 18
	maxHeaders = 1 << 20

	minRecordSize = 7
)

// Batch is what a producer has sent to one partition.
type Batch struct {
	Messages []api.Message
	// Producer is negative unless it is idempotent.
	Producer int64
	Epoch    int16
	Sequence int32
	// Size is that of its records, uncompressed.
	Size int
}

// Decoder reads batches. Its zero value is ready, and it is meant to be reused.
type Decoder struct {
	// Charge, unless nil, is told the footprint that the decoder is about to have, and may refuse it.
	Charge func(footprint int) error

	plain    []byte
	messages []api.Message
	headers  api.Headers
	nulls    []byte
}

// Footprint returns about how many bytes the decoder holds on to.
func (d *Decoder) Footprint() int {
	return cap(d.plain) + cap(d.messages)*int(unsafe.Sizeof(api.Message{})) + cap(d.headers)*int(unsafe.Sizeof(api.Header{}))
}

// charge asks for so many bytes beyond the footprint.
func (d *Decoder) charge(more int) error {
	if d.Charge == nil {
		return nil
	}
	return d.Charge(d.Footprint() + max(more, 0))
}

// Decode reads the one batch that data must be, for the named log. Its records
// may take up to limit bytes. The result shares memory with data and with the
// decoder, until the next call.
func (d *Decoder) Decode(data []byte, log string, limit int) (Batch, error) {
	if err := checkHeader(data); err != nil {
		return Batch{}, err
	}
	b := Batch{
		Producer: int64(binary.BigEndian.Uint64(data[producerAt:])),
		Epoch:    int16(binary.BigEndian.Uint16(data[producerEpochAt:])),
		Sequence: int32(binary.BigEndian.Uint32(data[baseSequenceAt:])),
	}
	count := int(int32(binary.BigEndian.Uint32(data[countAt:])))
	switch {
	case b.Producer >= 0 && (b.Epoch < 0 || b.Sequence < 0):
		return Batch{}, invalid("it has a producer id, but no epoch or sequence")
	case count < 1 || int(binary.BigEndian.Uint32(data[lastDeltaAt:])) != count-1:
		return Batch{}, invalid("its count is not positive, or does not fit its last offset")
	case count > maxRecords:
		return Batch{}, fmt.Errorf("%w: it has more than %d records, so send smaller ones", ErrTooLarge, maxRecords)
	}
	records, err := d.expand(data[attributesAt+1]&codecBits, data[headerSize:], limit)
	if err != nil {
		return Batch{}, err
	}
	b.Size = len(records)
	if count > b.Size/minRecordSize {
		return Batch{}, invalid("it has fewer records than it says")
	}
	if err := d.charge((count - cap(d.messages)) * int(unsafe.Sizeof(api.Message{}))); err != nil {
		return Batch{}, err
	}
	d.messages, d.headers = slices.Grow(d.messages[:0], count)[:count], d.headers[:0]
	b.Messages = d.messages
	if err := d.readRecords(&b, records, log, int64(binary.BigEndian.Uint64(data[baseTimeAt:]))); err != nil {
		return Batch{}, err
	}
	return b, nil
}

func invalid(why string) error { return fmt.Errorf("%w: %s", ErrInvalid, why) }

func checkHeader(data []byte) error {
	switch {
	case len(data) > magicAt && data[magicAt] < magic:
		return ErrOldFormat
	case len(data) < headerSize || data[magicAt] != magic:
		return fmt.Errorf("%w: it has no header", ErrCorrupt)
	}
	switch size := int64(binary.BigEndian.Uint32(data[lengthAt:])) + leaderEpochAt; {
	case size < headerSize || size > int64(len(data)):
		return fmt.Errorf("%w: its length is wrong", ErrCorrupt)
	case crc32.Checksum(data[attributesAt:size], castagnoli) != binary.BigEndian.Uint32(data[checksumAt:]):
		return fmt.Errorf("%w: it fails its checksum", ErrCorrupt)
	case size < int64(len(data)):
		return invalid("more follows it, and a request takes one batch for each partition")
	case data[attributesAt+1]&(transactional|control) != 0:
		return ErrTransactional
	}
	return nil
}

func (d *Decoder) readRecords(b *Batch, records []byte, log string, baseTime int64) error {
	s := scanner{data: records}
	for i := range b.Messages {
		m := &b.Messages[i]
		*m = api.Message{Topic: log}
		end := s.varint() + int64(s.at)
		s.at = min(s.at+1, len(s.data)) // no attribute has a meaning
		if millis := baseTime + s.varint(); millis >= 0 {
			m.Timestamp = time.UnixMilli(millis)
		}
		delta := s.varint()
		m.Key, m.Value = s.field(), s.field()
		if count := s.varint(); count < 0 || count > int64(len(s.data)-s.at)/2 {
			s.fail()
		} else if count > int64(maxHeaders-len(d.headers)) {
			return fmt.Errorf("%w: it has more than %d headers, so send smaller ones", ErrTooLarge, maxHeaders)
		} else if count > 0 {
			if err := d.growHeaders(int(count)); err != nil {
				return err
			}
			d.readHeaders(b, i, &s, int(count))
		}
		if s.failed || delta != int64(i) || end != int64(s.at) {
			return invalid(fmt.Sprintf("record %d has a wrong length or offset", i+1))
		}
	}
	if s.at != len(records) {
		return invalid("it has more records than it says")
	}
	return nil
}

// growHeaders makes room for so many more. Earlier messages keep the room that they have, which
// together is no more than the new.
func (d *Decoder) growHeaders(count int) error {
	if len(d.headers)+count <= cap(d.headers) {
		return nil
	}
	room := max(2*cap(d.headers), len(d.headers)+count)
	if err := d.charge((2*room - cap(d.headers)) * int(unsafe.Sizeof(api.Header{}))); err != nil {
		return err
	}
	d.headers = append(make(api.Headers, 0, room), d.headers...)
	return nil
}

// readHeaders takes a [TopicHeader] for the topic only if it names one in the log.
// Any other has come along from another log, as when a consumer passes a record on
// to a dead-letter topic, and stays a header.
func (d *Decoder) readHeaders(b *Batch, place int, s *scanner, count int) {
	m, start := &b.Messages[place], len(d.headers)
	log := m.Topic
	d.nulls = d.nulls[:0]
	for range count {
		key, value := s.field(), s.field()
		if key == nil {
			s.fail()
			return
		}
		if string(key) == TopicHeader && isUnder(text(value), log) {
			m.Topic = text(value)
			continue
		}
		if value == nil {
			d.nulls = record.MarkNull(d.nulls, len(d.headers)-start)
		}
		d.headers = append(d.headers, api.Header{Key: text(key), Value: text(value)})
	}
	m.Headers = slices.Clip(d.headers[start:])
	if len(d.nulls) > 0 {
		m.Envelope = envelope.NewKafka(d.nulls)
	}
}

// text views bytes as a string, for as long as the batch is valid.
func text(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// scanner reads only zeros once it has failed, so callers check once a record.
type scanner struct {
	data   []byte
	at     int
	failed bool
}

func (s *scanner) fail() { s.at, s.failed = len(s.data), true }

func (s *scanner) varint() int64 {
	n, size := binary.Uvarint(s.data[s.at:])
	if size <= 0 {
		s.fail()
		return 0
	}
	s.at += size
	return int64(n>>1) ^ -int64(n&1)
}

func (s *scanner) field() []byte {
	size := s.varint()
	if size == -1 {
		return nil
	}
	if size < 0 || size > int64(len(s.data)-s.at) {
		s.fail()
		return nil
	}
	s.at += int(size)
	return s.data[s.at-int(size) : s.at : s.at]
}
