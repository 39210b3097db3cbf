package kafka

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

// openWideDoor has each partition of "orders" in a shard of its own.
func openWideDoor(t *testing.T) *door {
	d := openDoor(t)
	ok(d.DeleteTopic(d.ctx, "orders", api.DeleteTopicOptions{}))
	ok(d.CreateNamespace(d.ctx, api.DefaultNamespace, api.Placement{Shards: 3}))
	must(d.EnsureTopic(d.ctx, "orders", api.TopicConfig{Partitions: 3}))
	return d
}

func (d *door) slice(index int) *broker.Broker {
	return must(d.core.Local(d.core.Placement().ShardsOf(api.DefaultNamespace)[index]))
}

func TestOneRequestSpansTheSlicesOfASingleNode(t *testing.T) {
	d := openWideDoor(t)
	p := d.connect()
	id := ask[*kmsg.InitProducerIDResponse](p, &kmsg.InitProducerIDRequest{Version: 4}).ProducerID
	numbered := func(sequence int32, value string) []byte {
		return pack(func(b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch, b.FirstSequence = id, 0, sequence }, value)
	}
	produced := func(request *kmsg.ProduceRequest) (answers []string) {
		for _, a := range ask[*kmsg.ProduceResponse](p, request).Topics[0].Partitions {
			answers = append(answers, fmt.Sprint(a.BaseOffset, "/", a.ErrorCode))
		}
		return answers
	}
	same(t, "produced", produced(produceTo("orders", numbered(0, "a"), numbered(0, "b"), numbered(0, "c"))), []string{"0/0", "0/0", "0/0"})
	same(t, "next, repeated and out of sequence", produced(produceTo("orders", numbered(1, "d"), numbered(0, "b"), numbered(2, "x"))),
		[]string{"1/0", "0/0", fmt.Sprint("-1/", kerr.OutOfOrderSequenceNumber.Code)})
	var fetched []string
	for _, partition := range ask[*kmsg.FetchResponse](p, fetchFrom("orders", 0, 0, 0)).Topics[0].Partitions {
		fetched = append(fetched, unpack(partition)...)
	}
	same(t, "fetched", fetched, []string{"0:a", "1:d", "0:b", "0:c"})

	waiting := fetchFrom("orders", 2, 1, 1)
	waiting.MaxWaitMillis = 60_000
	p.send(waiting)
	must(d.Publish(d.ctx, api.Message{Topic: "orders", Partition: new(2), Value: []byte("e")}))
	same(t, "awaited", unpack(answer[*kmsg.FetchResponse](p, waiting).Topics[0].Partitions[2]), []string{"1:e"})

	waiting.Topics[0].Partitions[2].FetchOffset = 2
	p.send(waiting)
	ok(d.slice(1).Close())
	hasCode(t, "a slice that has stopped", answer[*kmsg.FetchResponse](p, waiting).Topics[0].Partitions[1].ErrorCode, kerr.NotLeaderForPartition)
	same(t, "the others go on", produced(produceTo("orders", numbered(2, "f"), numbered(1, "y"), numbered(1, "g"))),
		[]string{"2/0", fmt.Sprint("-1/", kerr.NotLeaderForPartition.Code), "2/0"})
}

func TestSlicesGiveOutDifferentProducerIDs(t *testing.T) {
	d := openWideDoor(t)
	ids := map[uint64]bool{}
	for i := range 30 {
		b := d.slice(i % 3)
		ids[must(b.Guard(b.Auth().Owner(), "").NewProducerID(d.ctx))] = true
	}
	same(t, "ids", len(ids), 30)
}

func TestAWideNamespacesTopicsAndGroupsAreAdministered(t *testing.T) {
	d := openWideDoor(t)
	client := d.franz(kgo.AllowAutoTopicCreation())
	admin := kadm.NewClient(client)
	ok(client.ProduceSync(d.ctx, &kgo.Record{Topic: "used"}).FirstErr())
	same(t, "partitions by use", d.config("used").Partitions%3, 0)
	same(t, "partitions by default", must(admin.CreateTopic(d.ctx, -1, -1, nil, "plain")).NumPartitions%3, 0)
	same(t, "four partitions", must(admin.CreateTopics(d.ctx, 4, -1, nil, "odd"))["odd"].Err, error(kerr.InvalidPartitions))
	same(t, "growth to four", must(admin.UpdatePartitions(d.ctx, 4, "orders"))["orders"].Err, error(kerr.InvalidPartitions))
	ok(must(admin.UpdatePartitions(d.ctx, 6, "orders")).Error())
	ok(must(admin.AlterTopicConfigs(d.ctx, []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("100")}}, "orders"))[0].Err)
	large := pack(nil, string(make([]byte, 200)))
	for _, answer := range ask[*kmsg.ProduceResponse](d.connect(), produceTo("orders", large, large, large)).Topics[0].Partitions {
		hasCode(t, "the setting in each slice", answer.ErrorCode, kerr.MessageTooLarge)
	}
	must(admin.DeleteTopic(d.ctx, "plain"))

	values := d.fill(0, 9)
	member := d.franz(kgo.ConsumerGroup("g"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())
	var read []string
	for _, r := range d.poll(member, 9) {
		read = append(read, string(r.Value))
	}
	same(t, "read", slices.Sorted(slices.Values(read)), values)
	ok(member.CommitUncommittedOffsets(d.ctx))
	member.Close()
	d.fill(0, 3)
	lags := func() (lags []int64) {
		for _, p := range must(d.Group("g").Info(d.ctx)).Partitions[:3] {
			lags = append(lags, p.Lag)
		}
		return lags
	}
	same(t, "lag", lags(), []int64{1, 1, 1})

	var offsets kadm.Offsets
	offsets.AddOffset("orders", 1, 6, -1)
	ok(must(admin.CommitOffsets(d.ctx, "g", offsets)).Error())
	d.fill(0, 9)
	same(t, "lag after a commit past the end", lags(), []int64{4, 7, 4})
	same(t, "deleted records", must(admin.DeleteRecords(d.ctx, offsets))["orders"][1].LowWatermark, 6)
	same(t, "start", must(admin.ListStartOffsets(d.ctx, "orders"))["orders"][1].Offset, 6)
	if size := must(admin.DescribeBrokerLogDirs(d.ctx, 0, nil))[logDir].Topics["orders"][2].Size; size == 0 {
		t.Error("the last slice's partition has no size")
	}
}
