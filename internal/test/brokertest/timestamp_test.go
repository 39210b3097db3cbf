package brokertest

import (
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func TestSeeksByTimeGoByTheTimestampThatReadersSee(t *testing.T) {
	eachDurable(t, func(b *rig) {
		now := time.Now()
		ago := func(hours int) time.Time { return now.Add(-time.Duration(hours) * time.Hour) }
		dated := func(hours int, value string) api.Message {
			return api.Message{Topic: "t", Value: []byte(value), Timestamp: ago(hours)}
		}
		b.topic("t", api.TopicConfig{Partitions: 1})
		must(b.PublishBatch(ctx, []api.Message{dated(8, "8h"), dated(4, "4h"), dated(9, "9h"), dated(2, "2h"), dated(3, "3h")}))
		b.send("t", "now")
		b.restart(0)

		topic := must(b.Topic(ctx, "t"))
		b.want("a read", values(must(topic.Read(ctx, api.ReadOptions{Since: ago(5)})).Messages), "4h 9h 2h 3h now")
		b.want("a read of the future", must(topic.Read(ctx, api.ReadOptions{Since: ago(-1)})).NextOffset, int64(6))
		offsets := must(b.Group("g").Reset(ctx, api.ResetOptions{Topics: []string{"t"}, Since: ago(3)}))
		b.want("a reset", offsets["t"][0], int64(3))

		q := b.queue("replayed", api.QueueConfig{Filters: []string{"t"}})
		b.want("replayed", must(q.Replay(ctx, api.ReplayOptions{Since: ago(5), Until: ago(2)})), int64(2))
		q.takeAll("4h 3h")
		b.queue("new", api.QueueConfig{Filters: []string{"t"}, Since: ago(5)}).takeAll("4h 2h 3h now")
	})
}
