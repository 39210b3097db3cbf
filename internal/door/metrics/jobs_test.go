package metrics_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/test/pushtest"
)

func TestMetricsTellOfJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		endpoint := pushtest.Start()
		defer endpoint.Close()
		b := must(broker.Open(broker.Options{Memory: true, PushDialer: endpoint.Dialer()}))
		defer b.Close()
		ctx, n := t.Context(), b.Namespace("eu")
		queue := func(name string, config api.QueueConfig, messages int) api.Queue {
			q := must(n.CreateQueue(ctx, name, config))
			for range messages {
				must(n.Publish(ctx, api.Message{Queue: name}))
			}
			synctest.Wait()
			return q
		}
		queue("full", api.QueueConfig{MaxMessages: 1}, 1)
		must(n.Schedules().Set(ctx, "refused", api.ScheduleConfig{Cron: "@every 1s", Message: api.Message{Queue: "full"}}))
		must(n.Schedules().Set(ctx, "daily", api.ScheduleConfig{Cron: "@daily", Message: api.Message{Topic: "t"}}))

		queue("dead", api.QueueConfig{}, 0)
		q := queue("q", api.QueueConfig{Lease: time.Second, DeadLetter: api.DeadLetter{Queue: "dead"}}, 4)
		pulled := must(q.Pull(ctx, api.PullOptions{Limit: 2}))
		if err := errors.Join(q.Fail(ctx, api.Failure{Final: true}, pulled[0].Receipt), q.Extend(ctx, time.Hour, pulled[1].Receipt)); err != nil {
			t.Fatal(err)
		}
		must(q.Move(ctx, api.MoveOptions{To: "dead", State: api.StatePending}))

		queue("hooks", api.QueueConfig{Push: api.Push{URL: pushtest.URL}}, 3)
		time.Sleep(time.Second)
		endpoint.SetAway(true)
		must(n.Publish(ctx, api.Message{Queue: "hooks"}))
		if _, err := n.Request(ctx, api.Message{Queue: "dead"}); !errors.Is(err, api.ErrNoReply) {
			t.Fatal(err)
		}
		time.Sleep(time.Second)

		series := scrape(b)
		for _, want := range []string{
			`requests_total 1`, `unanswered_requests_total 1`,
			`namespace_schedules{ns="eu"} 2`, `namespace_refused_schedules{ns="eu"} 1`,
			`queue_forwarded_messages_total{by="dead_letter",ns="eu",queue="q"} 1`, `namespace_forwarded_messages_total{by="move",ns="eu"} 2`,
			`queue_stuck_messages{ns="eu",queue="q"} 1`,
			`queue_push_down{ns="eu",queue="hooks"} 1`, `queue_push_requests_total{ns="eu",queue="hooks",result="delivered"} 3`,
		} {
			if !strings.Contains(series, "\nfanlog_"+want+"\n") {
				t.Errorf("there is no %s", want)
			}
		}
	})
}
