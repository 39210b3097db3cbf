package kafka

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	rules "github.com/fanlog/fanlog/internal/rules/setting"
)

func (d *door) alter(admin *kadm.Client, op kadm.IncrementalOp, name, value string) {
	ok(must(admin.AlterTopicConfigs(d.ctx, []kadm.AlterConfig{{Op: op, Name: name, Value: &value}}, "orders"))[0].Err)
}

func (d *door) shown(admin *kadm.Client, topic string) map[string]string {
	own := map[string]string{}
	for _, c := range must(admin.DescribeTopicConfigs(d.ctx, topic))[0].Configs {
		if c.Source == kmsg.ConfigSourceDynamicTopicConfig {
			own[c.Key] = *c.Value
		}
	}
	return own
}

func TestTopicConfigsAreShownAsTheyWereGiven(t *testing.T) {
	d := openDoor(t)
	admin := kadm.NewClient(d.franz())
	want := map[string]string{
		"segment.bytes": "52428800", "segment.ms": "600000", "max.message.bytes": "1048588", "unclean.leader.election.enable": "false",
		"min.cleanable.dirty.ratio": "0.01", "compression.type": "uncompressed", "retention.ms": "-1", "retention.bytes": "-1",
	}
	given := map[string]*string{}
	for name, value := range want {
		given[name] = &value
	}
	must(admin.CreateTopic(d.ctx, 1, 1, given, "users"))
	got := d.shown(admin, "users")
	for name, value := range want {
		same(t, name, got[name], value)
	}

	const list = "leader.replication.throttled.replicas"
	d.alter(admin, kadm.AppendConfig, list, "0:0, 1:0")
	d.alter(admin, kadm.AppendConfig, list, "2:0")
	d.alter(admin, kadm.SubtractConfig, list, "1:0")
	same(t, "a list", d.config("orders").KafkaConfigs, list+"=0:0,2:0")
	d.alter(admin, kadm.DeleteConfig, list, "")
	same(t, "once deleted", d.config("orders").KafkaConfigs, "")
}

func TestProducersAreHeldToTopicConfigs(t *testing.T) {
	d := openDoor(t)
	admin, p := kadm.NewClient(d.franz()), d.connect()
	at := func(from time.Duration) []byte {
		return pack(func(b *kmsg.RecordBatch) { b.FirstTimestamp = time.Now().Add(from).UnixMilli() }, "x")
	}
	d.alter(admin, kadm.SetConfig, maxMessageBytes, fmt.Sprint(len(at(0))))
	d.alter(admin, kadm.SetConfig, rules.TimestampAround, "3600000")
	d.alter(admin, kadm.SetConfig, rules.TimestampAfter, "60000")
	hasCode(t, "a byte too many", p.produce(pack(nil, "xy")).ErrorCode, kerr.MessageTooLarge)
	hasCode(t, "too old", p.produce(at(-2*time.Hour)).ErrorCode, kerr.InvalidTimestamp)
	hasCode(t, "too new", p.produce(at(30*time.Minute)).ErrorCode, kerr.InvalidTimestamp)
	hasCode(t, "within all", p.produce(at(-30*time.Minute)).ErrorCode, nil)

	d.alter(admin, kadm.SetConfig, rules.TimestampType, rules.LogAppendTime)
	stamped := p.produce(at(-2 * time.Hour)).LogAppendTime
	r := d.poll(d.franz(kgo.ConsumeTopics("orders")), 2)[1]
	same(t, "timestamp and its type", []int64{r.Timestamp.UnixMilli(), int64(r.Attrs.TimestampType())}, []int64{stamped, 1})
}

func TestFetchesAreCompressedAsFarAsTheClientCanRead(t *testing.T) {
	d := openDoor(t)
	admin, value := kadm.NewClient(d.franz()), strings.Repeat("many words ", 20_000)
	producer := d.franz(kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for _, v := range []string{value, "short", value} {
		ok(producer.ProduceSync(d.ctx, &kgo.Record{Topic: "orders", Value: []byte(v)}).FirstErr())
	}
	for setting, want := range map[string][2]uint8{"producer": {3, 0}, "uncompressed": {0, 0}, "gzip": {1, 1}, "snappy": {2, 1}, "lz4": {3, 1}, "zstd": {4, 1}} {
		d.alter(admin, kadm.SetConfig, compressionType, setting)
		for i, software := range []string{"kgo", "kafka-python"} {
			got := d.poll(d.franz(kgo.ConsumeTopics("orders"), kgo.SoftwareNameAndVersion(software, "1")), 3)
			same(t, setting+" for "+software, []uint8{got[0].Attrs.CompressionType(), got[1].Attrs.CompressionType()}, []uint8{want[i], 0})
			same(t, "the values are whole", string(got[0].Value) == value && string(got[1].Value) == "short" && string(got[2].Value) == value, true)
		}
	}
	d.alter(admin, kadm.SetConfig, compressionType, "lz4")
	same(t, "what kcat reads", len(d.runKcat("", "-C", "-e", "-q", "-t", "orders", "-p", "0")), 2*len(value)+len("short")+3)
}

func TestLargestTimestampIsOfWhatCanStillBeRead(t *testing.T) {
	d := openDoor(t)
	admin := kadm.NewClient(d.franz())
	for _, millis := range []int64{9000, 2000, 7000, 7000, 3000} {
		must(d.Publish(d.ctx, api.Message{Topic: "orders", Partition: new(0), Value: []byte("x"), Timestamp: time.UnixMilli(millis)}))
	}
	largest := func(partition int32) []int64 {
		found := must(admin.ListMaxTimestampOffsets(d.ctx, "orders"))["orders"][partition]
		ok(found.Err)
		return []int64{found.Offset, found.Timestamp}
	}
	same(t, "at first", largest(0), []int64{0, 9000})
	same(t, "of none", largest(1), []int64{-1, -1})
	var before kadm.Offsets
	before.AddOffset("orders", 0, 1, -1)
	must(admin.DeleteRecords(d.ctx, before))
	same(t, "after a deletion", largest(0), []int64{2, 7000})
	same(t, "the local start", must(admin.ListLocalLogStartOffsets(d.ctx, "orders"))["orders"][0].Offset, 1)
	sizes := must(admin.DescribeAllLogDirs(d.ctx, nil))[0][logDir].Topics["orders"]
	same(t, "which partitions have a size", []bool{sizes[0].Size > 0, sizes[1].Size > 0}, []bool{true, false})
}
