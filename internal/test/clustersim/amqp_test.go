package clustersim

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

func TestAMQPTransactionsHappenOnceWhenTheLeaderDiesAtEachStep(t *testing.T) {
	for steps := 1; steps <= 8; steps++ {
		t.Run(fmt.Sprint(steps), func(t *testing.T) {
			playScript(t, 64<<20, func(w *world, a, _, _ *host) { w.transactThroughCrash(a, steps) })
		})
	}
}

// transactThroughCrash makes the calls of the AMQP door for a worker that takes a job, and commits its ack with a result.
// It never gives a delivery back, so only a new leader's start can.
func (w *world) transactThroughCrash(leader *host, steps int) {
	const jobs = 4
	c := w.newClient("script")
	err := c.call("fill the queue", func(ctx context.Context, b api.Broker) (err error) {
		for _, name := range []string{"work", "results"} {
			if _, err := b.CreateQueue(ctx, name, api.QueueConfig{Kind: api.KindClassic}); err != nil {
				return err
			}
		}
		for i := 0; i < jobs && err == nil; i++ {
			_, err = b.Publish(ctx, api.Message{Queue: "work"})
		}
		if err != nil {
			return err
		}
		return b.Exchanges().Bind(ctx, "amq.fanout", api.Binding{Queue: "results"})
	})
	if err != nil {
		w.failf("the queue cannot be filled: %v", err)
	}
	w.crashAtStep(leader, steps, untilTheEnd)
	w.await(30*time.Second, "the end of the work", func() error {
		for _, l := range w.leaders() {
			ctx, cancel := context.WithTimeout(l.alive, callTime)
			_ = transactOne(ctx, l.broker) // the counts tell
			cancel()
		}
		queues, err := ask(c, "count", func(ctx context.Context, b api.Broker) ([]api.QueueInfo, error) {
			return b.Queues(ctx, api.Page{After: "r"})
		})
		counts := map[string]api.Counts{}
		for _, q := range queues {
			counts[q.Name] = q.Counts
		}
		if done, results := counts["work"].TotalCompleted, counts["results"].Pending; err == nil && (done != jobs || results != jobs) {
			err = fmt.Errorf("%d jobs are done, with %d results", done, results)
		}
		return err
	})
}

func transactOne(ctx context.Context, b *broker.Broker) error {
	session := b.NewSession(b.Auth().Owner())
	defer session.Close(false)
	guard := session.Namespace("")
	q, err := guard.FindQueue(ctx, "work")
	if err != nil {
		return err
	}
	var acks broker.Settlements
	if err := q.Hold(ctx, "worker", func(p *broker.DeliveryBatch) { acks.Add(q.HeldOf(p, 0), broker.Acked) }); err != nil || acks.IsEmpty() {
		return err
	}
	_, err = session.Transact(ctx, guard, []api.Message{{Topic: "$exchange/amq.fanout"}}, &acks).Wait(ctx)
	return err
}
