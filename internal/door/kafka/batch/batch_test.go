package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/envelope"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// compressors return a codec's number and what it makes of some records.
var compressors = map[string]func(records []byte) (int16, []byte){
	"none":   func(records []byte) (int16, []byte) { return 0, records },
	"gzip":   compressWith(kgo.GzipCompression()),
	"snappy": compressWith(kgo.SnappyCompression()),
	"lz4":    compressWith(kgo.Lz4Compression()),
	"zstd":   compressWith(kgo.ZstdCompression()),
	"framed snappy": func(records []byte) (int16, []byte) {
		out := []byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01")
		for chunk := range slices.Chunk(records, 1000) {
			block := snappy.Encode(nil, chunk)
			out = append(binary.BigEndian.AppendUint32(out, uint32(len(block))), block...)
		}
		return 2, out
	},
}

func compressWith(codec kgo.CompressionCodec) func([]byte) (int16, []byte) {
	return func(records []byte) (int16, []byte) {
		c, _ := kgo.DefaultCompressor(codec)
		out, number := c.Compress(new(bytes.Buffer), records)
		return int16(number), out
	}
}

// pack encodes with kmsg.
func pack(compressor string, records ...kmsg.Record) []byte {
	b := kmsg.RecordBatch{Magic: 2, ProducerID: -1, FirstTimestamp: 5000, NumRecords: int32(len(records)), LastOffsetDelta: int32(len(records) - 1)}
	for i, r := range records {
		r.OffsetDelta = int32(i)
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		b.Records = r.AppendTo(b.Records)
	}
	b.Attributes, b.Records = compressors[compressor](b.Records)
	return mend(b.AppendTo(nil))
}

// mend makes the length and the checksum right.
func mend(data []byte) []byte {
	if len(data) >= headerSize {
		binary.BigEndian.PutUint32(data[lengthAt:], uint32(len(data)-leaderEpochAt))
		binary.BigEndian.PutUint32(data[checksumAt:], crc32.Checksum(data[attributesAt:], castagnoli))
	}
	return data
}

var varied = []kmsg.Record{
	{Key: []byte{}, Value: bytes.Repeat([]byte("v"), 3000)},
	{TimestampDelta64: -5001, Headers: []kmsg.Header{{Key: TopicHeader, Value: []byte("log/a")}, {Key: "e", Value: []byte{}}, {Key: "n"}}},
}

func TestEveryCodecDecodesWithinTheLimit(t *testing.T) {
	want := []api.Message{
		{Topic: "log", Timestamp: time.UnixMilli(5000), Key: []byte{}, Value: varied[0].Value},
		{Topic: "log/a", Headers: api.Headers{{Key: "e"}, {Key: "n"}}, Envelope: envelope.NewKafka([]byte{2})},
	}
	for name := range compressors {
		var d Decoder
		data := pack(name, varied...)
		b, err := d.Decode(data, "log", 1<<20)
		if err != nil || !reflect.DeepEqual(b.Messages, want) {
			t.Errorf("%s: got %+v, %v", name, b, err)
		}
		if _, err := d.Decode(data, "log", b.Size); err != nil {
			t.Errorf("%s, at the limit: %v", name, err)
		}
		if _, err := d.Decode(data, "log", b.Size-1); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s, past the limit: %v", name, err)
		}
		if _, err := d.Decode(mend(data[:len(data)-9]), "log", 1<<20); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s, cut short: %v", name, err)
		}
	}
}

func TestExpansionStopsAtTheLimit(t *testing.T) {
	const limit = 100_000
	for name := range compressors {
		var d Decoder
		if _, err := d.Decode(pack(name, kmsg.Record{Value: make([]byte, 8<<20)}), "log", limit); !errors.Is(err, ErrTooLarge) || d.Footprint() > 2*limit {
			t.Errorf("%s: got %v, and hold %d bytes", name, err, d.Footprint())
		}
	}
}

func blockOf(t testing.TB, b Batch) *record.Block {
	var builder record.Builder
	for i, m := range b.Messages {
		builder.Add(&record.Record{Place: i, Topic: m.Topic, Key: m.Key, Value: m.Value, Headers: m.Headers, NullHeaders: record.NullHeaders(envelope.NullHeaders(m.Envelope)), Timestamp: record.TimeOf(m.Timestamp)})
	}
	block, err := record.NewBlock(record.Stamp{}, builder.Finish(api.CompressionNone))
	if err != nil {
		t.Fatal(err)
	}
	return block
}

// FuzzDecode also checks that what is accepted is the same after being stored and fetched.
func FuzzDecode(f *testing.F) {
	for name := range compressors {
		f.Add(pack(name, varied[1], kmsg.Record{Key: []byte("k"), Value: bytes.Repeat([]byte("v"), 40)}))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		const limit = 1 << 16
		var first, second Decoder
		_, _ = first.Decode(data, "log", limit) // it need only not panic
		sent, err := first.Decode(mend(bytes.Clone(data)), "log", limit)
		if err != nil {
			return
		}
		encoded, next := Append(nil, blockOf(t, sent), 0, "log", math.MaxInt, false)
		got, err := second.Decode(encoded, "log", math.MaxInt32)
		if err != nil || int(next) != len(sent.Messages) {
			t.Fatalf("%+v comes back as %+v, %v", sent, got, err)
		}
		for i, m := range sent.Messages {
			back := got.Messages[i]
			if m.Topic != back.Topic || m.Envelope != back.Envelope || !reflect.DeepEqual(m.Key, back.Key) || !reflect.DeepEqual(m.Value, back.Value) || !slices.Equal(m.Headers, back.Headers) {
				t.Fatalf("%+v comes back as %+v", m, back)
			}
		}
	})
}

func typical() []byte {
	return pack("none", slices.Repeat([]kmsg.Record{{Key: []byte("key-1234"), Value: make([]byte, 100)}}, 500)...)
}

func BenchmarkDecode500(b *testing.B) {
	var d Decoder
	data := typical()
	for b.Loop() {
		if _, err := d.Decode(data, "log", 1<<20); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkAppend500(b *testing.B) {
	decoded, _ := new(Decoder).Decode(typical(), "log", 1<<20)
	block, out := blockOf(b, decoded), []byte(nil)
	for b.Loop() {
		out, _ = Append(out[:0], block, 0, "log", math.MaxInt, false)
	}
}
