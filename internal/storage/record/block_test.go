package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

var compressions = []api.Compression{api.CompressionNone, api.CompressionLZ4, api.CompressionZstd, api.CompressionSnappy, api.CompressionGzip}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomRecords(seed uint64, n int, base Offset) []Record {
	random := rand.New(rand.NewPCG(seed, 0))
	records := make([]Record, n)
	for i := range records {
		records[i] = Record{
			Place:        oneOf(random, i, 3*i),
			Offset:       base + Offset(i),
			Topic:        oneOf(random, "", "a", "orders/eu", fmt.Sprint("device/", random.IntN(5000))),
			Queue:        oneOf(random, "", "", "billing"),
			From:         oneOf(random, "", "", "till"),
			User:         oneOf(random, "", "", "shop"),
			DedupID:      oneOf(random, "", "", "once"),
			Key:          oneOf(random, nil, []byte{}, []byte("key")),
			Value:        oneOf(random, nil, []byte{}, bytes.Repeat([]byte("v"), random.IntN(oneOf(random, 200, 200, 20_000)))),
			Headers:      oneOf(random, nil, api.Headers{{Key: "k", Value: "\x00\xff"}, {Key: "k"}, {}}),
			Timestamp:    oneOf[Time](random, 0, 0, -5, farTime),
			DeliverAt:    oneOf[Time](random, 0, 0, 1<<50),
			DeliverAfter: oneOf(random, 0, 0, time.Nanosecond),
			TTL:          oneOf[time.Duration](random, 0, 0, math.MaxInt64),
			Priority:     oneOf[uint8](random, 0, 0, 9),
		}
	}
	return records
}

func bodyOf(records []Record, c api.Compression) []byte {
	var b Builder
	for i := range records {
		b.Add(&records[i])
	}
	return b.AppendBody(nil, c)
}

func mustBlock(t testing.TB, s Stamp, body []byte) *Block {
	t.Helper()
	b, err := NewBlock(s, body)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func wantRecords(t *testing.T, b *Block, want []Record) {
	t.Helper()
	if b.Len() != len(want) {
		t.Fatalf("%d records, want %d", b.Len(), len(want))
	}
	var got Record
	for i := range want {
		b.Record(i, &got)
		if !reflect.DeepEqual(got, want[i]) {
			t.Fatalf("record %d = %+v, want %+v", i, got, want[i])
		}
		if cap(got.Key) != len(got.Key) || cap(got.Value) != len(got.Value) {
			t.Fatalf("appending to record %d would change the block", i)
		}
	}
	for o, i := b.Base-1, 0; o <= b.End()+1; o++ {
		if i < len(want) && want[i].Offset < o {
			i++
		}
		if got := b.Find(o); got != i {
			t.Fatalf("Find(%d) = %d, want %d", o, got, i)
		}
	}
}

func TestRecordsSurviveEveryCompressionAndKeep(t *testing.T) {
	var reused Builder
	for _, c := range compressions {
		for seed, n := range []int{0, 1, 2, 30, 3000} {
			records := randomRecords(uint64(seed), n, 100)
			reused.Start([]byte("before"))
			for i := range records {
				reused.Add(&records[i])
			}
			body, intact := bytes.CutPrefix(reused.Finish(c), []byte("before"))
			if !intact || !bytes.Equal(body, bodyOf(records, c)) {
				t.Fatalf("%s: Finish and AppendBody differ", c)
			}
			b := mustBlock(t, Stamp{}, body).Restamp(Stamp{Base: 100})
			if n == 3000 && b.codec != codecOf(c) {
				t.Errorf("%s is stored as codec %d", c, b.codec)
			}
			wantRecords(t, b, records)
			for _, every := range []Offset{1, 3, 2, 9999} {
				b = b.Keep(func(i int) bool { return b.Offset(i)%every == 0 })
				records = slices.DeleteFunc(records, func(r Record) bool { return r.Offset%every != 0 })
				wantRecords(t, b, records)
			}
		}
	}
}

func TestBuilderMakesTheBlockThatReadingItsBodyWould(t *testing.T) {
	var b Builder
	for seed := range uint64(200) {
		records := randomRecords(seed, int(seed%40), 0)
		b.Start(make([]byte, seed%3))
		for i := range records {
			records[i].Topic += strings.Repeat("x", int(seed)*(i%3))
			b.Add(&records[i])
		}
		made, err := b.FinishBlock(api.CompressionNone)
		if err != nil {
			t.Fatal(err)
		}
		read := mustBlock(t, Stamp{}, made.Body())
		if !slices.Equal(made.entries, read.entries) || !bytes.Equal(made.records, read.records) || made.codec != read.codec {
			t.Fatalf("seed %d: made %v, and read %v", seed, made.entries, read.entries)
		}
	}
}

func TestCompressionNeverMakesABodyLarger(t *testing.T) {
	noise := make([]byte, 1000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, c := range compressions {
		if records := []Record{{Value: noise}}; !bytes.Equal(bodyOf(records, c), bodyOf(records, api.CompressionNone)) {
			t.Errorf("%s does not store noise plain", c)
		}
		mustBlock(t, Stamp{}, bodyOf([]Record{{Value: make([]byte, 16<<20)}}, c))
	}
}

func typicalRecords(n, topics int) []Record {
	records := make([]Record, n)
	for i := range records {
		records[i] = Record{Place: i, Topic: fmt.Sprint("orders/", i%topics), Value: make([]byte, 128)}
	}
	return records
}

func TestRepeatedTopicsCostAByteAtMost(t *testing.T) {
	for topics, overhead := range map[int]int{1: 3, 100: 4} {
		size := func(n int) int { return len(bodyOf(typicalRecords(n, topics), api.CompressionNone)) }
		if got := (size(1500) - size(500)) / 1000; got != 128+overhead {
			t.Errorf("among %d topics a record of 128 bytes takes %d", topics, got)
		}
	}
}

func TestExportFillsEveryField(t *testing.T) {
	src := Source{Log: 7, Partition: 3}
	records := randomRecords(1, 200, 50)
	var got api.Record
	for _, hidden := range []bool{false, true} {
		b := mustBlock(t, Stamp{Base: 50, Time: 999, Incarnation: 4, Hidden: hidden}, bodyOf(records, api.CompressionNone))
		for i, r := range records {
			want := api.Record{
				ID: NewID(4, src, r.Offset), Topic: r.Topic, Key: r.Key, Value: r.Value, Headers: r.Headers,
				From: r.From, User: r.User, Timestamp: r.Timestamp.Time(), Partition: 3, Offset: int64(r.Offset),
			}
			if r.Timestamp == 0 {
				want.Timestamp = b.Time.Time()
			}
			if hidden {
				want.Partition, want.Offset = -1, -1
			}
			b.Export(i, src, &got)
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("record %d = %+v, want %+v", i, got, want)
			}
		}
	}
}

func TestReadingAllocatesNothingWithoutHeaders(t *testing.T) {
	b := mustBlock(t, Stamp{}, bodyOf([]Record{{Topic: "t", From: "f", Value: []byte("v"), Timestamp: 1}}, api.CompressionNone))
	if n := testing.AllocsPerRun(10, func() { b.Record(0, new(Record)); b.Export(0, Source{}, new(api.Record)) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestUnknownExtensionsAreSkippedAndKept(t *testing.T) {
	extensions := appendNumber(appendField([]byte{99}, "from the future"), tagPriority, 5)
	records := append(appendField([]byte{hasExtensions}, extensions), 0)
	b := mustBlock(t, Stamp{}, appendTrailer(records, 0, 2, plain, 0)).Keep(func(i int) bool { return i == 0 })
	wantRecords(t, b, []Record{{Priority: 5}})
	if !bytes.Contains(b.Body(), extensions) {
		t.Error("Keep dropped the extension")
	}
}

func TestAnyFlippedBitOrCutIsRefused(t *testing.T) {
	stamp := Stamp{Base: 1 << 62, Time: -farTime, Serial: math.MaxUint64, Incarnation: math.MaxUint32, Hidden: true, Producer: math.MaxUint64, ProducerEpoch: math.MaxUint16, Sequence: math.MinInt32}
	body := bodyOf(typicalRecords(2, 2), api.CompressionNone)
	header := mustBlock(t, stamp, body).AppendHeader(nil, 42)
	if got, ok := ParseHeader(header, 42); !ok || got != (Header{stamp, stamp.Base + 2, len(header), len(body)}) {
		t.Fatalf("header = %+v, %v", got, ok)
	}
	if _, ok := ParseHeader(header, 43); ok {
		t.Error("a header passes with another salt")
	}
	harmed := func(data []byte) (all [][]byte) {
		for bit := range 8 * len(data) {
			flipped := slices.Clone(data)
			flipped[bit/8] ^= 1 << (bit % 8)
			all = append(all, flipped, data[:bit/8])
		}
		return all
	}
	for _, bad := range harmed(header) {
		if _, ok := ParseHeader(bad, 42); ok {
			t.Fatalf("header %x passes", bad)
		}
	}
	for _, bad := range harmed(body) {
		if _, err := NewBlock(stamp, bad); !errors.Is(err, ErrMalformed) {
			t.Fatalf("body %x gives %v", bad, err)
		}
	}
}

func TestTimesClampAndOnlyZeroIsNone(t *testing.T) {
	for given, want := range map[time.Time]Time{
		{}: 0, time.Unix(0, 0): 1, time.Unix(-1, 0): -1e6, time.Unix(5, 1999): 5_000_001,
		time.Unix(1<<60, 0): farTime, time.Unix(-1<<60, 0): -farTime,
	} {
		if got := TimeOf(given); got != want || TimeOf(got.Time()) != want {
			t.Errorf("TimeOf(%v) = %d, want %d", given, got, want)
		}
	}
	if got := Time(farTime).Add(math.MaxInt64); got != farTime {
		t.Errorf("Add overflows to %d", got)
	}
}

// FuzzBlock gives the bytes a good checksum, so that they reach the decoder.
func FuzzBlock(f *testing.F) {
	for seed, c := range compressions {
		body := bodyOf(append(randomRecords(uint64(seed), 2, 0), typicalRecords(3, 2)...), c)
		f.Add(body[:len(body)-crc32.Size])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if h, ok := ParseHeader(data, 0); ok && h.Size > len(data) {
			t.Fatalf("a header of %d bytes in %d", h.Size, len(data))
		}
		b, err := NewBlock(Stamp{}, binary.LittleEndian.AppendUint32(slices.Clone(data), crc32.Checksum(data, castagnoli)))
		if err != nil {
			return
		}
		kept := b.Keep(func(i int) bool { return i%2 == 0 })
		for i := range b.Len() {
			var got, want Record
			b.Export(i, Source{}, new(api.Record))
			b.Record(i, &want)
			if i%2 == 0 {
				kept.Record(i/2, &got)
				if !reflect.DeepEqual(got, want) {
					t.Fatalf("Keep turned %+v into %+v", want, got)
				}
			}
		}
	})
}

func FuzzID(f *testing.F) {
	f.Add(NewID(1, Source{2, 3}, 4).String())
	f.Fuzz(func(t *testing.T, text string) {
		if id, err := api.ParseID(text); err == nil && NewID(SplitID(id)) != id {
			t.Errorf("%s does not survive being split", id)
		}
	})
}

func BenchmarkBlockOf500(b *testing.B) {
	records := typicalRecords(500, 1)
	body := bodyOf(records, api.CompressionNone)
	block := mustBlock(b, Stamp{Time: 1 << 50}, body)
	b.Run("Build", func(b *testing.B) {
		var builder Builder
		buf := slices.Clone(body)
		for b.Loop() {
			builder.Start(buf[:0])
			for i := range records {
				builder.Add(&records[i])
			}
			buf = builder.Finish(api.CompressionNone)
		}
	})
	b.Run("NewBlock", func(b *testing.B) {
		for b.Loop() {
			mustBlock(b, Stamp{}, body)
		}
	})
	b.Run("Export", func(b *testing.B) {
		out := make([]api.Record, len(records))
		for b.Loop() {
			for i := range out {
				block.Export(i, Source{}, &out[i])
			}
		}
	})
}
