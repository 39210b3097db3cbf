package live

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"unsafe"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/rules/selector"
)

func compile(t testing.TB, spec route.Spec) *route.Selector {
	t.Helper()
	s, err := route.Compile(spec)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func subscribe(t testing.TB, h *Hub, limit int, filters ...string) (*Buffer, func()) {
	b := NewBuffer(limit, nil)
	return b, h.Subscribe("ns", compile(t, route.Spec{Filters: filters}), b)
}

func on(topics ...string) (records []api.Record) {
	for _, topic := range topics {
		records = append(records, api.Record{Topic: topic})
	}
	return records
}

func TestDeliverRoutesAndCounts(t *testing.T) {
	var h Hub
	wide, _ := subscribe(t, &h, 0, "a/*", "a/#")
	full, _ := subscribe(t, &h, 1, "#")
	closed, _ := subscribe(t, &h, 0, "#")
	closed.Close()
	picky := NewBuffer(0, nil)
	h.Subscribe("ns", compile(t, route.Spec{Filters: []string{"#"}, ExcludeFrom: "me"}), picky)

	records := on("a/1", "a/1", "b")
	records[1].From = "me"
	counts := []int{10, 0, 0}
	h.Deliver("other", records, nil, counts)
	h.Deliver("ns", records, nil, counts)

	wantTopics(t, wide, "a/1", "a/1")
	wantTopics(t, full, "a/1")
	wantTopics(t, picky, "a/1", "b")
	if !slices.Equal(counts, []int{13, 2, 2}) || full.Dropped() != 2 || wide.Dropped() != 0 {
		t.Errorf("counts %v, dropped %d and %d", counts, full.Dropped(), wide.Dropped())
	}
	if n := h.Count("ns", &selector.Message{Topic: "a/1", From: "me"}); n != 2 {
		t.Errorf("Count gave %d, want 2", n)
	}
}

func TestRecordsAreCopiedOnceAndShared(t *testing.T) {
	build := func(text []byte) api.Record {
		s := unsafe.String(&text[0], len(text))
		return api.Record{ID: api.ID{1}, Topic: s, Key: []byte{}, Value: text, From: s, User: s, Headers: api.Headers{{Key: s, Value: s}}, Offset: 7}
	}
	for _, others := range []int{0, 100} { // in the arena, and out of it
		var h Hub
		narrow, _ := subscribe(t, &h, 0, "text")
		wide, _ := subscribe(t, &h, 0, "#")
		borrowed := []byte("text")
		records := append([]api.Record{build(borrowed)}, slices.Repeat(on("x"), others)...)
		h.Deliver("ns", records, nil, nil)
		clear(borrowed)
		clear(records[0].Headers)
		clear(records)

		var got [2]*api.Record
		narrow.Take(got[:1])
		wide.Take(got[1:])
		if got[0] != got[1] || !reflect.DeepEqual(*got[0], build([]byte("text"))) {
			t.Errorf("got %+v and %+v", got[0], got[1])
		}
	}
}

func TestOneBufferGetsARecordForEachTag(t *testing.T) {
	var h Hub
	b := NewBuffer(0, nil)
	h.SubscribeTagged("ns", compile(t, route.Spec{Filters: []string{"n*"}, Syntax: route.SyntaxGlob, AllowGlob: true}), b, "n*")
	h.Subscribe("ns", compile(t, route.Spec{Filters: []string{"news"}}), b)
	h.Deliver("ns", on("news", "news", "night"), nil, nil)

	var got []string
	into := make([]Tagged, 10)
	for _, d := range into[:b.TakeTagged(into)] {
		got = append(got, d.Record.Topic+":"+d.Tag)
	}
	if want := []string{"news:", "news:n*", "news:", "news:n*", "night:n*"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheLastCancelLeavesTheNamespaceIdle(t *testing.T) {
	var h Hub
	first, cancelFirst := subscribe(t, &h, 0, "a")
	_, cancelSecond := subscribe(t, &h, 0, "a")
	cancelFirst()
	cancelFirst()
	h.Deliver("ns", on("a"), nil, nil)
	wantTopics(t, first)
	if h.Idle("ns") || !h.Idle("other") {
		t.Error("want only the other namespace idle")
	}
	cancelSecond()
	if !h.Idle("ns") {
		t.Error("want it idle")
	}
	third, _ := subscribe(t, &h, 0, "a")
	cancelSecond()
	h.Deliver("ns", on("a"), nil, nil)
	wantTopics(t, third, "a")
}

func TestEndAndCloseFailSubscriptions(t *testing.T) {
	var h Hub
	ended, cancel := subscribe(t, &h, 0, "a")
	h.End("ns", api.ErrNotFound)
	cancel()
	before, cancel := subscribe(t, &h, 0, "a")
	h.Deliver("ns", on("a"), nil, nil)
	h.Close()
	cancel()
	after, _ := subscribe(t, &h, 0, "a")
	wantTopics(t, before, "a")
	if !errors.Is(ended.Err(), api.ErrNotFound) || !errors.Is(before.Err(), api.ErrClosed) || !errors.Is(after.Err(), api.ErrClosed) {
		t.Error(ended.Err(), before.Err(), after.Err())
	}
}

func heapBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestASlowReaderPinsLittleOfLargeCalls(t *testing.T) {
	const limit = 64 << 10
	// It gets one record of each call: by its filter, or because it has no more room.
	for _, filter := range []string{"rare", "#"} {
		var h Hub
		slow, _ := subscribe(t, &h, limit, filter)
		fast, _ := subscribe(t, &h, 0, "#")
		records := append(on("rare"), slices.Repeat([]api.Record{{Topic: "bulk", Value: make([]byte, 4096)}}, 100)...)
		before := heapBytes()
		for range 200 {
			h.Deliver("ns", records, nil, nil)
			drain(fast)
		}
		if held := heapBytes() - before; held > maxPinRatio*limit || len(drain(slow)) < 10 || fast.Dropped() != 0 {
			t.Errorf("%s: %d bytes are held for a bound of %d", filter, held, limit)
		}
		runtime.KeepAlive(&h)
	}
}

func TestConcurrentPublishersKeepOrderAndEveryRecordIsAccountedFor(t *testing.T) {
	const publishers, calls, perCall, limit = 4, 2000, 5, 8 << 10
	var h Hub
	b, _ := subscribe(t, &h, limit, "#")
	var wg sync.WaitGroup
	for p := range publishers {
		wg.Go(func() {
			records := make([]api.Record, perCall)
			for call := range calls {
				for i := range records {
					records[i] = api.Record{Topic: "a", Partition: p, Offset: int64(1 + call*perCall + i)}
				}
				_, cancel := subscribe(t, &h, 0, "a")
				h.Deliver("ns", records, nil, nil)
				cancel()
				if used := b.used.Load(); used > limit {
					t.Errorf("%d bytes are used", used)
				}
			}
		})
	}
	go func() {
		wg.Wait()
		h.Close()
	}()
	var last [publishers]int64
	var received int64
	for r, err := b.Next(t.Context()); err == nil; r, err = b.Next(t.Context()) {
		if r.Offset <= last[r.Partition] {
			t.Errorf("publisher %d: %d came after %d", r.Partition, r.Offset, last[r.Partition])
		}
		last[r.Partition] = r.Offset
		received++
	}
	if received+b.Dropped() != publishers*calls*perCall || b.used.Load() != 0 {
		t.Errorf("%d received, %d dropped, %d bytes still used", received, b.Dropped(), b.used.Load())
	}
}

// BenchmarkDeliver publishes and takes on one goroutine, so nothing is dropped.
func BenchmarkDeliver(b *testing.B) {
	for _, c := range []struct{ batch, topics, subscribers int }{{1, 1, 1}, {1, 1, 10}, {100, 1, 1}, {100, 1, 10}, {100, 100, 1}, {100, 100, 10}} {
		b.Run(fmt.Sprintf("batch=%d/topics=%d/subscribers=%d", c.batch, c.topics, c.subscribers), func(b *testing.B) {
			var h Hub
			buffers := make([]*Buffer, c.subscribers)
			for i := range buffers {
				buffers[i], _ = subscribe(b, &h, 0, "orders/*/created")
			}
			records := make([]api.Record, c.batch)
			for i := range records {
				records[i] = api.Record{Topic: "orders/" + strconv.Itoa(i%c.topics) + "/created", Value: make([]byte, 128)}
			}
			counts, into, taken := make([]int, c.batch), make([]*api.Record, c.batch), 0
			b.ReportAllocs()
			for b.Loop() {
				h.Deliver("ns", records, nil, counts)
				for _, buffer := range buffers {
					taken += buffer.Take(into)
				}
			}
			b.ReportMetric(float64(taken)/b.Elapsed().Seconds(), "deliveries/s")
		})
	}
}
