package broker_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/state"
	"github.com/fanlog/fanlog/internal/test/capped"
)

// within fails if work holds the machine's lock for more than so many steps at once.
func (r *rig) within(steps int64, what string, work func()) {
	r.t.Helper()
	r.broker.Shard().ResetHolds()
	work()
	synctest.Wait()
	if got := r.broker.Shard().Holds().Steps; got > steps || got == 0 {
		r.t.Errorf("%s has held the lock for %d steps, want 1 to %d", what, got, steps)
	}
}

// wideTopics creates topics of 1,024 partitions, and returns a message for each of those.
func (r *rig) wideTopics(topics int) (batch []api.Message) {
	for n := range topics {
		name := fmt.Sprint("wide-", n)
		must(r.CreateTopic(r.ctx, name, api.TopicConfig{Partitions: 1024}))
		for p := range 1024 {
			batch = append(batch, api.Message{Topic: name, Partition: &p, Value: numbered(p, 1000).Value})
		}
	}
	return batch
}

func TestFirstWritesToManyPartitionsMakeTheirFilesOutsideTheLock(t *testing.T) {
	capped.To(t, 256<<20)
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t, broker.Options{})
		r := h.open()
		batch := r.wideTopics(10)
		r.within(4*int64(len(batch)), "writing to each partition", func() { // a file would count as 256
			must(r.PublishBatch(r.ctx, batch))
			pass(3 * time.Second)
		})
		r = h.crash(r, (*disk.Sim).Reboot)
		for _, p := range []int{0, 500, 1023} {
			page := must(must(r.Topic(r.ctx, "wide-9")).Read(r.ctx, api.ReadOptions{Partition: p, Offset: api.Earliest}))
			if len(page.Messages) != 1 || numberOf(page.Messages[0]) != p {
				t.Errorf("partition %d has %d messages", p, len(page.Messages))
			}
		}
	})
}

func TestAConsumerWithManyLeasesLeavesInSteps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 30_000
		r := newHost(t, broker.Options{}).open()
		q := r.createQueue("orders", api.QueueConfig{Order: api.OrderKey, Lease: time.Hour})
		batch := make([]api.Message, count)
		for n := range batch {
			batch[n] = api.Message{Topic: "orders", Key: fmt.Append(nil, n)}
		}
		must(r.PublishBatch(r.ctx, batch))
		for range count / api.MaxPull {
			must(q.Pull(r.ctx, api.PullOptions{Limit: api.MaxPull, Consumer: "greedy"}))
		}
		r.within(count/2, "leaving", func() { ok(q.Leave(r.ctx, "greedy")) })
		if got := r.counts(); got.Pending != count {
			t.Errorf("the queue has %+v", got)
		}
	})
}

func TestSettlingEveryOtherMessageMovesTheLeasesOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHost(t, broker.Options{}).open()
		q := r.createQueue("orders", api.QueueConfig{Lease: time.Hour, KeepCompleted: api.None})
		ok(r.publishBatch(0, 2*api.MaxPull, 10))
		var halves [2][]api.Receipt
		var odd []int
		for i := range halves {
			numbers, receipts := r.pull(q, api.MaxPull)
			for n := 0; n < len(receipts); n += 2 {
				halves[i], odd = append(halves[i], receipts[n]), append(odd, numbers[n+1])
			}
		}
		ok(q.Complete(r.ctx, halves[1]...))
		r.within(api.MaxPull, "settling", func() { ok(q.Complete(r.ctx, halves[0]...)) })
		ok(q.Leave(r.ctx, ""))
		r.want("the rest", r.drain(q), odd)
	})
}

func TestALargeNamespaceIsDeletedInSteps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const queues = 5000
		r := newHost(t, broker.Options{}).open()
		large := r.broker.Namespace("large")
		for n := range queues {
			must(large.CreateQueue(r.ctx, fmt.Sprint(n), api.QueueConfig{Filters: []string{"orders"}}))
		}
		must(large.Publish(r.ctx, numbered(0, 10)))
		r.within(2*queues, "deleting", func() { ok(r.DeleteNamespace(r.ctx, "large")) })
		if got := must(r.Namespaces(r.ctx)); len(got) != 1 {
			t.Errorf("%q are left", got)
		}
	})
}

func TestAQueueOfManyTopicsKnowsWhichItNeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const topics = 50
		r := newHost(t, broker.Options{}).open()
		q := must(r.CreateQueue(r.ctx, "all", api.QueueConfig{Filters: []string{"#"}, KeepCompleted: api.None}))
		for n := range topics {
			must(r.CreateTopic(r.ctx, fmt.Sprint(n), api.TopicConfig{}))
		}
		topicOf := func(n int) string { return fmt.Sprint(n * 7 % topics) }
		for n := range topics {
			must(r.Publish(r.ctx, api.Message{Topic: topicOf(n), Value: numbered(n, 10).Value}))
		}
		for n := range topics {
			if err := r.DeleteTopic(r.ctx, topicOf(n), api.DeleteTopicOptions{}); !errors.Is(err, api.ErrTopicInUse) {
				t.Fatalf("deleting topic %s too early gives %v", topicOf(n), err)
			}
			_, receipts := r.pull(q, 1)
			ok(q.Complete(r.ctx, receipts...))
			ok(r.DeleteTopic(r.ctx, topicOf(n), api.DeleteTopicOptions{}))
		}
	})
}

func TestSettingsAreHeldToTheReserveButForAFew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHost(t, broker.Options{MinFree: 1 << 62}).open()
		r.createQueue("orders", api.QueueConfig{})
		var filters []string
		for n := range 100 {
			filters = append(filters, fmt.Sprint(n, strings.Repeat("x", 4000)))
		}
		var err error
		for n := 0; n < 10 && err == nil; n++ {
			_, err = r.CreateQueue(r.ctx, fmt.Sprint(n), api.QueueConfig{Filters: filters})
		}
		if !errors.Is(err, api.ErrDiskFull) {
			t.Errorf("4 MB of filters below the reserve give %v", err)
		}
		ok(r.queue().Alter(r.ctx, func(c *api.QueueConfig) error {
			c.MaxMessages = 1
			return nil
		}))
		must(r.queue().Purge(r.ctx, api.PurgeOptions{All: true}))
	})
}

func TestDeletedRetainedMessagesGiveTheirSpaceBack(t *testing.T) {
	capped.To(t, 256<<20)
	megabytes := 129
	if testing.Short() {
		megabytes = 24
	}
	synctest.Test(t, func(t *testing.T) {
		dir := newFolder(t)
		open := func() *rig { return newRig(t, must(broker.Open(broker.Options{Dir: dir.dir, MinFree: api.None}))) }
		r := open()
		r.createQueue("orders", api.QueueConfig{})
		r.publishEach(0, 3, 10)
		retain := func(value []byte) int64 {
			for n := range megabytes {
				must(r.Publish(r.ctx, api.Message{Topic: fmt.Sprint("r/", n), Value: value, Retain: true}))
			}
			pass(time.Minute)
			return must(os.Stat(dir.only("state.db"))).Size()
		}
		if full, empty := retain(bytes.Repeat([]byte{1}, 1<<20)), retain(nil); full < int64(megabytes)<<20 || empty > 1<<20 {
			t.Errorf("state.db has had %d bytes, and now has %d", full, empty)
		}
		if _, err := broker.Open(broker.Options{Dir: dir.dir}); !errors.Is(err, state.ErrLocked) {
			t.Errorf("a second broker gets %v", err)
		}
		r.publishEach(3, 5, 10)
		ok(r.broker.Close())
		r = open()
		r.want("the queue", r.drain(r.queue()), upTo(0, 5))
	})
}

// BenchmarkFirstWritesToManyPartitions reports a bystander's worst wait, and the times of a stop and a start.
func BenchmarkFirstWritesToManyPartitions(b *testing.B) {
	for b.Loop() {
		options := broker.Options{Dir: b.TempDir()}
		running := must(broker.Open(options))
		r := &rig{Broker: running.Namespace(""), ctx: b.Context()}
		r.createQueue("orders", api.QueueConfig{})
		batch := r.wideTopics(10)
		go func() { must(r.PublishBatch(r.ctx, batch)) }()
		var worst time.Duration
		for range 400 {
			began := time.Now()
			r.publishEach(0, 1, 10)
			worst = max(worst, time.Since(began))
			time.Sleep(20 * time.Millisecond)
		}
		b.ReportMetric(running.Shard().Holds().Machine.Seconds(), "hold-s")
		began := time.Now()
		ok(running.Close())
		b.ReportMetric(time.Since(began).Seconds(), "stop-s")
		began = time.Now()
		running = must(broker.Open(options))
		b.ReportMetric(time.Since(began).Seconds(), "start-s")
		b.ReportMetric(worst.Seconds(), "wait-s")
		ok(running.Close())
	}
}
