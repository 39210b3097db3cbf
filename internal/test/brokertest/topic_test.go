package brokertest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func read(topic api.Topic, options api.ReadOptions) string {
	return values(must(topic.Read(ctx, options)).Messages)
}

func offsets(topic api.Topic, partition int) api.OffsetRange {
	return must(topic.Info(ctx)).Partitions[partition].OffsetRange
}

func alterTopic(topic api.Topic, change func(*api.TopicConfig)) error {
	return topic.Alter(ctx, func(c *api.TopicConfig) error {
		change(c)
		return nil
	})
}

func TestTopicHasTheDocumentedDefaults(t *testing.T) {
	each(t, func(b *rig) {
		b.refused(errorOf(b.Topic(ctx, "t")), api.ErrNotFound, `"t"`)
		config := must(must(b.EnsureTopic(ctx, "t", api.TopicConfig{})).Info(ctx)).Config
		b.want("settings", fmt.Sprint(config.Partitions, config.Retention, " ", config.Compression), "3 168h0m0s none")
		must(b.EnsureTopic(ctx, "t", api.TopicConfig{Partitions: 3}))
		b.refused(errorOf(b.EnsureTopic(ctx, "t", api.TopicConfig{Partitions: 4})), api.ErrConfigMismatch, "partitions")
		b.refused(errorOf(b.CreateTopic(ctx, "t", api.TopicConfig{})), api.ErrExists, `"t"`)
	})
}

func TestPlacementIsByTurnKeyLevelOrChoice(t *testing.T) {
	each(t, func(b *rig) {
		b.want("TT0124 of 15", must(b.topic("fifteen", api.TopicConfig{Partitions: 15}).Publish(ctx, []byte("TT0124"), nil)).Partition, 10)
		twelve := b.topic("twelve", api.TopicConfig{Partitions: 12, KeyLevel: 2})
		b.want("foobar of 12", b.send("twelve/foobar/x", "a")[0].Partition, 6)
		b.want("its key", string(must(twelve.Read(ctx, api.ReadOptions{Partition: 6})).Messages[0].Key), "foobar")
		b.want("chosen", b.publish(api.Message{Topic: "twelve", Key: []byte("foobar"), Partition: new(0)}).Partition, 0)
		b.refused(errorOf(b.Publish(ctx, api.Message{Topic: "twelve", Partition: new(12)})), api.ErrInvalid, "12")

		b.needs(oneTurn)
		b.topic("turns", api.TopicConfig{})
		var places []string
		for range 4 {
			result := b.send("turns", "x")[0]
			places = append(places, fmt.Sprint(result.Partition, "@", result.Offset))
		}
		b.want("places", strings.Join(places, " "), "0@0 1@0 2@0 0@1")
	})
}

func TestPartitionsGrowButNeverShrink(t *testing.T) {
	eachDurable(t, func(b *rig) {
		topic := b.topic("t", api.TopicConfig{Partitions: 1})
		b.send("t", "a")
		check(alterTopic(topic, func(c *api.TopicConfig) { c.Partitions = 3 }))
		b.refused(alterTopic(topic, func(c *api.TopicConfig) { c.Partitions = 2 }), api.ErrInvalid, "partitions")
		b.publish(api.Message{Topic: "t", Value: []byte("b"), Partition: new(2)})
		b.restart(0)
		topic = must(b.Topic(ctx, "t"))
		b.want("read", read(topic, api.ReadOptions{})+read(topic, api.ReadOptions{Partition: 2}), "ab")
	})
}

func TestReadStartsAtAnOffsetOrATime(t *testing.T) {
	each(t, func(b *rig) {
		topic := b.topic("t", api.TopicConfig{Partitions: 1})
		b.send("t/x", "a", "b")
		pass(10 * time.Second)
		b.publish(api.Message{Topic: "t/y", Value: []byte("c"), Headers: api.Headers{{Key: "k", Value: "v"}}})
		b.send("t/x", "d")
		b.want("earliest", read(topic, api.ReadOptions{Offset: api.Earliest, Limit: 3}), "a b c")
		b.want("from 1", read(topic, api.ReadOptions{Offset: 1}), "b c d")
		b.want("latest", read(topic, api.ReadOptions{Offset: api.Latest}), "")
		b.want("since", read(topic, api.ReadOptions{Since: time.Now().Add(-time.Second)}), "c d")
		b.want("since the future", read(topic, api.ReadOptions{Since: time.Now().Add(time.Hour)}), "")
		b.want("by filter", read(topic, api.ReadOptions{Filters: []string{"t/x"}}), "a b d")
		page := must(topic.Read(ctx, api.ReadOptions{MatchHeaders: api.HeaderMatch{"k": {"v"}}}))
		b.want("by header", fmt.Sprint(values(page.Messages), page.NextOffset), "c4")

		refusal := b.refusal(errorOf(topic.Read(ctx, api.ReadOptions{Offset: 5})), api.ErrOffsetOutOfRange, "5", "4")
		b.want("range", refusal.Range, &api.OffsetRange{Earliest: 0, Latest: 4})
	})
}

func TestWaitingReadWakesForAMatch(t *testing.T) {
	each(t, func(b *rig) {
		topic := b.topic("t", api.TopicConfig{Partitions: 1})
		reading := later(func() (api.ReadPage, error) {
			return topic.Read(ctx, api.ReadOptions{Offset: api.Latest, Wait: time.Minute, Filters: []string{"t/y"}})
		})
		b.send("t/x", "a")
		pass(time.Second)
		b.send("t/y", "b")
		b.want("read", values(must(reading()).Messages), "b")
	})
}

func TestCompressionCanChangeOnATopicWithData(t *testing.T) {
	eachDurable(t, func(b *rig) {
		topic := b.topic("t", api.TopicConfig{Partitions: 1})
		var sent []string
		var size int64
		for _, codec := range []api.Compression{api.CompressionLZ4, api.CompressionZstd, api.CompressionNone, api.CompressionSnappy, api.CompressionGzip} {
			check(alterTopic(topic, func(c *api.TopicConfig) { c.Compression = codec }))
			value := strings.Repeat(string(codec), 2000)
			b.send("t", value)
			sent = append(sent, value)
			before := size
			size = must(topic.Info(ctx)).Partitions[0].Bytes
			b.want("shrunk by "+string(codec), size-before < int64(len(value)/2), codec != api.CompressionNone)
		}
		b.restart(0)
		b.want("all is read back", read(must(b.Topic(ctx, "t")), api.ReadOptions{}) == strings.Join(sent, " "), true)
	})
}

func TestRetentionGoesByTheBrokersClockOnAnIdleTopic(t *testing.T) {
	each(t, func(b *rig) {
		topic := b.topic("t", api.TopicConfig{Partitions: 1, Retention: 10 * time.Minute})
		for _, year := range []int{2099, 1970} {
			b.publish(api.Message{Topic: "t", Timestamp: time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)})
		}
		pass(9 * time.Minute)
		page := must(topic.Read(ctx, api.ReadOptions{}))
		b.want("years", fmt.Sprint(page.Messages[0].Timestamp.UTC().Year(), page.Messages[1].Timestamp.UTC().Year()), "2099 1970")
		b.send("t", "young")
		pass(3 * time.Minute)
		b.want("offsets", offsets(topic, 0), api.OffsetRange{Earliest: 2, Latest: 3})
		b.refused(errorOf(topic.Read(ctx, api.ReadOptions{Offset: 1})), api.ErrOffsetOutOfRange)
		pass(9 * time.Minute)
		b.want("offsets", offsets(topic, 0), api.OffsetRange{Earliest: 3, Latest: 3})
		b.want("the next offset", b.send("t", "next")[0].Offset, int64(3))
	})
}

func TestRetentionByBytesKeepsTheNewest(t *testing.T) {
	each(t, func(b *rig) {
		const limit = 100 << 10
		topic := b.topic("t", api.TopicConfig{Partitions: 1, RetentionBytes: limit})
		for range 40 {
			b.send("t", strings.Repeat("x", 10<<10))
		}
		pass(2 * time.Minute)
		p := must(topic.Info(ctx)).Partitions[0]
		if kept := p.Latest - p.Earliest; kept < 5 || kept > 11 || p.Bytes > limit+11<<10 {
			b.t.Errorf("kept %+v, want about 10 messages", p)
		}
	})
}

func TestRetentionLeavesQueuesWhatTheyNeed(t *testing.T) {
	eachDurable(t, func(b *rig) {
		b.topic("q", api.TopicConfig{Partitions: 1, Retention: time.Minute})
		q := b.queue("q", api.QueueConfig{MaxActive: 10})
		b.send("q", numbers(12)...)
		q.takeAll("0 1 2 3 4 5 6 7 8 9")
		pass(5 * time.Minute)
		b.restart(0)
		b.want("offsets", offsets(must(b.Topic(ctx, "q")), 0), api.OffsetRange{Earliest: 12, Latest: 12})
		q.complete(q.takeAll("0 1 2 3 4 5 6 7 8 9")...)
		q.takeAll("10 11")
	})
}

func TestTopicThatQueuesNeedIsDeletedOnlyByForce(t *testing.T) {
	each(t, func(b *rig) {
		b.topic("t", api.TopicConfig{})
		needy := b.queue("needy", api.QueueConfig{Filters: []string{"t", "u"}})
		done := b.queue("done", api.QueueConfig{Filters: []string{"t"}})
		b.send("t", "a", "b")
		b.send("u", "c")
		done.complete(done.take("a b")...)
		needy.take("a")
		refusal := b.refusal(b.DeleteTopic(ctx, "t", api.DeleteTopicOptions{}), api.ErrTopicInUse, "needy", "force")
		b.want("queues", refusal.Queues, []string{"needy"})

		check(b.DeleteTopic(ctx, "t", api.DeleteTopicOptions{Force: true}))
		needy.has("pending=1 purged=2")
		done.recount()
		b.want("offset", b.send("t", "d")[0].Offset, int64(-1))
		needy.takeAll("c d")
	})
}
