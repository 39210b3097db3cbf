package broker_test

import (
	"fmt"
	"strconv"
	"sync"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

// createFan makes so many queues of the topic orders, which are called by a prefix and their number.
func (r *rig) createFan(prefix string, queues int, config api.QueueConfig) {
	config.Filters = []string{"orders/#"}
	var creating sync.WaitGroup
	for i := range queues {
		creating.Go(func() { must(r.CreateQueue(r.ctx, fmt.Sprint(prefix, i), config)) })
	}
	creating.Wait()
}

func TestManyQueuesEachGetAllOfLargePublishesInOrder(t *testing.T) {
	const queues, batches, messages = 256, 3, 100
	running := must(broker.Open(broker.Options{Memory: true}))
	defer running.Close()
	r := newRig(t, running)
	must(r.CreateTopic(r.ctx, "orders", api.TopicConfig{Partitions: 3}))
	r.createFan("q", queues, api.QueueConfig{FairBy: "key"}) // so that each message is a run
	for i := range batches {
		batch := make([]api.Message, messages)
		for n := range batch {
			batch[n] = numbered(i*messages+n, 10)
			batch[n].Topic, batch[n].Key = "orders", nil
		}
		must(r.PublishBatch(r.ctx, batch))
	}
	for i := range queues {
		name := fmt.Sprint("q", i)
		r.want(name, r.drain(must(r.Queue(r.ctx, name))), upTo(0, batches*messages))
	}
}

func TestAQueueKeepsTheOrderOfKeysThroughALargePublish(t *testing.T) {
	const messages, keys = 70_000, 1000
	running := must(broker.Open(broker.Options{Memory: true}))
	defer running.Close()
	r := newRig(t, running)
	r.createOrders(api.TopicConfig{}, api.QueueConfig{Order: api.OrderKey})
	batch := make([]api.Message, messages)
	for n := range batch {
		batch[n] = numbered(n, 10)
		batch[n].Key = []byte(strconv.Itoa(n % keys))
	}
	must(r.PublishBatch(r.ctx, batch))
	r.want("the queue", r.drain(r.queue()), upTo(0, messages))
}

// BenchmarkLargePublish reports the longest hold of the machine's lock, for a publish whose messages all differ in topic and key.
func BenchmarkLargePublish(b *testing.B) {
	for _, c := range []struct{ messages, plain, keyed int }{
		{250_000, 4000, 0},
		{250_000, 4000, 1},
		{1_000_000, 1, 0},
		{1_000_000, 4000, 0},
		{250_000, 0, 16}, // at the limit on references
	} {
		b.Run(fmt.Sprintf("messages=%d/plain=%d/keyed=%d", c.messages, c.plain, c.keyed), func(b *testing.B) {
			running := must(broker.Open(broker.Options{Dir: b.TempDir(), Limits: api.Limits{MemoryBytes: 1 << 30}}))
			defer running.Close()
			r := &rig{Broker: running.Namespace(""), ctx: b.Context()}
			must(r.CreateTopic(r.ctx, "orders", api.TopicConfig{Partitions: 3}))
			r.createFan("plain", c.plain, api.QueueConfig{})
			r.createFan("keyed", c.keyed, api.QueueConfig{Order: api.OrderKey})
			batch := make([]api.Message, c.messages)
			for i := range batch {
				batch[i] = api.Message{Topic: "orders/" + strconv.Itoa(i), Key: []byte(strconv.Itoa(i))}
			}
			running.Shard().ResetHolds()
			for b.Loop() {
				must(r.PublishBatch(r.ctx, batch))
			}
			b.ReportMetric(running.Shard().Holds().Machine.Seconds(), "hold-s")
		})
	}
}
