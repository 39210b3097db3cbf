package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func pack[T any](t testing.TB, write func(*Writer, []T), entries []T) []byte {
	var w Writer
	write(&w, entries)
	return readReply(t, &w).Bytes
}

func writeDeliveries(w *Writer, deliveries []api.Delivery) {
	batch := w.BeginDeliveries(Packing)
	for i := range deliveries {
		batch.AddDelivery(&deliveries[i])
	}
	batch.End()
}

func parseMessages(b []byte) ([]api.Message, error)      { return ParseMessages(nil, b) }
func parseResults(b []byte) ([]api.PublishResult, error) { return ParseResults(nil, b) }
func parseReceipts(b []byte) ([]api.Receipt, error)      { return ParseReceipts(nil, b) }

// fill sets every field of v, found by reflection so that one added to package
// api cannot be forgotten here. Few values make neighbours often agree or count up.
func fill(v reflect.Value, rng *rand.Rand) {
	n := rng.IntN(4)
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf([]time.Time{{}, time.Unix(1e9, 5), time.Unix(-1, 0), time.Unix(1e11, 999_999_999)}[n]))
	case v.Type() == reflect.TypeFor[api.Envelope](): // which stays within the MQTT door
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), rng)
		}
	case v.Kind() == reflect.Array:
		var t [tokenBytes]byte
		binary.BigEndian.PutUint64(t[12:], []uint64{0, 255, 256, 257}[n])
		v.Set(reflect.ValueOf(t).Convert(v.Type()))
	case v.Type() == reflect.TypeFor[[]byte]():
		v.SetBytes([][]byte{nil, {}, {0, '\r', '\n'}, make([]byte, 300)}[n])
	case v.Kind() == reflect.String:
		v.SetString([]string{"", "", "a", "\xff/b"}[n])
	case v.Kind() == reflect.Bool:
		v.SetBool(n > 1)
	case v.CanInt():
		v.SetInt([]int64{-1, 0, 1, 1 << 30}[n])
	case n == 0:
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), rng)
	default:
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			fill(v.Index(i), rng)
		}
	}
}

func sample[T any](seed uint64) (entries []T) {
	for rng := rand.New(rand.NewPCG(seed, 0)); entries == nil; {
		fill(reflect.ValueOf(&entries).Elem(), rng)
	}
	return entries
}

func testRoundTrip[T any](t *testing.T, write func(*Writer, []T), parse func([]byte) ([]T, error)) {
	for seed := range uint64(2000) {
		want := sample[T](seed)
		packed := pack(t, write, want)
		if got, err := parse(packed); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: got %+v, %v\nwant %+v", seed, got, err, want)
		}
		for _, bad := range [][]byte{packed[:int(seed)%len(packed)], append(slices.Clone(packed), 0)} {
			if _, err := parse(bad); !errors.Is(err, api.ErrInvalid) {
				t.Fatalf("seed %d: %d bytes of %d gave %v", seed, len(bad), len(packed), err)
			}
		}
	}
}

func TestMessagesRoundTrip(t *testing.T)               { testRoundTrip(t, (*Writer).Messages, parseMessages) }
func TestResultsRoundTrip(t *testing.T)                { testRoundTrip(t, (*Writer).Results, parseResults) }
func parseRecords(packed []byte) ([]api.Record, error) { return ParseRecordsInto(nil, packed) }

func parseDeliveries(packed []byte) ([]api.Delivery, error) { return ParseDeliveriesInto(nil, packed) }

func TestRecordsRoundTrip(t *testing.T)    { testRoundTrip(t, (*Writer).Records, parseRecords) }
func TestDeliveriesRoundTrip(t *testing.T) { testRoundTrip(t, writeDeliveries, parseDeliveries) }
func TestReceiptsRoundTrip(t *testing.T)   { testRoundTrip(t, (*Writer).Receipts, parseReceipts) }

func TestMessagesAreLaidOutAsDocumented(t *testing.T) {
	got := pack(t, (*Writer).Messages, []api.Message{
		{Topic: "t", Value: []byte("one")},
		{Topic: "t", Value: []byte("two"), Key: []byte("k"), Priority: 2},
	})
	if want := "\x02" + "\x01\x03one\x01t" + "\x82\x01\x03two\x01k\x04"; string(got) != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestLaterFieldsAreSkippedInRepliesAndRefusedInMessages(t *testing.T) {
	entry := func(flags uint64) []byte { return append(binary.AppendUvarint([]byte{1}, flags), "\x01v\x03new"...) }
	if records, err := parseRecords(entry(recordUnknown << 3)); err != nil || string(records[0].Value) != "v" {
		t.Errorf("got %+v, %v", records, err)
	}
	if _, err := parseMessages(entry(messageUnknown)[:6]); !errors.Is(err, api.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}

func TestExpansionIsBounded(t *testing.T) {
	run := func(count, length uint64) []byte {
		return binary.AppendUvarint(append(binary.AppendUvarint(nil, count), bytes.Repeat([]byte{1}, 20)...), length)
	}
	if _, err := parseReceipts(run(1<<40, 1<<40)); !errors.Is(err, api.ErrTooLarge) {
		t.Errorf("a huge count gave %v", err)
	}
	if _, err := parseReceipts(run(2, 1<<40)); !errors.Is(err, api.ErrInvalid) {
		t.Errorf("a huge run gave %v", err)
	}
	if _, err := parseMessages(append(binary.AppendUvarint(nil, MaxBatch+1), make([]byte, 3*MaxBatch)...)); !errors.Is(err, api.ErrTooLarge) {
		t.Errorf("many messages gave %v", err)
	}
	headers := append(binary.AppendUvarint([]byte{1, messageHeaders, 0}, maxHeaders+1), make([]byte, 2*maxHeaders+2)...)
	if _, err := parseMessages(headers); !errors.Is(err, api.ErrTooLarge) {
		t.Errorf("many headers gave %v", err)
	}
}

// ordinary returns what a publish and a pull of 500 messages carry.
func ordinary() (messages []api.Message, deliveries []api.Delivery, receipts []api.Receipt) {
	d := api.Delivery{
		Record:  api.Record{Topic: "orders/eu", Value: make([]byte, 128), Timestamp: time.Unix(1e9, 0)},
		Attempt: 1, LeaseExpiresAt: time.Unix(2e9, 0),
	}
	for range 500 {
		d.Offset++
		binary.BigEndian.PutUint64(d.ID[12:], uint64(d.Offset))
		d.Receipt = api.Receipt(d.ID)
		messages = append(messages, api.Message{Topic: d.Topic, Value: d.Value})
		deliveries, receipts = append(deliveries, d), append(receipts, d.Receipt)
	}
	return messages, deliveries, receipts
}

func TestOrdinaryBatchesAreSmallAndAllocateNothingForEachMessage(t *testing.T) {
	messages, deliveries, receipts := ordinary()
	m, d, r := pack(t, (*Writer).Messages, messages), pack(t, writeDeliveries, deliveries), pack(t, (*Writer).Receipts, receipts)
	if most := 500*(128+3) + 100; len(m) > most || len(d) > most || len(r) != 24 {
		t.Errorf("messages, deliveries and receipts take %d, %d and %d bytes", len(m), len(d), len(r))
	}
	var w Writer
	allocations := testing.AllocsPerRun(10, func() {
		w.Buf = w.Buf[:0]
		w.Messages(messages)
		w.Receipts(receipts)
		writeDeliveries(&w, deliveries)
		_, _ = ParseMessages(messages, m)
		_, _ = ParseReceipts(receipts, r)
		_, _ = parseDeliveries(d)
	})
	if allocations > 1 {
		t.Errorf("%v allocations, want only the slice of deliveries", allocations)
	}
}

func fuzzBatch[T any](f *testing.F, write func(*Writer, []T), parse func([]byte) ([]T, error)) {
	for seed := range uint64(8) {
		f.Add(pack(f, write, sample[T](seed)))
	}
	f.Fuzz(func(t *testing.T, packed []byte) {
		first, err := parse(packed)
		if err != nil {
			return
		}
		if second, err := parse(pack(t, write, first)); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("read %+v, and after rewriting %+v, %v", first, second, err)
		}
	})
}

func FuzzMessages(f *testing.F)   { fuzzBatch(f, (*Writer).Messages, parseMessages) }
func FuzzResults(f *testing.F)    { fuzzBatch(f, (*Writer).Results, parseResults) }
func FuzzDeliveries(f *testing.F) { fuzzBatch(f, writeDeliveries, parseDeliveries) }
func FuzzReceipts(f *testing.F)   { fuzzBatch(f, (*Writer).Receipts, parseReceipts) }

func BenchmarkBatchOf500(b *testing.B) {
	messages, deliveries, receipts := ordinary()
	m, d, r := pack(b, (*Writer).Messages, messages), pack(b, writeDeliveries, deliveries), pack(b, (*Writer).Receipts, receipts)
	var w Writer
	for _, step := range []struct {
		name string
		run  func()
	}{
		{"write messages", func() { w.Messages(messages) }},
		{"parse messages", func() { _, _ = ParseMessages(messages, m) }},
		{"write deliveries", func() { writeDeliveries(&w, deliveries) }},
		{"parse deliveries", func() { _, _ = parseDeliveries(d) }},
		{"write receipts", func() { w.Receipts(receipts) }},
		{"parse receipts", func() { _, _ = ParseReceipts(receipts, r) }},
	} {
		b.Run(step.name, func(b *testing.B) {
			for b.Loop() {
				w.Buf = w.Buf[:0]
				step.run()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(500*b.N), "ns/message")
		})
	}
}

func TestNextDeliveriesAreWrittenAsWholeOnesAre(t *testing.T) {
	_, deliveries, _ := ordinary()
	deliveries[1].Key, deliveries[2].Key, deliveries[3].Value, deliveries[4].Value = []byte("k"), []byte{}, nil, []byte{}
	deliveries[len(deliveries)-1].Topic = "another"
	short := pack(t, func(w *Writer, deliveries []api.Delivery) {
		batch := w.BeginDeliveries(Packing)
		for i := range deliveries {
			if d := &deliveries[i]; i == 0 || i == len(deliveries)-1 {
				batch.AddDelivery(d)
			} else {
				batch.AddNext(d.Key, d.Value)
			}
		}
		batch.End()
	}, deliveries)
	if !bytes.Equal(short, pack(t, writeDeliveries, deliveries)) {
		t.Error("the two batches differ")
	}
}

func TestMixedDeliveriesLinkOnlyForThoseWhoAsk(t *testing.T) {
	_, deliveries, _ := ordinary()
	rng := rand.New(rand.NewPCG(1, 0))
	var ends [6]int64
	for i := range deliveries {
		d := &deliveries[i]
		d.Topic, d.Partition = fmt.Sprint("orders/", rng.IntN(40)), rng.IntN(len(ends))
		ends[d.Partition] += 1 + rng.Int64N(3)
		d.Offset, d.ID[11] = ends[d.Partition], byte(d.Partition)
		binary.BigEndian.PutUint64(d.ID[12:], uint64(d.Offset))
	}
	for packing, beyondValue := range map[int][2]int{1: {28, 40}, 2: {0, 9}} {
		packed := pack(t, func(w *Writer, deliveries []api.Delivery) {
			batch := w.BeginDeliveries(packing)
			for i := range deliveries {
				batch.AddDelivery(&deliveries[i])
			}
			batch.End()
		}, deliveries)
		got, err := parseDeliveries(packed)
		if each := len(packed)/len(deliveries) - 128; err != nil || !reflect.DeepEqual(got, deliveries) || each < beyondValue[0] || each > beyondValue[1] {
			t.Errorf("packing %d takes %d bytes beside each value, and reads as %v, %v", packing, each, got[:3], err)
		}
	}
}

func TestBufferKeepsNothingOfEarlierDeliveries(t *testing.T) {
	var buffer api.PullBuffer
	for seed := range uint64(50) {
		packed := pack(t, writeDeliveries, sample[api.Delivery](seed))
		want, _ := parseDeliveries(packed)
		if got, err := ParseDeliveriesInto(&buffer, packed); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: got %v, %v, want %v", seed, got, err, want)
		}
	}
}
