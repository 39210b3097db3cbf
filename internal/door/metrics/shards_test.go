package metrics_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/metrics"
)

func withShards(t *testing.T, namespaces ...string) *broker.Broker {
	b := must(broker.Open(broker.Options{Memory: true, Audit: &api.AuditConfig{}}))
	t.Cleanup(func() { b.Close() })
	for _, name := range namespaces {
		if err := b.Namespace("").CreateNamespace(t.Context(), name, api.Placement{Shards: 1}); err != nil {
			t.Fatal(err)
		}
	}
	return b
}

func expectSeries(t *testing.T, series string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(series, "\n"+want+"\n") {
			t.Errorf("there is no %s in %.300s", want, series)
		}
	}
}

func TestEachShardsDoorCoversTheProcess(t *testing.T) {
	b, ctx := withShards(t, "red", "blue", "idle"), t.Context()
	for _, name := range []string{"default", "red", "blue"} {
		must(b.Namespace(name).CreateQueue(ctx, "q", api.QueueConfig{Filters: []string{"t"}}))
		must(b.Namespace(name).Publish(ctx, api.Message{Topic: "t"}))
	}
	if err := b.Namespace("red").SetQuotas(ctx, api.Quotas{Queues: 7}); err != nil {
		t.Fatal(err)
	}
	defer b.Auth().Anonymous().Join(api.Connection{}, func(error) {})()
	for _, one := range b.Brokers() {
		expectSeries(t, scrape(one), "fanlog_published_messages_total 3", "fanlog_publish_duration_seconds_count 3", "fanlog_connections 1",
			`fanlog_namespace_queues{ns="default"} 1`, `fanlog_namespace_queues{ns="idle"} 0`, `fanlog_queue_received_messages_total{ns="blue",queue="q"} 1`,
			`fanlog_namespace_quota_limit{ns="red",quota="queues"} 7`, `fanlog_shard_is_leader{ns="red",shard="1"} 1`, "fanlog_shards_without_leader 0")
	}
	if s := must(b.Namespace("red").Status(ctx)).Server; s.Published != 3 || s.Connections != 1 || s.BufferedLimitBytes != b.Limits().BufferedBytes {
		t.Errorf("the status has %+v", s)
	}

	if err := b.Namespace("").DeleteNamespace(ctx, "red"); err != nil {
		t.Fatal(err)
	}
	series := scrape(b)
	expectSeries(t, series, "fanlog_published_messages_total 3", "fanlog_publish_duration_seconds_count 3")
	if strings.Contains(series, `ns="red"`) {
		t.Error("a deleted namespace has series")
	}
}

func TestLabelsAreBoundedOverAllShards(t *testing.T) {
	b := withShards(t, "n0", "n1")
	for i := range metrics.MaxLabelled + 7 {
		must(b.Namespace(fmt.Sprint("n", i%3)).CreateQueue(t.Context(), fmt.Sprint("x", i), api.QueueConfig{}))
	}
	must(b.Namespace("n1").CreateQueue(t.Context(), "z", api.QueueConfig{Filters: []string{"t"}}))
	must(b.Namespace("n1").Publish(t.Context(), api.Message{Topic: "t"}))
	expectSeries(t, scrape(b), `fanlog_omitted_objects{kind="queue"} 8`, `fanlog_queue_paused{ns="n1",queue="z"} 0`)
}
