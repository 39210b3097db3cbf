package broker_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

func (r *rig) fillQueue(name string, messages int, config api.QueueConfig) api.Queue {
	q := must(r.CreateQueue(r.ctx, name, config))
	must(r.PublishBatch(r.ctx, slices.Repeat([]api.Message{{Queue: name, Value: []byte("0123456789")}}, messages)))
	return q
}

func TestStatusListsConcernsByUrgency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, must(broker.Open(broker.Options{Memory: true})))
		pull := func(q api.Queue) api.Receipt { return must(q.Pull(r.ctx, api.PullOptions{}))[0].Receipt }
		patient := api.QueueConfig{Lease: time.Hour}
		pull(r.fillQueue("behind", 3, patient))
		r.fillQueue("unconsumed", 4, patient)
		ok(r.fillQueue("paused", 5, patient).Pause(r.ctx))
		pull(r.fillQueue("overdue", 1, api.QueueConfig{Grace: time.Hour}))
		failed := r.fillQueue("failed", 1, patient)
		ok(failed.Fail(r.ctx, api.Failure{Final: true}, pull(failed)))
		must(r.fillQueue("full", 9, api.QueueConfig{Lease: time.Hour, MaxMessages: 10}).Pull(r.ctx, api.PullOptions{Limit: 9}))
		pull(r.fillQueue("ring", 1, api.QueueConfig{Lease: time.Hour, MaxMessages: 1, Overflow: api.OverflowDropOldest}))
		time.Sleep(5*time.Minute + time.Second)
		pull(r.fillQueue("busy", 2, patient))

		s := must(r.Status(r.ctx))
		var got []string
		for _, c := range s.Attention {
			got = append(got, fmt.Sprint(c.Kind, " ", c.Queue, " ", c.Messages))
		}
		want := []string{"full full 9", "failed failed 1", "overdue overdue 1", "paused paused 5", "unconsumed unconsumed 4", "behind behind 2"}
		if !slices.Equal(got, want) || s.Concerns != len(want) {
			t.Errorf("%d concerns: %q", s.Concerns, got)
		}
		if s.Queues != 8 || s.PinnedBytes != 260 || s.Server.Published != 26 || s.LargestQueues[0] != (api.Usage{Name: "full", Messages: 9, Bytes: 90}) {
			t.Errorf("the status is %+v, with %+v", s, s.Server)
		}
	})
}

func TestStatusWarnsOfTheDiskFirst(t *testing.T) {
	r := newRig(t, must(broker.Open(broker.Options{Dir: t.TempDir(), MinFree: 1 << 60})))
	if s := must(r.Status(r.ctx)); s.Concerns != 1 || s.Attention[0].Kind != api.ConcernDisk || s.Server.FreeBytes == 0 || s.Server.StateBytes == 0 {
		t.Errorf("the status is %+v", s)
	}
}

// crowd gives a broker so many queues, each with one message.
func crowd(tb testing.TB, queues int) *broker.Broker {
	b := must(broker.Open(broker.Options{Memory: true}))
	tb.Cleanup(func() { b.Close() })
	var creators sync.WaitGroup
	for first := range 100 {
		creators.Go(func() {
			for i := first; i < queues; i += 100 {
				must(b.Namespace("").CreateQueue(tb.Context(), fmt.Sprintf("q%06d", i), api.QueueConfig{Filters: []string{"all"}}))
			}
		})
	}
	creators.Wait()
	must(b.Namespace("").Publish(tb.Context(), api.Message{Topic: "all", Value: []byte("v")}))
	return b
}

func TestStatusAndMetricsCountEveryQueueButListFew(t *testing.T) {
	const queues = 512 // a whole number of batches
	r := newRig(t, crowd(t, queues))
	must(r.Publish(r.ctx, api.Message{Queue: "q000400", Value: []byte("v")}))

	s := must(r.Status(r.ctx))
	if s.Queues != queues || s.Counts.Pending != queues+1 || s.Concerns != queues || len(s.Attention) != 20 || len(s.LargestQueues) != 10 {
		t.Errorf("the status is %+v", s)
	}
	if s.Attention[0].Queue != "q000400" || s.LargestQueues[0].Name != "q000400" || s.LargestQueues[1].Name != "q000000" {
		t.Errorf("first come %+v and %+v", s.Attention[0], s.LargestQueues[:2])
	}
	m := must(r.broker.Metrics(r.ctx, 5))
	if len(m.Queues) != 5 || m.Queues[0].Name != "q000400" || m.Omitted.Queues != queues-5 || m.Namespaces[0].Counts != s.Counts {
		t.Errorf("the metrics are %+v", m)
	}
	if m := must(r.broker.Metrics(r.ctx, 0)); len(m.Queues) != 0 || m.Omitted.Queues != queues || m.Namespaces[0].Counts != s.Counts {
		t.Errorf("the metrics without lists are %+v", m)
	}
}

func BenchmarkSurveyOf100000Queues(b *testing.B) {
	crowded := crowd(b, 100_000)
	b.Run("status", func(b *testing.B) {
		for b.Loop() {
			must(crowded.Namespace("").Status(b.Context()))
		}
	})
	b.Run("metrics", func(b *testing.B) {
		for b.Loop() {
			must(crowded.Metrics(b.Context(), 500))
		}
	})
}
