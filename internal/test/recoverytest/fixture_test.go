package recoverytest

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/shard/repair"
)

var ctx = context.Background()

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	ok(err)
	return value
}

// files is a folder's contents, by path.
type files map[string]string

func readFiles(dir string) files {
	all := files{}
	ok(fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			all[name] = string(must(os.ReadFile(filepath.Join(dir, name))))
		}
		return err
	}))
	return all
}

func (f files) write(t *testing.T) (dir string) {
	dir = t.TempDir()
	for name, data := range f {
		ok(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		ok(os.WriteFile(filepath.Join(dir, name), []byte(data), 0o600))
	}
	return dir
}

func open(dir string) *broker.Broker {
	return must(broker.Open(broker.Options{Dir: dir, SegmentBytes: 4 << 10, MinFree: api.None}))
}

// shop is a small folder that a kill has left, with something of every kind in
// it, and all that its clients were told.
type shop struct {
	files    files
	values   map[api.ID]string
	ends     map[int]int64 // of the partitions of orders
	receipts map[api.Receipt]bool
}

func newShop(t *testing.T) *shop {
	s := &shop{values: map[api.ID]string{}, ends: map[int]int64{}, receipts: map[api.Receipt]bool{}}
	// The bubble's clock is far in the past, so delays have run out by now.
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		core := open(dir)
		defer core.Close()
		b := core.Namespace("")
		must(b.CreateTopic(ctx, "orders", api.TopicConfig{Partitions: 2, Retention: api.None}))
		quick := api.Backoff{Initial: api.None}
		all := must(b.CreateQueue(ctx, "all", api.QueueConfig{Filters: []string{"orders/#", "jobs/#"}, Lease: time.Hour, Backoff: quick, KeepCompleted: 2}))
		keyed := must(b.CreateQueue(ctx, "keyed", api.QueueConfig{Filters: []string{"orders/#"}, Order: api.OrderKey, Lease: time.Hour, Backoff: quick}))
		must(b.Namespace("other").CreateQueue(ctx, "all", api.QueueConfig{Filters: []string{"#"}}))
		must(b.Publish(ctx, api.Message{Topic: "status", Value: []byte("open"), Retain: true}))

		// One failed message is all that is left of this segment, so it is rewritten.
		s.publish(b, "jobs/old", 30)
		ok(all.Fail(ctx, api.Failure{Final: true}, s.pull(all, 1)...))
		ok(all.Complete(ctx, s.pull(all, 29)...))
		time.Sleep(10 * time.Second)
		for round := range 4 {
			s.publish(b, "orders/eu", 6)
			s.publish(b, "jobs/new", 2)
			s.publish(b.Namespace("other"), "jobs/new", 1)
			ok(all.Complete(ctx, s.pull(all, 3)...))
			ok(all.Fail(ctx, api.Failure{RetryAfter: time.Hour}, s.pull(all, 1)...))
			ok(keyed.Complete(ctx, s.pull(keyed, 2)[:1]...))
			if round < 2 {
				time.Sleep(10 * time.Second)
			}
		}
		ok(all.Extend(ctx, 0, s.pull(all, 1)...))
		s.pull(all, 1) // The last entry can pass for a torn one, so it promises nothing.
		synctest.Wait()
		s.files = readFiles(dir)
	})
	return s
}

func (s *shop) publish(b api.Broker, topic string, count int) {
	for range count {
		n := len(s.values)
		value := fmt.Sprintf("message %d %s", n, strings.Repeat(".", 100))
		r := must(b.Publish(ctx, api.Message{Topic: topic, Key: []byte{byte(n % 7)}, Value: []byte(value)}))
		s.values[r.ID], s.ends[r.Partition] = value, r.Offset+1
	}
}

func (s *shop) pull(q api.Queue, limit int) (receipts []api.Receipt) {
	for _, d := range must(q.Pull(ctx, api.PullOptions{Limit: limit})) {
		s.receipts[d.Receipt], receipts = true, append(receipts, d.Receipt)
	}
	return receipts
}

// holdings is the values that each queue has yet to finish, and that each topic has.
type holdings map[string]map[string]bool

func (h holdings) anywhere(value string) bool {
	for _, values := range h {
		if values[value] {
			return true
		}
	}
	return false
}

// exhaust starts a broker and takes all that it has. No id, offset or receipt that
// it gives out may be one that the shop's clients know for something else.
func (s *shop) exhaust(t *testing.T, dir string) holdings {
	core := open(dir)
	defer func() { ok(core.Close()) }()
	h := holdings{}
	keep := func(place string, r api.Record) {
		if known, ok := s.values[r.ID]; ok && known != string(r.Value) {
			t.Errorf("%s has %.12q under the id of %.12q", place, r.Value, known)
		}
		if h[place] == nil {
			h[place] = map[string]bool{}
		}
		h[place][string(r.Value)] = true
	}
	for _, namespace := range must(core.Namespace("").Namespaces(ctx)) {
		b := core.Namespace(namespace)
		for _, name := range must(b.Topics(ctx, api.Page{})) {
			topic := must(b.Topic(ctx, name))
			for p := range must(topic.Info(ctx)).Config.Partitions {
				for _, r := range must(topic.Read(ctx, api.ReadOptions{Partition: p, Offset: api.Earliest, Limit: 1000})).Messages {
					keep(fmt.Sprintf("topic %q of namespace %q", name, namespace), r)
				}
			}
		}
		for _, info := range must(b.Queues(ctx, api.Page{})) {
			for _, d := range drain(must(b.Queue(ctx, info.Name))) {
				keep(fmt.Sprintf("queue %q of namespace %q", info.Name, namespace), d.Record)
				if s.receipts[d.Receipt] {
					t.Errorf("receipt %v is used again", d.Receipt)
				}
			}
		}
	}
	s.publishAnew(t, core.Namespace(""))
	return h
}

func drain(q api.Queue) (all []api.Delivery) {
	ok(q.Resume(ctx))
	ok(q.Leave(ctx, "")) // the leases have waited for their consumer
	must(q.Retry(ctx, api.RetryOptions{All: true}))
	for c := must(q.Info(ctx)).Counts; c.Pending+c.Scheduled+c.Active+c.Delayed > 0; c = must(q.Info(ctx)).Counts {
		deliveries := must(q.Pull(ctx, api.PullOptions{Limit: 1000, Wait: 10 * time.Second}))
		if len(deliveries) == 0 {
			panic(fmt.Sprintf("queue %s is stuck with %+v", q.Name(), c))
		}
		var receipts []api.Receipt
		for _, d := range deliveries {
			receipts = append(receipts, d.Receipt)
		}
		ok(q.Complete(ctx, receipts...))
		all = append(all, deliveries...)
	}
	return all
}

func (s *shop) publishAnew(t *testing.T, b api.Broker) {
	must(b.EnsureQueue(ctx, "anew", api.QueueConfig{Filters: []string{"#"}}))
	var batch []api.Message
	for n := range 12 {
		batch = append(batch, api.Message{Topic: []string{"jobs/x", "orders/x"}[n%2], Key: []byte{byte(n / 2)}, Value: []byte("new")})
	}
	for _, r := range must(b.PublishBatch(ctx, batch)) {
		if _, known := s.values[r.ID]; known || r.Partition >= 0 && r.Offset < s.ends[r.Partition] {
			t.Errorf("a new message has got id %v and offset %d, one of which is used again", r.ID, r.Offset)
		}
		if r.Partition < 0 {
			continue
		}
		from := api.ReadOptions{Partition: r.Partition, Offset: s.ends[r.Partition], Limit: 1}
		if page := must(must(b.Topic(ctx, "orders")).Read(ctx, from)); len(page.Messages) != 1 || string(page.Messages[0].Value) != "new" {
			t.Errorf("a reader at the old end of partition %d gets %+v", r.Partition, page)
		}
	}
}

func wantSound(t *testing.T, dir string) {
	t.Helper()
	if report, err := repair.Check(ctx, dir, repair.Options{}); err != nil {
		t.Fatalf("%v\n%s", err, strings.Join(report.Lines(), "\n"))
	}
}
