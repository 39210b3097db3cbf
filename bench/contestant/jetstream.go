package contestant

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
)

// JetStream answers without waiting for the disk, and JetStreamFsync after it.
var (
	JetStream = &Contestant{
		Name:       "jetstream",
		Durability: "no fsync",
		Method: "One file stream, with a durable pull consumer for each queue; persist_mode async, except where it is killed. " +
			"Fast batch publish, batch fetch, and one confirmed ack-all for each batch, which for a queue's only worker does what explicit acks do. " +
			"In mixed rows a topic is a subject, the key goes in front of the value, and only the narrower consumers have a filter.",
		locate: buildNATS,
		driver: jetStreamDriver{},
	}
	JetStreamFsync = &Contestant{
		Name:       "jetstream-fsync",
		Durability: "fsync, then ack",
		Method:     "As jetstream, with sync_interval always, the default persist_mode and atomic batch publish.",
		locate:     buildNATS,
		driver:     jetStreamDriver{fsync: true},
	}
)

type jetStreamDriver struct {
	fsync    bool
	replicas int // 0 outside a cluster
}

func (d jetStreamDriver) arguments(dir, address string) ([]string, error) {
	interval := "2m" // the default
	if d.fsync {
		interval = "always"
	}
	path := filepath.Join(dir, "nats.conf")
	config := fmt.Appendf(nil, "listen: %q\njetstream {store_dir: %q, sync_interval: %q}\n", address, dir, interval)
	return []string{"--config", path}, os.WriteFile(path, config, 0o600)
}

func (d jetStreamDriver) dial(ctx context.Context, address string) (Conn, error) {
	nc, err := connectNATS(address)
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(Patience))
	if err == nil {
		_, err = js.AccountInfo(ctx)
	}
	if err != nil {
		nc.Close()
		return nil, err
	}
	return &jetStreamConn{js: js, jetStreamDriver: d}, nil
}

type jetStreamConn struct {
	js jetstream.JetStream
	jetStreamDriver
	bodies bodyBuffer
}

func (c *jetStreamConn) Close() { c.js.Conn().Close() }

func (c *jetStreamConn) Declare(ctx context.Context, l Layout) error {
	config := jetstream.StreamConfig{
		Name: l.Topic, Subjects: []string{l.Topic}, Storage: jetstream.FileStorage, Replicas: c.replicas,
		AllowAtomicPublish: c.atomic(), AllowBatchPublish: !c.atomic(),
	}
	if !c.fsync && !l.Restarts && c.replicas == 0 {
		config.PersistMode = jetstream.AsyncPersistMode
	}
	if l.Readers == 0 {
		config.Subjects, config.MaxConsumers = []string{l.Topic + ".>"}, math.MaxInt32
	}
	if l.Tree {
		config.Subjects = []string{l.Topic + ".>"}
	}
	_, err := c.js.CreateStream(ctx, config)
	return err
}

// atomic tells the fastest of JetStream's three ways to send many messages. Fast
// batches beat asynchronous publishes, but both sync and replicate each message
// at a cost that an atomic batch shares.
func (d jetStreamDriver) atomic() bool { return d.fsync || d.replicas > 0 }

func (c *jetStreamConn) Publish(ctx context.Context, l Layout, messages []Message) error {
	c.bodies.reset()
	switch {
	case len(messages) == 1:
		_, err := c.js.Publish(ctx, l.subject(messages[0]), c.bodies.pack(l, messages[0]))
		return err
	case c.atomic():
		return c.publishAtomic(ctx, l, messages)
	}
	return c.publishFast(ctx, l, messages)
}

func (c *jetStreamConn) publishAtomic(ctx context.Context, l Layout, messages []Message) error {
	batch, err := jetstreamext.NewBatchPublisher(c.js)
	last := len(messages) - 1
	for i := 0; i < last && err == nil; i++ {
		err = batch.Add(l.subject(messages[i]), c.bodies.pack(l, messages[i]))
	}
	if err == nil {
		_, err = batch.Commit(ctx, l.subject(messages[last]), c.bodies.pack(l, messages[last]))
	}
	return err
}

func (c *jetStreamConn) publishFast(ctx context.Context, l Layout, messages []Message) error {
	batch, err := jetstreamext.NewFastPublisher(c.js, jetstreamext.FastPublishFlowControl{Flow: uint16(len(messages))})
	last := len(messages) - 1
	for i := 0; i < last && err == nil; i++ {
		_, err = batch.Add(l.subject(messages[i]), c.bodies.pack(l, messages[i]))
	}
	if err == nil {
		_, err = batch.Commit(ctx, l.subject(messages[last]), c.bodies.pack(l, messages[last]))
	}
	return err
}

func (c *jetStreamConn) Stored(ctx context.Context, l Layout) (int64, error) {
	stream, err := c.js.Stream(ctx, l.Topic)
	if err != nil {
		return 0, err
	}
	return int64(stream.CachedInfo().State.Msgs), nil
}

// CreateQueue implements [QueueMaker].
func (c *jetStreamConn) CreateQueue(ctx context.Context, l Layout, n int64) error {
	_, err := c.js.CreateConsumer(ctx, l.Topic, jetstream.ConsumerConfig{
		Durable: DeviceQueue(n), FilterSubject: fmt.Sprintf("%s.%d.>", l.Topic, n),
	})
	return err
}

func (c *jetStreamConn) Reader(ctx context.Context, l Layout, n int) (Reader, error) {
	config := jetstream.ConsumerConfig{Durable: l.ReaderName(n), AckPolicy: jetstream.AckAllPolicy, AckWait: 2 * Patience, MaxAckPending: -1}
	if l.IsNarrow(n) {
		config.FilterSubject = l.filter(n, ".", "*", ">")
	}
	consumer, err := c.js.CreateConsumer(ctx, l.Topic, config)
	return func(ctx context.Context, limit int, see func(Received)) (func() error, error) {
		fetching, cancel := context.WithTimeout(ctx, Patience)
		defer cancel()
		batch, err := consumer.Fetch(limit, jetstream.FetchContext(fetching))
		if err != nil {
			return nil, err
		}
		var last jetstream.Msg
		for last = range batch.Messages() {
			see(l.unpack(last.Subject(), last.Data()))
		}
		return func() error { return last.DoubleAck(ctx) }, batch.Error()
	}, err
}
