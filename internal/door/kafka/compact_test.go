package kafka

import (
	"fmt"
	"testing"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
)

func TestClientsReadACompactedTopicToItsEnd(t *testing.T) {
	d := openDoor(t)
	producer := d.franz(kgo.DefaultProduceTopic("table"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	table := kmsg.CreateTopicsRequestTopic{Topic: "table", NumPartitions: 2, ReplicationFactor: 1}
	for name, value := range map[string]string{"cleanup.policy": "delete, compact", "delete.retention.ms": "0", "max.compaction.lag.ms": "1"} {
		table.Configs = append(table.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	created := must((&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{table}}).RequestWith(d.ctx, producer))
	hasCode(t, "creating", created.Topics[0].ErrorCode, nil)
	same(t, "without a key", producer.ProduceSync(d.ctx, kgo.StringRecord("x")).FirstErr(), error(kerr.InvalidRecord))

	var records []*kgo.Record
	for _, value := range []string{"a1", "b1", "c1", "a2", "c2", "d1"} {
		records = append(records, &kgo.Record{Partition: 1, Key: []byte(value[:1]), Value: []byte(value)})
	}
	ok(producer.ProduceSync(d.ctx, append(records, &kgo.Record{Partition: 1, Key: []byte("d")})...).FirstErr())
	topic := must(d.Topic(d.ctx, "table"))
	same(t, "latest", string(must(topic.Get(d.ctx, []byte("a"))).Value), "a2")
	d.until("compaction", func() bool { return must(topic.Info(d.ctx)).Partitions[1].Messages == 3 })

	const want = "b1@1 a2@3 c2@4 "
	got := ""
	for _, r := range d.poll(d.franz(kgo.ConsumeTopics("table")), 3) {
		got += fmt.Sprintf("%s@%d ", r.Value, r.Offset)
	}
	same(t, "franz-go", got, want)
	p := ask[*kmsg.FetchResponse](d.connectAsJava(), fetchFrom("table", 0, 5)).Topics[0].Partitions[1]
	_, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: 5}, &p, kgo.DefaultDecompressor(), nil)
	same(t, "position and end", []int64{next, p.HighWatermark}, []int64{7, 7})
	p = ask[*kmsg.FetchResponse](d.connect(), fetchFrom("table", 0, 5)).Topics[0].Partitions[1]
	same(t, "the bytes and the end for a client without a name", []int64{int64(len(p.RecordBatches)), p.HighWatermark}, []int64{0, 5})
	same(t, "kcat", d.runKcat("", "-C", "-t", "table", "-e", "-q", "-f", "%s@%o "), want)

	waiting := fetchFrom("table", 0, 5)
	waiting.MinBytes, waiting.MaxWaitMillis = 1, 60_000
	waiter := d.connect()
	waiter.send(waiting)

	old := fetchFrom("table", 0, 5)
	old.Version = 4
	p = ask[*kmsg.FetchResponse](d.connect(), old).Topics[0].Partitions[1]
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: 5}, &p, kgo.DefaultDecompressor(), nil)
	same(t, "what an old client is sent, keeps and moves to", []int64{int64(len(unpack(p))), int64(len(fetched.Records)), next}, []int64{1, 0, 7})

	var before kadm.Offsets
	before.AddOffset("table", 1, 2, -1)
	ok(topic.Alter(d.ctx, func(c *api.TopicConfig) error {
		c.Cleanup = api.CleanupCompact
		return nil
	}))
	same(t, "deleting a table's records", must(kadm.NewClient(producer).DeleteRecords(d.ctx, before))["table"][1].Err, error(kerr.PolicyViolation))

	reader := kafkago.NewReader(kafkago.ReaderConfig{Brokers: []string{d.addr}, Topic: "table", Partition: 1, MaxWait: tick})
	defer reader.Close()
	ok(reader.SetOffset(5))
	read := make(chan string)
	go func() {
		m, err := reader.ReadMessage(d.ctx)
		read <- fmt.Sprintf("%s@%d %v", m.Value, m.Offset, err)
	}()
	var fetches int64
	d.until("kafka-go has met the gap", func() bool {
		stats := reader.Stats()
		same(t, "kafka-go's errors", stats.Errors, 0)
		fetches += stats.Fetches
		return fetches > 2
	})
	ok(producer.ProduceSync(d.ctx, &kgo.Record{Partition: 1, Key: []byte("e"), Value: []byte("e1")}).FirstErr())
	same(t, "kafka-go", <-read, "e1@7 <nil>")
	same(t, "what a fetch in the gap has waited for", len(unpack(answer[*kmsg.FetchResponse](waiter, waiting).Topics[0].Partitions[1])), 1)
}
