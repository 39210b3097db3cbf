package endurance

import (
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
)

var kills = flag.Int("kills", 4, "how often to kill the server")

const publishers, consumers = 4, 2

func TestKillsUnderLoadLoseNothingAndUndoNothing(t *testing.T) {
	p := build(t)
	p.start()
	p.awaitReady()
	l := load{t: t, process: p, ledger: newLedger()}
	worked, kept := l.declare()

	var publishing, consuming sync.WaitGroup
	publish, stopPublishing := context.WithCancel(t.Context())
	consume, stopConsuming := context.WithCancel(t.Context())
	defer func() {
		stopPublishing()
		stopConsuming()
		publishing.Wait()
		consuming.Wait()
	}()
	for n := range uint32(publishers) {
		b := l.connect()
		publishing.Go(func() { l.publish(publish, b, n) })
	}
	for range consumers {
		q, err := l.connect().Queue(t.Context(), worked.Name())
		must(t, err)
		consuming.Go(func() { l.consume(consume, q) })
	}

	checkpointed := 0
	for n := 0; n < *kills && !t.Failed(); n++ {
		if l.killOnce(n) {
			checkpointed++
		}
	}
	p.awaitReady()
	stopPublishing()
	publishing.Wait()
	counts := l.awaitEmpty(worked)
	stopConsuming()
	consuming.Wait()

	l.audit(counts, kept)
	p.kill()
	p.check()
	t.Logf("%d kills, %d of them in or after a checkpoint; %d messages acknowledged, %d deliveries",
		*kills, checkpointed, len(l.acknowledged), len(l.receipts))
}

// load is clients that carry on through every kill.
type load struct {
	t *testing.T
	*process
	*ledger
}

func (l load) connect() api.Broker {
	b, err := client.Dial(l.t.Context(), "127.0.0.1", client.Dialer(l.dial), client.RetryFor(90*time.Second))
	must(l.t, err)
	l.t.Cleanup(func() { b.Close() })
	return b
}

func (l load) declare() (worked, kept api.Queue) {
	b, ctx := l.connect(), l.t.Context()
	_, err := b.CreateTopic(ctx, "orders", api.TopicConfig{RetentionBytes: 1 << 20})
	must(l.t, err)
	worked, err = b.CreateQueue(ctx, "worked", api.QueueConfig{
		Filters: []string{"#"}, Lease: time.Second, Grace: api.None, MaxAttempts: api.None, Backoff: api.Backoff{Initial: api.None},
	})
	must(l.t, err)
	kept, err = b.CreateQueue(ctx, "kept", api.QueueConfig{Filters: []string{"+/rare"}})
	must(l.t, err)
	return worked, kept
}

// killOnce kills the server and starts the next, and reports whether the state
// had been written. One kill in five comes during recovery, and the others early
// if a checkpoint is seen to commit.
func (l load) killOnce(n int) (checkpointed bool) {
	before, life := l.lastCheckpoint(), rand.N(60*time.Millisecond)
	if n%5 != 2 {
		l.awaitReady()
		life = rand.N(800 * time.Millisecond)
	}
	for end := time.Now().Add(life); time.Now().Before(end) && l.lastCheckpoint().Equal(before); {
		time.Sleep(time.Millisecond)
	}
	l.kill()
	checkpointed = !l.lastCheckpoint().Equal(before)
	if n%20 == 1 {
		l.check()
	}
	l.start()
	return checkpointed
}

func (l load) publish(until context.Context, b api.Broker, publisher uint32) {
	for next := uint32(0); until.Err() == nil; time.Sleep(rand.N(20 * time.Millisecond)) {
		var labels []label
		var batch []api.Message
		for range 1 + rand.N(32) {
			labels = append(labels, label{publisher, next})
			batch = append(batch, label{publisher, next}.message())
			next++
		}
		results, err := b.PublishBatch(l.t.Context(), batch)
		if err != nil {
			l.t.Errorf("publisher %d: %v", publisher, err)
			return
		}
		l.acknowledge(labels, results)
	}
}

func (l load) consume(until context.Context, q api.Queue) {
	for until.Err() == nil {
		completions := l.completions()
		deliveries, err := q.Pull(until, api.PullOptions{Limit: 200, Wait: time.Second})
		labels, receipts := make([]label, len(deliveries)), make([]api.Receipt, len(deliveries))
		for i, d := range deliveries {
			var fault error
			labels[i], fault = l.deliver(d, completions)
			if fault != nil {
				l.t.Error(fault)
				return
			}
			receipts[i] = d.Receipt
		}
		if len(receipts) > 0 {
			err = q.Complete(until, receipts...)
			if err == nil {
				l.complete(labels)
			}
		}
		if err != nil && until.Err() == nil && !errors.Is(err, api.ErrOutcomeUnknown) && !errors.Is(err, api.ErrLeaseLost) {
			l.t.Errorf("a consumer: %v", err)
			return
		}
	}
}

func (l load) awaitEmpty(q api.Queue) api.Counts {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		info, err := q.Info(l.t.Context())
		must(l.t, err)
		c := info.Counts
		if c.Scheduled+c.Pending+c.Active+c.Delayed+c.Failed == 0 {
			return c
		}
		if l.t.Failed() || time.Now().After(deadline) {
			l.t.Fatalf("the queue is left with %+v", c)
		}
	}
}

// audit compares what both queues gave with what was acknowledged.
func (l load) audit(worked api.Counts, kept api.Queue) {
	if want := int64(len(l.acknowledged)); want == 0 || worked.TotalReceived != want || worked.TotalCompleted != want {
		l.t.Errorf("%d messages were acknowledged, and the queue counts %+v", want, worked)
	}
	rare := map[label]api.ID{}
	var next [publishers]uint32
	for more := true; more; {
		deliveries, err := kept.Pull(l.t.Context(), api.PullOptions{Limit: api.MaxPull})
		must(l.t, err)
		for _, d := range deliveries {
			of, err := labelOf(d.Record)
			must(l.t, err)
			if of.sequence < next[of.publisher] {
				l.t.Fatalf("%+v is repeated or out of order", of)
			}
			rare[of], next[of.publisher] = d.ID, of.sequence+1
		}
		more = len(deliveries) > 0
	}
	for of, id := range l.acknowledged {
		if l.delivered[of] != id || of.rare() && rare[of] != id {
			l.t.Fatalf("%+v was acknowledged as %v, and came as %q and %q", of, id, l.delivered[of], rare[of])
		}
	}
}
