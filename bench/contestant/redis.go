package contestant

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"strings"

	"github.com/redis/rueidis"
)

// Redis and RedisFsync are the streams of valkey-server, or else of redis-server.
var (
	Redis = &Contestant{
		Name:       "redis",
		Durability: "no fsync",
		Method: "One stream, never trimmed, with a group for each queue. Through rueidis: pipelined XADD, XREADGROUP, and one XACK for each batch. " +
			"An append-only file with appendfsync no; no snapshots, and no rewrites except where it is killed. " +
			"In mixed rows the topic is a field, and the key goes in front of the value. A group has no filter, so each narrower queue is a stream that the publisher adds to.",
		locate: findRedis,
		driver: redisDriver{appendfsync: "no"},
	}
	RedisFsync = &Contestant{
		Name:       "redis-fsync",
		Durability: "fsync, then ack",
		Method:     "As redis, with appendfsync always.",
		locate:     findRedis,
		driver:     redisDriver{appendfsync: "always"},
	}
)

// The fields of a stream's entries. Only those of a tree have a topic.
const (
	RedisField      = "v"
	redisTopicField = "t"
)

func findRedis(ctx context.Context, _ string) (Program, error) {
	path, err := LookPath("valkey-server", "redis-server")
	if err != nil {
		return Program{}, err
	}
	version, err := output(exec.CommandContext(ctx, path, "--version"))
	version, _, _ = strings.Cut(version, " sha=")
	return Program{path, version}, err
}

// LookPath returns the first of the programs that is on PATH, or [ErrMissing].
func LookPath(names ...string) (string, error) {
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%w: put %s on PATH", ErrMissing, strings.Join(names, " or "))
}

type redisDriver struct{ appendfsync string }

func (d redisDriver) arguments(dir, address string) ([]string, error) {
	host, port, err := net.SplitHostPort(address)
	return []string{
		"--bind", host, "--port", port, "--dir", dir, "--maxmemory", strconv.FormatInt(peerMemory, 10),
		"--save", "", "--appendonly", "yes", "--appendfsync", d.appendfsync, "--auto-aof-rewrite-percentage", "0",
	}, err
}

func (redisDriver) dial(ctx context.Context, address string) (Conn, error) {
	client, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: []string{address}, ForceSingleClient: true, PipelineMultiplex: -1,
		DisableCache: true, DisableRetry: true, ConnWriteTimeout: Patience,
	})
	if err != nil {
		if client != nil {
			client.Close()
		}
		return nil, err
	}
	c := &redisConn{Client: client}
	// A server that is still loading refuses this.
	if err := c.do(ctx, c.B().Dbsize().Build()).Error(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

type redisConn struct {
	rueidis.Client
	batch  []rueidis.Completed
	bodies bodyBuffer
}

// do hides the end of the context, for which rueidis leaves its fastest path.
func (c *redisConn) do(ctx context.Context, command rueidis.Completed) rueidis.RedisResult {
	return c.Do(context.WithoutCancel(ctx), command)
}

// redisStream names the stream of the nth reader.
func redisStream(l Layout, n int) string {
	if l.IsNarrow(n) {
		return narrowFilters[n-l.Readers].name
	}
	return l.Topic
}

func (c *redisConn) Declare(ctx context.Context, l Layout) error {
	for n := range l.AllReaders() {
		if err := c.do(ctx, c.B().XgroupCreate().Key(redisStream(l, n)).Group(l.ReaderName(n)).Id("0").Mkstream().Build()).Error(); err != nil {
			return err
		}
	}
	if !l.Restarts {
		return nil
	}
	return c.do(ctx, c.B().ConfigSet().ParameterValue().ParameterValue("auto-aof-rewrite-percentage", "100").Build()).Error()
}

func (c *redisConn) Publish(ctx context.Context, l Layout, messages []Message) error {
	c.batch = c.batch[:0]
	c.bodies.reset()
	for _, m := range messages {
		body := c.bodies.pack(l, m)
		c.add(l.Topic, m.Leaf, body)
		for n := l.Readers; n < l.AllReaders(); n++ {
			if l.Wants(n, m.Leaf) {
				c.add(redisStream(l, n), m.Leaf, body)
			}
		}
	}
	for _, reply := range c.DoMulti(context.WithoutCancel(ctx), c.batch...) {
		if err := reply.Error(); err != nil {
			return err
		}
	}
	return nil
}

func (c *redisConn) add(stream string, leaf *Leaf, body []byte) {
	fields := c.B().Xadd().Key(stream).Id("*").FieldValue()
	if leaf != nil {
		fields = fields.FieldValue(redisTopicField, leaf.Topic)
	}
	c.batch = append(c.batch, fields.FieldValue(RedisField, rueidis.BinaryString(body)).Build())
}

func (c *redisConn) Stored(ctx context.Context, l Layout) (int64, error) {
	return c.do(ctx, c.B().Xlen().Key(l.Topic).Build()).AsInt64()
}

func (c *redisConn) Reader(_ context.Context, l Layout, n int) (Reader, error) {
	stream, group := redisStream(l, n), l.ReaderName(n)
	var body []byte
	return func(ctx context.Context, limit int, see func(Received)) (func() error, error) {
		read := c.B().Xreadgroup().Group(group, "worker").Count(int64(limit)).Block(Patience.Milliseconds()).Streams().Key(stream).Id(">")
		streams, err := c.Do(ctx, read.Build()).AsXReadSlices()
		ids := make([]string, 0, limit)
		for _, entry := range streams[stream] {
			ids = append(ids, entry.ID)
			var topic string
			for _, field := range entry.FieldValues {
				if field.Field == redisTopicField {
					topic = field.Value
					continue
				}
				body = append(body[:0], field.Value...)
				see(l.unpack(topic, body))
			}
		}
		return func() error {
			acked, err := c.do(ctx, c.B().Xack().Key(stream).Group(group).Id(ids...).Build()).AsInt64()
			if err == nil && acked != int64(len(ids)) {
				err = fmt.Errorf("XACK took %d of %d ids", acked, len(ids))
			}
			return err
		}, err
	}, nil
}
