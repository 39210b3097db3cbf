package kafka

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
)

// packRecords is pack for records that have more than a value.
func packRecords(records ...kmsg.Record) []byte {
	return pack(func(b *kmsg.RecordBatch) {
		b.Records = nil
		for i, r := range records {
			r.OffsetDelta = int32(i)
			r.Length = int32(len(r.AppendTo(nil)) - 1)
			b.Records = r.AppendTo(b.Records)
		}
	}, make([]string, len(records))...)
}

func TestASeekGoesByTheRecordsTimestamps(t *testing.T) {
	p, now := openDoor(t).connect(), time.Now()
	ago := func(hours time.Duration) int64 { return now.Add(-hours * time.Hour).UnixMilli() }
	var records []kmsg.Record
	for _, hours := range []time.Duration{8, 6, 4, 2, 9} {
		records = append(records, kmsg.Record{TimestampDelta64: ago(hours)})
	}
	hasCode(t, "produce", p.produce(packRecords(records...)).ErrorCode, nil)
	for at, want := range map[int64][]int64{
		0: {0, ago(8)}, ago(7): {1, ago(6)}, ago(6): {1, ago(6)}, ago(6) + 1: {2, ago(4)}, ago(5): {2, ago(4)}, ago(3): {3, ago(2)}, ago(1): {-1, -1},
	} {
		got := ask[*kmsg.ListOffsetsResponse](p, &kmsg.ListOffsetsRequest{Version: 6, Topics: []kmsg.ListOffsetsRequestTopic{
			{Topic: "orders", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: at}}},
		}}).Topics[0].Partitions[0]
		same(t, "offset and timestamp", []int64{got.Offset, got.Timestamp}, want)
	}
}

func TestOnlyANullValueEscapesASchema(t *testing.T) {
	d := openDoor(t)
	must(d.Schemas().Register(d.ctx, "orders", `{"type": "object"}`))
	ok(d.Schemas().SetConfig(d.ctx, "orders", api.SchemaConfig{Validate: true}))
	p := d.connect()
	hasCode(t, "null", p.produce(packRecords(kmsg.Record{Key: []byte("k")})).ErrorCode, nil)
	hasCode(t, "empty", p.produce(packRecords(kmsg.Record{Key: []byte("k"), Value: []byte{}})).ErrorCode, kerr.InvalidRecord)
}

func TestARecordThatSplittingCannotHelpIsInvalid(t *testing.T) {
	p := openDoor(t).connect()
	for name, header := range map[string]kmsg.Header{
		"headers": {Key: "h", Value: make([]byte, 1<<20)},
		"topic":   {Key: "fanlog-topic", Value: []byte("orders/" + strings.Repeat("x", 5000))},
	} {
		r := kmsg.Record{Headers: []kmsg.Header{header}}
		hasCode(t, name+", alone", p.produce(packRecords(r)).ErrorCode, kerr.InvalidRecord)
		hasCode(t, name+", among others", p.produce(packRecords(kmsg.Record{}, r)).ErrorCode, kerr.InvalidRecord)
	}
}
