package brokertest

import (
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func TestTopicBoundsTheSizeAndTimestampOfAnyPublish(t *testing.T) {
	eachDurable(t, func(b *rig) {
		b.refused(errorOf(b.CreateTopic(ctx, "t", api.TopicConfig{KafkaConfigs: "max.message.bytes=8"})), api.ErrInvalid, "max_message_bytes")
		b.topic("t", api.TopicConfig{Partitions: 1, MaxMessageBytes: 8, KafkaConfigs: "message.timestamp.before.max.ms=60000"})
		b.restart(0)
		m := api.Message{Topic: "t/eu", Key: []byte("k"), Value: []byte("value"), Headers: []api.Header{{Key: "h", Value: "1"}}}
		b.publish(m)
		m.Key = []byte("kk")
		b.refused(errorOf(b.Publish(ctx, m)), api.ErrTooLarge, "max_message_bytes")

		old := api.Message{Topic: "t", Value: []byte("old"), Timestamp: time.Now().Add(-time.Hour)}
		b.refused(errorOf(b.Publish(ctx, old)), api.ErrInvalid, "in the past")
		topic := must(b.Topic(ctx, "t"))
		check(alterTopic(topic, func(c *api.TopicConfig) { c.KafkaConfigs = "message.timestamp.type=LogAppendTime" }))
		b.publish(old)
		stored := must(topic.Read(ctx, api.ReadOptions{Offset: 1})).Messages[0]
		b.want("it has the broker's time", time.Since(stored.Timestamp) < time.Minute, true)
	})
}
