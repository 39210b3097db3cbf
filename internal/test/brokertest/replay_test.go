package brokertest

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func TestSinceGivesHistoryThenLiveTrafficWithNoGapOrRepeat(t *testing.T) {
	each(t, func(b *rig) {
		b.topic("t", api.TopicConfig{Partitions: 1})
		b.send("t/x", "too old")
		pass(10 * time.Second)
		since, all := time.Now(), numbers(5100)
		b.send("t/y", "unwanted")
		b.send("t/x", all[:5000]...)
		var live sync.WaitGroup
		live.Go(func() {
			for _, value := range all[5000:] {
				if _, err := b.Publish(ctx, api.Message{Topic: "t/x", Value: []byte(value)}); err != nil {
					b.t.Error(err)
				}
			}
		})
		q := b.queue("q", api.QueueConfig{Filters: []string{"t/x"}, Since: since})
		live.Wait()
		q.takeAll(strings.Join(all, " "))
		b.want("since is reported", q.info().Config.Since.IsZero(), true)
	})
}

func TestReplayAddsASpanAfterWhatIsWaiting(t *testing.T) {
	eachDurable(t, func(b *rig) {
		b.topic("t", api.TopicConfig{})
		began := time.Now()
		for _, value := range []string{"a", "b", "c", "d", "e"} {
			b.send("t", value)
			pass(time.Second)
		}
		q := b.queue("q", api.QueueConfig{Filters: []string{"t"}})
		other := b.queue("other", api.QueueConfig{Filters: []string{"t"}})
		b.send("t", "waiting")
		b.want("replayed", must(q.Replay(ctx, api.ReplayOptions{Since: began.Add(time.Second), Until: began.Add(4 * time.Second)})), int64(3))
		b.restart(0)
		q.takeAll("waiting b c d")
		other.takeAll("waiting")
	})
}
