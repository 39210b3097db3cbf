package server

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
)

func TestTheGoClientPublishesAndConsumesThroughAFailover(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	c.start("a", "b", "c")
	leader := c.settle()
	addresses := c.running[leader].RESPAddr() + "," + c.running[c.follower()].RESPAddr()
	b, err := client.Dial(t.Context(), addresses)
	succeed(t, err)
	defer b.Close()
	fill(t, b)
	jobs, err := b.CreateQueue(t.Context(), "jobs", api.QueueConfig{Filters: []string{"t"}})
	succeed(t, err)

	var heard sync.Map
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		if err := jobs.Consume(ctx, func(_ context.Context, d api.Delivery) error { heard.Store(string(d.Value), true); return nil }); err != nil {
			t.Error(err)
		}
	})
	var want []string
	for i := range 60 {
		if i == 20 {
			leaving := c.running[leader]
			delete(c.running, leader)
			running.Go(func() { leaving.Close() })
		}
		want = append(want, fmt.Sprint(i))
		fill(t, b, want[i])
	}
	c.settle()
	want = append(want, "last")
	fill(t, b, "last")
	expectBacklog(t, b, want...)
	eventually(t, "the consumer goes on", func() bool { _, ok := heard.Load("last"); return ok })
}

func TestEveryNodeTellsPrometheusItsPart(t *testing.T) {
	c := planNodes(t, "a", "b")
	c.start("a", "b")
	follower, leader := c.follower(), c.settle()
	b := c.running[leader].Broker()
	fill(t, b, "1")
	_, err := b.CreateTopic(t.Context(), "log", api.TopicConfig{})
	succeed(t, err)
	_, err = b.Group("g").Join(t.Context(), api.JoinOptions{Topics: []string{"log"}})
	succeed(t, err)
	shows := func(id, series string) {
		t.Helper()
		eventually(t, id+" shows "+series, func() bool {
			status, body := c.get(id, "/metrics")
			return status == http.StatusOK && strings.Contains(body, "\nfanlog_"+series+"\n")
		})
	}
	c.agree()
	shows(leader, "cluster_is_leader 1")
	shows(leader, `queue_messages{ns="default",queue="q",state="pending"} 1`)
	shows(follower, "cluster_is_leader 0")
	for _, id := range []string{leader, follower} {
		eventually(t, id+" times its syncs", func() bool {
			fill(t, b, "more")
			_, body := c.get(id, "/metrics")
			return regexp.MustCompile(`fanlog_fsync_duration_seconds_count [1-9]`).MatchString(body)
		})
	}
	c.stop(follower)
	shows(leader, "cluster_has_leader 0")
}
