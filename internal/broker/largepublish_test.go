package broker_test

import (
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/disk"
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

func TestAPipelineThatIsTooWideGoesInAFewPartsAndKeepsItsOrder(t *testing.T) {
	const queues, messages, oversized = 1100, 4000, 1234
	running := must(broker.Open(broker.Options{Memory: true, Limits: api.Limits{ValueBytes: 100}}))
	defer running.Close()
	r := newRig(t, running)
	r.createFan("q", queues, api.QueueConfig{})
	batch := make([]api.Message, messages)
	for n := range batch {
		batch[n] = numbered(n, 10)
	}
	batch[oversized] = numbered(oversized, 200)
	outcomes := running.NewSession(running.Auth().Owner()).PublishEach(r.ctx, api.DefaultNamespace, batch)
	for n := range batch {
		if result, err := outcomes.Of(n); (err != nil) != (n == oversized) || (err == nil && result.Queues != queues) {
			t.Fatalf("message %d: %+v, %v", n, result, err)
		}
	}
	if parts := must(running.Metrics(r.ctx, 1)).Publishes.Count; parts > 20 {
		t.Errorf("it went in %d parts", parts)
	}
	r.want("a queue", r.drain(must(r.Queue(r.ctx, "q7"))), append(upTo(0, oversized), upTo(oversized+1, messages)...))
}

func distinctMessages(count int, change func(*api.Message)) []api.Message {
	batch := make([]api.Message, count)
	for i := range batch {
		batch[i] = api.Message{Topic: "orders/" + strconv.Itoa(i), Key: []byte(strconv.Itoa(i))}
		if change != nil {
			change(&batch[i])
		}
	}
	return batch
}

func TestAnotherNamespacePassesALargePublishAndACrashKeepsBoth(t *testing.T) {
	const queues, messages = 16, 5000
	h := newHost(t, broker.Options{})
	r := h.open()
	r.createFan("q", queues, api.QueueConfig{Order: api.OrderKey})
	other := r.broker.Namespace("other")
	must(other.CreateQueue(r.ctx, "own", api.QueueConfig{Filters: []string{"#"}}))
	delivered := func() (sum int64) {
		ok(r.broker.Shard().Read(r.ctx, func(v shard.View) error {
			for i := range queues {
				sum += v.Of(must(v.Namespace(api.DefaultNamespace).Queue(fmt.Sprint("q", i)))).Counts().Pending
			}
			return nil
		}))
		return sum
	}
	var large, small int64
	for passed := false; !passed; large++ { // which on a busy machine may take a few tries
		if large == 50 {
			t.Fatal("no publish was answered in the middle of a large one")
		}
		answered := make(chan struct{})
		go func() {
			defer close(answered)
			must(r.PublishBatch(r.ctx, distinctMessages(messages, nil)))
		}()
		watched := make(chan struct{})
		go func(before int64) {
			defer close(watched)
			for pending := before; pending == before; {
				pending = must(must(r.Queue(r.ctx, "q0")).Info(r.ctx)).Counts.Pending
				if pending%messages != 0 {
					t.Errorf("its own namespace sees a part of the publish: %d messages", pending)
				}
			}
		}(large * messages)
		for end := (large + 1) * queues * messages; delivered() < end; small++ {
			begun := delivered() > end-queues*messages
			must(other.Publish(r.ctx, api.Message{Topic: "t"}))
			passed = passed || (begun && delivered() < end)
		}
		<-answered
		<-watched
	}
	r = h.crash(r, (*disk.Sim).Reboot)
	defer r.broker.Close()
	own := must(must(r.broker.Namespace("other").Queue(r.ctx, "own")).Info(r.ctx))
	if delivered() != large*queues*messages || own.Counts.Pending != small {
		t.Errorf("%d large publishes have left %d messages, and %d small ones %d", large, delivered(), small, own.Counts.Pending)
	}
}

func TestMetricsDoNotWaitForTheEndOfALargePublish(t *testing.T) {
	const queues, messages = 16, 5000
	running := must(broker.Open(broker.Options{Memory: true}))
	defer running.Close()
	r := newRig(t, running)
	r.createFan("q", queues, api.QueueConfig{Order: api.OrderKey})
	for large := int64(1); large <= 50; large++ { // on a busy machine it may take a few tries
		var publishing sync.WaitGroup
		publishing.Go(func() { must(r.PublishBatch(r.ctx, distinctMessages(messages, nil))) })
		sawAPart := false
		for received := int64(0); !sawAPart && received < large*queues*messages; {
			received = must(running.Metrics(r.ctx, 1)).Namespaces[0].Counts.TotalReceived
			sawAPart = received%(queues*messages) != 0
		}
		publishing.Wait()
		if sawAPart {
			return
		}
	}
	t.Error("the metrics never read the queues in the middle of a large publish")
}

func TestALargeMessagePushesOutLongBacklogsInSteps(t *testing.T) {
	const queues, small, left = 16, 5000, 1 + 1000/4 // the last keys have four bytes
	running := must(broker.Open(broker.Options{Memory: true}))
	defer running.Close()
	r := newRig(t, running)
	r.createFan("q", queues, api.QueueConfig{Order: api.OrderKey, MaxBytes: 1 << 20, Overflow: api.OverflowDropOldest})
	must(r.PublishBatch(r.ctx, distinctMessages(small, nil)))
	running.Shard().ResetHolds()
	must(r.Publish(r.ctx, api.Message{Topic: "orders", Value: make([]byte, 1<<20-1000)}))
	for i := range queues {
		q := must(r.Queue(r.ctx, fmt.Sprint("q", i)))
		for deadline := time.Now().Add(time.Minute); must(q.Info(r.ctx)).Counts.Pending != left; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("queue %d stays past its limit: %+v", i, must(q.Info(r.ctx)).Counts)
			}
		}
	}
	if steps := running.Shard().Holds().Steps; steps > queues*small/2 {
		t.Errorf("%d steps were taken in one hold", steps)
	}
}

// largePublish is a kind of publish that takes long. Its sizes are near the limits.
type largePublish struct {
	name             string
	messages, queues int
	config           api.QueueConfig
	change           func(*api.Message)
}

var largePublishes = []largePublish{
	{"many messages", 1_000_000, 1, api.QueueConfig{}, nil},
	{"many queues", 250_000, 4000, api.QueueConfig{}, nil},
	{"order by key", 250_000, 16, api.QueueConfig{Order: api.OrderKey}, nil},
	{"fairness", 250_000, 16, api.QueueConfig{FairBy: "key"}, nil},
	{"full queues", 250_000, 400, api.QueueConfig{MaxMessages: 10, Overflow: api.OverflowDropOldest}, nil},
	{"selectors", 250_000, 16, api.QueueConfig{Where: "key LIKE '%1%'"}, nil},
	{"dedup ids", 500_000, 1, api.QueueConfig{}, func(m *api.Message) { m.DedupID = string(m.Key) }},
	{"retained", 500_000, 1, api.QueueConfig{}, func(m *api.Message) { m.Retain, m.Value = true, m.Key }},
	{"delays", 250_000, 16, api.QueueConfig{}, func(m *api.Message) { m.DeliverAfter = time.Hour + time.Duration(m.Key[len(m.Key)-1])*time.Second }},
	{"priorities", 500_000, 16, api.QueueConfig{}, func(m *api.Message) { m.Priority = int(m.Key[len(m.Key)-1] - '0') }},
	{"one message", 1, 200_000, api.QueueConfig{}, nil},
}

// prepare returns what makes the publish, with so many times fewer messages, or else queues.
func (c largePublish) prepare(tb testing.TB, options broker.Options, fewer int) (*broker.Broker, func()) {
	running := must(broker.Open(options))
	tb.Cleanup(func() { running.Close() })
	r := &rig{Broker: running.Namespace(""), ctx: tb.Context()}
	must(r.CreateTopic(r.ctx, "orders", api.TopicConfig{Partitions: 3}))
	if c.messages == 1 {
		c.queues /= fewer
	}
	r.createFan("q", c.queues, c.config)
	batch := distinctMessages(max(c.messages/fewer, 1), c.change)
	return running, func() { must(r.PublishBatch(r.ctx, batch)) }
}

func TestNoLargePublishHoldsTheLockForLong(t *testing.T) {
	for _, c := range largePublishes {
		t.Run(c.name, func(t *testing.T) {
			var paused sync.Mutex // checkpoints, whose holds are not the publish's
			paused.Lock()
			defer paused.Unlock()
			running, publish := c.prepare(t, broker.Options{Memory: true, PublishWeight: 10, Pace: func(shard.Job) {
				paused.Lock()
				defer paused.Unlock()
			}}, 20)
			running.Shard().ResetHolds()
			publish()
			if steps := running.Shard().Holds().Steps; steps > 4*machine.StepCost {
				t.Errorf("%d steps were taken in one hold", steps)
			}
		})
	}
}

// BenchmarkLargePublish reports the longest hold of the machine's lock, and the longest publish in another namespace meanwhile.
func BenchmarkLargePublish(b *testing.B) {
	for _, c := range largePublishes {
		b.Run(c.name, func(b *testing.B) {
			running, publish := c.prepare(b, broker.Options{Dir: b.TempDir()}, 1)
			other := running.Namespace("other")
			must(other.CreateQueue(b.Context(), "own", api.QueueConfig{Filters: []string{"#"}}))
			time.Sleep(3 * time.Second) // for a checkpoint of the new queues
			running.Shard().ResetHolds()
			var worst time.Duration
			var ended atomic.Bool
			var bystander sync.WaitGroup
			bystander.Go(func() {
				for ; !ended.Load(); time.Sleep(5 * time.Millisecond) {
					began := time.Now()
					must(other.Publish(b.Context(), api.Message{Topic: "t"}))
					worst = max(worst, time.Since(began))
				}
			})
			for b.Loop() {
				publish()
			}
			ended.Store(true)
			bystander.Wait()
			b.ReportMetric(running.Shard().Holds().Machine.Seconds(), "hold-s")
			b.ReportMetric(worst.Seconds(), "bystander-s")
		})
	}
}
