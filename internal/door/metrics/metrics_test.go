package metrics_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/metrics"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func scrape(b *broker.Broker, doors ...*metrics.Door) string {
	answer := httptest.NewRecorder()
	metrics.Handler(b, slog.New(slog.DiscardHandler), doors...).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return answer.Body.String()
}

// seenFrom is a cluster that a leads, and in which b is behind and c is down.
type seenFrom struct {
	api.Cluster
	node string
}

func (c seenFrom) Status(context.Context) (api.ClusterStatus, error) {
	return api.ClusterStatus{Node: c.node, Leader: "a", Members: []api.ClusterMember{
		{ID: "a", Applied: 9}, {ID: "b", Applied: 7, Lag: 2}, {ID: "c", Problem: "down"},
	}, Shards: []api.ShardStatus{
		{Leader: "a", Replicas: []string{"a", "b", "c"}, Bytes: 5}, {ID: 1, Namespace: "x", Replicas: []string{"c"}, Moves: []api.ShardMove{{To: "b"}}},
	}}, nil
}

func TestAFollowerShowsItselfAndLeavesTheQueuesToTheLeader(t *testing.T) {
	b := must(broker.Open(broker.Options{Memory: true, Cluster: seenFrom{node: "b"}}))
	defer b.Close()
	must(b.Namespace("").CreateQueue(t.Context(), "q", api.QueueConfig{}))
	series := scrape(b)
	for _, want := range []string{"is_leader 0", "has_leader 1", "applied_index 7", "lag_changes 2", `members{state="unreachable"} 1`} {
		if !strings.Contains(series, "\nfanlog_cluster_"+want+"\n") {
			t.Errorf("there is no %s", want)
		}
	}
	expectSeries(t, series, `fanlog_shard_is_leader{ns="",shard="0"} 0`, `fanlog_shard_stored_bytes{ns="",shard="0"} 5`, "fanlog_shards_without_leader 1", "fanlog_shard_moves 1")
	if strings.Contains(series, "fanlog_queue_") || strings.Contains(series, `shard="1"`) {
		t.Error("it has series of queues, or of another node's shard")
	}
}

// used returns the metrics and the log of a broker that has seen a bit of everything.
func used(t *testing.T) (series, log string) {
	var logged bytes.Buffer
	b := must(broker.Open(broker.Options{Dir: t.TempDir(), Cluster: seenFrom{node: "a"}, Logger: slog.New(slog.NewJSONHandler(&logged, nil))}))
	ctx, n := t.Context(), b.Namespace("eu")
	must(n.CreateTopic(ctx, "orders", api.TopicConfig{Partitions: 1}))
	q := must(n.CreateQueue(ctx, `a "b\`, api.QueueConfig{Filters: []string{"orders"}, MaxMessages: 4}))
	must(n.Group("reports").Join(ctx, api.JoinOptions{Topics: []string{"orders"}}))
	must(n.Subscribe(ctx, api.SubscribeConfig{Filters: []string{"#"}, BufferBytes: 1}))
	order := api.Message{Topic: "orders", Value: []byte("12345")}
	must(n.PublishBatch(ctx, []api.Message{order, order, order}))
	must(n.Publish(ctx, api.Message{Topic: "unstored"}))
	if _, err := n.PublishBatch(ctx, []api.Message{order, order}); !errors.Is(err, api.ErrQueueFull) {
		t.Fatal(err)
	}
	pulled := must(q.Pull(ctx, api.PullOptions{Limit: 2}))
	if err := errors.Join(q.Complete(ctx, pulled[0].Receipt), q.Fail(ctx, api.Failure{Final: true}, pulled[1].Receipt)); err != nil {
		t.Fatal(err)
	}
	must(n.CreateQueue(ctx, "hooks", api.QueueConfig{Push: api.Push{URL: "http://127.0.0.1:1/"}})) // it is sent nothing
	if err := n.SetQuotas(ctx, api.Quotas{Queues: 10}); err != nil {
		t.Fatal(err)
	}
	must(b.Guard(b.Auth().Owner(), "").Through("http").Publish(ctx, api.Message{Topic: "unstored"}))
	series = scrape(b, &metrics.Door{Name: "http"})
	if err := b.Close(); err != nil {
		t.Fatal(err)
	}
	return series, logged.String()
}

func TestMetricsCountWhatAGroupHasMissed(t *testing.T) {
	b := must(broker.Open(broker.Options{Memory: true}))
	defer b.Close()
	ctx, n := t.Context(), b.NewSession(b.Auth().Owner()).Namespace("eu")
	must(n.CreateTopic(ctx, "orders", api.TopicConfig{Partitions: 1}))
	must(n.Group("reports").Join(ctx, api.JoinOptions{Topics: []string{"orders"}}))
	must(n.PublishBatch(ctx, []api.Message{{Topic: "orders"}, {Topic: "orders"}, {Topic: "orders"}}))
	must(n.Expire(ctx, "orders", 0, 2))
	if want := `fanlog_group_missed_messages_total{group="reports",ns="eu"} 2`; !strings.Contains(scrape(b), "\n"+want+"\n") {
		t.Errorf("there is no %s", want)
	}
}

func TestMetricsTellWhatHappened(t *testing.T) {
	series, log := used(t)
	const queue = `ns="eu",queue="a \"b\\"`
	for _, want := range []string{
		"fanlog_published_messages_total 5",
		"fanlog_refused_messages_total 2",
		"fanlog_subscriber_dropped_messages_total 3",
		"fanlog_publish_duration_seconds_count 1",
		`fanlog_namespace_messages{ns="eu",state="failed"} 1`,
		`fanlog_queue_messages{` + queue + `,state="pending"} 1`,
		`fanlog_queue_received_messages_total{` + queue + `} 3`,
		`fanlog_queue_completed_messages_total{` + queue + `} 1`,
		`fanlog_queue_pinned_bytes{` + queue + `} 10`,
		`fanlog_queue_fill_ratio{` + queue + `} 0.5`,
		`fanlog_topic_appended_messages_total{ns="eu",topic="orders"} 3`,
		`fanlog_group_lag_messages{group="reports",ns="eu"} 3`,
	} {
		if !strings.Contains(series, "\n"+want+"\n") {
			t.Errorf("there is no %s", want)
		}
	}
	if !regexp.MustCompile(`fanlog_fsync_duration_seconds_count [1-9]`).MatchString(series) {
		t.Error("no sync was timed")
	}
	if !strings.Contains(log, `"level":"WARN","msg":"publishes are being refused","namespace":"eu"`) {
		t.Errorf("the log is %s", log)
	}
}

func TestLabelsAreBounded(t *testing.T) {
	b := must(broker.Open(broker.Options{Memory: true}))
	defer b.Close()
	for i := range metrics.MaxLabelled + 7 {
		n, name := b.Namespace(fmt.Sprint("n", i%2)), fmt.Sprint("x", i)
		must(n.CreateQueue(t.Context(), name, api.QueueConfig{}))
		must(n.CreateTopic(t.Context(), name, api.TopicConfig{Partitions: 1}))
		must(n.Group(name).Join(t.Context(), api.JoinOptions{Topics: []string{name}}))
	}
	series := scrape(b)
	for kind, name := range map[string]string{"queue": "fanlog_queue_paused{", "topic": "fanlog_topic_messages{", "group": "fanlog_group_members{"} {
		if n := strings.Count(series, name); n != metrics.MaxLabelled || !strings.Contains(series, `fanlog_omitted_objects{kind="`+kind+`"} 7`) {
			t.Errorf("there are %d series of %s", n, name)
		}
	}
}

func TestTheAlertsTheDashboardAndTheDocsNameMetricsThatExist(t *testing.T) {
	series, _ := used(t)
	for _, file := range []string{"../../../deploy/alerts.yml", dashboardFile, "../../../docs/operations.md"} {
		for _, name := range regexp.MustCompile(`fanlog_\w+`).FindAllString(string(must(os.ReadFile(file))), -1) {
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).MatchString(series) {
				t.Errorf("%s names %s", file, name)
			}
		}
	}
}

func needPromtool(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("promtool is not installed")
	}
}

func TestPromtoolAcceptsTheMetricsAndTheAlerts(t *testing.T) {
	needPromtool(t)
	series, _ := used(t)
	for _, line := range []string{"check metrics", "check config prometheus.yml", "test rules alerts_test.yml"} {
		cmd := exec.Command("promtool", strings.Fields(line)...)
		cmd.Dir, cmd.Stdin = "../../../deploy", strings.NewReader(series)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", line, err, out)
		}
	}
}
