package contestant

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
)

// Fanlog is "fanlog serve", built from this checkout.
var Fanlog = &Contestant{
	Name:       "fanlog",
	Durability: "fsync, then ack",
	Method:     "Default settings, except that queues have no max_bytes. Package client: PublishBatch, Pull with a PullBuffer, and Complete; Poll and Commit for a group; Consume for jobs.",
	locate:     buildFanlog,
	driver:     fanlogDriver{},
}

func buildFanlog(ctx context.Context, workDir string) (Program, error) {
	root, version, err := findCheckout(ctx)
	if err != nil {
		return Program{}, err
	}
	p := Program{filepath.Join(workDir, "fanlog.exe"), version}
	_, err = output(exec.CommandContext(ctx, "go", "build", "-C", root, "-o", p.Path, "./cmd/fanlog"))
	return p, err
}

func findCheckout(ctx context.Context) (root, version string, err error) {
	root, err = output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/fanlog/fanlog"))
	if err != nil {
		return "", "", fmt.Errorf("run the benchmark in the folder bench: %w", err)
	}
	git := func(arguments ...string) *exec.Cmd {
		return exec.CommandContext(ctx, "git", append([]string{"-C", root}, arguments...)...)
	}
	version, err = output(git("describe", "--always"))
	if err != nil {
		return root, "this checkout", nil //nolint:nilerr // a copy without history can be measured too
	}
	// Only code counts as a change, since a run itself rewrites a page of the manual.
	if git("diff", "--quiet", "HEAD", "--", "*.go").Run() != nil {
		version += " with changes"
	}
	return root, version, nil
}

type fanlogDriver struct{}

func (fanlogDriver) arguments(dir, address string) ([]string, error) {
	return []string{"serve", "--data", filepath.Join(dir, "data"), "--http", "127.0.0.1:0", "--mqtt", "off", "--kafka", "off", "--amqp", "off", "--resp", address}, nil
}

func (fanlogDriver) dial(ctx context.Context, address string) (Conn, error) {
	b, err := client.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	return &fanlogConn{broker: b}, nil
}

type fanlogConn struct {
	broker api.Broker
	batch  []api.Message
}

// Broker returns the whole client behind a connection to fanlog.
func Broker(c Conn) api.Broker { return c.(*fanlogConn).broker }

func (c *fanlogConn) Close() { c.broker.Close() }

func (c *fanlogConn) Declare(ctx context.Context, l Layout) error {
	if l.Live {
		return nil
	}
	if l.Shards > 0 {
		if err := c.widen(ctx, l.Shards); err != nil {
			return err
		}
	}
	if l.Partitions > 0 {
		_, err := c.broker.CreateTopic(ctx, l.Topic, api.TopicConfig{Partitions: l.Partitions})
		if err != nil || l.Groups {
			return err
		}
	}
	var creating errgroup.Group
	creating.SetLimit(64)
	for n := range l.AllReaders() {
		config := api.QueueConfig{Filters: []string{l.filter(n, "/", "+", "#")}, Where: l.Where, MaxBytes: api.None}
		config.FairBy, config.Push.URL = l.FairBy, l.PushTo
		if l.OrderByKey {
			config.Order = api.OrderKey
		}
		creating.Go(func() error {
			_, err := c.broker.CreateQueue(ctx, l.ReaderName(n), config)
			return err
		})
	}
	return creating.Wait()
}

// CreateQueue implements [QueueMaker].
func (c *fanlogConn) CreateQueue(ctx context.Context, l Layout, n int64) error {
	_, err := c.broker.CreateQueue(ctx, DeviceQueue(n), api.QueueConfig{Filters: []string{fmt.Sprintf("%s/%d/#", l.Topic, n)}})
	return err
}

func (c *fanlogConn) Publish(ctx context.Context, l Layout, messages []Message) error {
	c.batch = slices.Grow(c.batch[:0], len(messages))[:len(messages)]
	for i := range messages {
		from, to := &messages[i], &c.batch[i]
		to.Topic, to.Key, to.Value, to.DeliverAfter = cmp.Or(from.Topic, l.Topic), from.Key, from.Value, from.Delay
	}
	results, err := c.broker.PublishBatch(ctx, c.batch)
	for i := range results {
		if results[i].Stored == l.Live {
			return fmt.Errorf("a message went the wrong way: %+v", results[i])
		}
	}
	return err
}

func (c *fanlogConn) Stored(ctx context.Context, l Layout) (int64, error) {
	if l.Groups {
		return c.logged(ctx, l.Topic)
	}
	q, err := c.broker.Queue(ctx, l.ReaderName(0))
	if err != nil {
		return 0, err
	}
	info, err := q.Info(ctx)
	return info.Counts.Unfinished(), err
}

func (c *fanlogConn) logged(ctx context.Context, name string) (n int64, err error) {
	topic, err := c.broker.Topic(ctx, name)
	if err != nil {
		return 0, err
	}
	info, err := topic.Info(ctx)
	for _, p := range info.Partitions {
		n += p.Latest - p.Earliest
	}
	return n, err
}

func (c *fanlogConn) Reader(ctx context.Context, l Layout, n int) (Reader, error) {
	switch {
	case l.Live:
		return c.subscriber(ctx, l.Topic)
	case l.Groups:
		return c.member(ctx, l.Topic, l.ReaderName(n))
	}
	if l.Readers == 0 {
		return c.consumer(ctx, DeviceQueue(int64(n)))
	}
	return c.consumer(ctx, l.ReaderName(n))
}

func (c *fanlogConn) consumer(ctx context.Context, name string) (Reader, error) {
	q, err := c.broker.Queue(ctx, name)
	var buffer api.PullBuffer
	var spare, finishing []api.Receipt
	return func(ctx context.Context, limit int, see func(Received)) (func() error, error) {
		deliveries, err := q.Pull(ctx, api.PullOptions{Limit: limit, Wait: Patience, Buffer: &buffer})
		receipts := spare[:0]
		for i := range deliveries {
			see(received(&deliveries[i].Record))
			receipts = append(receipts, deliveries[i].Receipt)
		}
		spare, finishing = finishing, receipts
		return func() error { return q.Complete(ctx, receipts...) }, err
	}, err
}

func received(r *api.Record) Received { return Received{r.Topic, r.Key, r.Value} }

// Work implements [Worker].
func (c *fanlogConn) Work(ctx context.Context, l Layout, concurrency int, handle func(Received)) error {
	q, err := c.broker.Queue(ctx, l.ReaderName(0))
	if err != nil {
		return err
	}
	return q.Consume(ctx, func(_ context.Context, d api.Delivery) error {
		handle(received(&d.Record))
		return nil
	}, api.Concurrency(concurrency))
}

func (c *fanlogConn) member(ctx context.Context, topic, name string) (Reader, error) {
	group := c.broker.Group(name)
	member, err := group.Join(ctx, api.JoinOptions{Topics: []string{topic}})
	var position string
	return func(ctx context.Context, limit int, see func(Received)) (func() error, error) {
		polled, err := group.Poll(ctx, member.MemberID, api.PollOptions{Limit: limit, Wait: Patience, Position: position})
		if err == nil {
			position = polled.Position
		}
		for i := range polled.Messages {
			see(received(&polled.Messages[i]))
		}
		return func() error { return group.Commit(ctx, member.MemberID, polled.Generation, polled.Next) }, err
	}, err
}

func (c *fanlogConn) subscriber(ctx context.Context, topic string) (Reader, error) {
	subscription, err := c.broker.Subscribe(ctx, api.SubscribeConfig{Filters: []string{topic}})
	var records []api.Record
	return func(ctx context.Context, limit int, see func(Received)) (func() error, error) {
		if len(records) < limit {
			records = make([]api.Record, limit)
		}
		ctx, cancel := context.WithTimeout(ctx, Patience)
		defer cancel()
		n, err := subscription.Receive(ctx, records[:limit])
		for i := range n {
			see(received(&records[i]))
		}
		if dropped := subscription.Dropped(); dropped > 0 {
			err = fmt.Errorf("the subscription dropped %d messages", dropped)
		}
		return nothingToFinish, err
	}, err
}
