package kafka

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

func (p *peer) fetch(req *kmsg.FetchRequest) []kmsg.FetchResponseTopicPartition {
	return ask[*kmsg.FetchResponse](p, req).Topics[0].Partitions
}

func TestFetchTellsTheEndsAndRefusesPartitionsAlone(t *testing.T) {
	d := openDoor(t)
	d.fill(0, 9)
	req := fetchFrom("orders", 1, 3, 4, 0)
	req.MaxWaitMillis, req.MinBytes = 60_000, 1<<20
	for req.Version = 4; req.Version <= 12; req.Version++ {
		got := d.connect().fetch(req)
		same(t, "from within a block", unpack(got[0]), []string{"1:0003", "2:0006"})
		same(t, "ends", []int64{got[0].HighWatermark, got[0].LastStableOffset}, []int64{3, 3})
		same(t, "at the end", got[1].RecordBatches, []byte{})
		hasCode(t, "past the end", got[2].ErrorCode, kerr.OffsetOutOfRange)
		hasCode(t, "no partition", got[3].ErrorCode, kerr.UnknownTopicOrPartition)
		same(t, "with an error", got[3].RecordBatches, []byte{})
	}
}

func TestFetchKeepsToItsLimitsButForTheFirstRecord(t *testing.T) {
	d := openDoor(t)
	d.fill(0, 300)
	p, req := d.connect(), fetchFrom("orders", 100, 0, 0)
	req.MaxBytes = 1
	got := p.fetch(req)
	same(t, "records", [][]string{unpack(got[0]), unpack(got[1]), unpack(got[2])}, [][]string{nil, {"0:0001"}, nil})

	req = fetchFrom("orders", 0, 0, 0)
	req.MaxBytes, req.Topics[0].Partitions[0].PartitionMaxBytes = 500, 200
	got = p.fetch(req)
	if first, second := len(got[0].RecordBatches), len(got[1].RecordBatches); first < 180 || first > 200 || first+second < 480 || first+second > 500 {
		t.Errorf("got %d and %d bytes", first, second)
	}
}

func TestFetchShrinksToTheBrokersMemory(t *testing.T) {
	t.Parallel()
	d := openDoorWith(t, broker.Options{Memory: true, Limits: api.Limits{BufferedBytes: 1 << 20, RequestBytes: 256 << 10}}, Options{})
	for range 40 {
		must(d.Publish(d.ctx, api.Message{Topic: "orders", Partition: new(0), Value: make([]byte, 100<<10)}))
	}
	req := fetchFrom("orders", 0)
	req.MaxBytes, req.Topics[0].Partitions[0].PartitionMaxBytes = 8<<20, 8<<20
	if size := len(d.connect().fetch(req)[0].RecordBatches); size == 0 || size > 1<<20 {
		t.Errorf("got %d bytes", size)
	}
}

func TestFetchWaitsForEnoughOrADeletionOrTheShutdown(t *testing.T) {
	d := openDoor(t)
	p, req := d.connect(), fetchFrom("orders", 0)
	req.MaxWaitMillis, req.MinBytes = 60_000, 500
	p.send(req)
	long := strings.Repeat("x", 500)
	for _, value := range []string{"short", long} {
		must(d.Publish(d.ctx, api.Message{Topic: "orders", Partition: new(0), Value: []byte(value)}))
	}
	same(t, "records", unpack(answer[*kmsg.FetchResponse](p, req).Topics[0].Partitions[0]), []string{"0:short", "1:" + long})

	req.Topics[0].Partitions[0].FetchOffset = 2
	p.send(req)
	ok(d.DeleteTopic(d.ctx, "orders", api.DeleteTopicOptions{}))
	hasCode(t, "deleted", answer[*kmsg.FetchResponse](p, req).Topics[0].Partitions[0].ErrorCode, kerr.UnknownTopicOrPartition)

	must(d.CreateTopic(d.ctx, "orders", api.TopicConfig{}))
	req.Topics[0].Partitions[0].FetchOffset = 0
	p.send(&kmsg.ApiVersionsRequest{}, req)
	answer[*kmsg.ApiVersionsResponse](p, &kmsg.ApiVersionsRequest{})
	began := time.Now()
	d.stop()
	if time.Since(began) > patience {
		t.Error("the shutdown has waited for the fetch")
	}
}

func TestOffsetsAreListedByEndAndByTime(t *testing.T) {
	d := openDoor(t)
	d.fill(0, 3)
	then := d.stored(0)[0].Timestamp.UnixMilli() + 1
	d.until("the clock has moved on", func() bool { return time.Now().UnixMilli() > then })
	d.fill(3, 6)
	p := d.connect()
	for millis, want := range map[int64]int64{-2: 0, -1: 2, 0: 0, then: 1, then + 3_600_000: -1} {
		req := &kmsg.ListOffsetsRequest{Version: 6, Topics: []kmsg.ListOffsetsRequestTopic{{Topic: "orders", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: millis}}}}}
		got := ask[*kmsg.ListOffsetsResponse](p, req).Topics[0].Partitions[0]
		hasCode(t, "code", got.ErrorCode, nil)
		same(t, "offset", got.Offset, want)
	}
}
