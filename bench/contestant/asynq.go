package contestant

import (
	"context"
	"errors"
	"os/exec"
	"time"

	"github.com/hibiken/asynq"
	"golang.org/x/sync/errgroup"
)

// Asynq and AsynqServers are the job library on the server of [RedisFsync]. They
// take only jobs.
var (
	Asynq = &Contestant{
		Name:       "asynq",
		Durability: RedisFsync.Durability,
		Method: "Asynq on the server of redis-fsync. Enqueue, and one Server with all of the concurrency, which looks at an empty queue every 10 ms. " +
			"The topic is the task's type, and the key goes in front of the value.",
		locate: findAsynq,
		driver: asynqDriver{redisDriver{appendfsync: "always"}, 1},
	}
	AsynqServers = &Contestant{
		Name:       "asynq-servers",
		Durability: RedisFsync.Durability,
		Method:     "As asynq, with a Server for each handler, since a Server fetches one task at a time and each fetch waits for a sync.",
		locate:     findAsynq,
		driver:     asynqDriver{redisDriver{appendfsync: "always"}, 64},
	}
)

const asynqQueue = "default"

func findAsynq(ctx context.Context, workDir string) (Program, error) {
	p, err := findRedis(ctx, workDir)
	if err != nil {
		return Program{}, err
	}
	version, err := output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Version}}", "github.com/hibiken/asynq"))
	p.Version = version + " on " + p.Version
	return p, err
}

type asynqDriver struct {
	redisDriver
	servers int
}

func (d asynqDriver) dial(ctx context.Context, address string) (Conn, error) {
	// Asynq's own client would log each refused connection, and wait before the next.
	probe, err := d.redisDriver.dial(ctx, address)
	if err != nil {
		return nil, err
	}
	probe.Close()
	options := asynq.RedisClientOpt{Addr: address, ReadTimeout: Patience, WriteTimeout: Patience}
	c := &asynqConn{client: asynq.NewClient(options), options: options, servers: d.servers}
	if err := c.client.Ping(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

type asynqConn struct {
	client  *asynq.Client
	options asynq.RedisClientOpt
	servers int
	bodies  bodyBuffer
}

func (c *asynqConn) Close() { c.client.Close() }

func (*asynqConn) Declare(context.Context, Layout) error { return nil }

func (c *asynqConn) Publish(ctx context.Context, l Layout, messages []Message) error {
	c.bodies.reset()
	for _, m := range messages {
		if _, err := c.client.EnqueueContext(ctx, asynq.NewTask(l.subject(m), c.bodies.pack(l, m))); err != nil {
			return err
		}
	}
	return nil
}

func (c *asynqConn) Stored(context.Context, Layout) (int64, error) {
	inspector := asynq.NewInspector(c.options)
	defer inspector.Close()
	info, err := inspector.GetQueueInfo(asynqQueue)
	if err != nil {
		return 0, err
	}
	return int64(info.Size), nil
}

func (*asynqConn) Reader(context.Context, Layout, int) (Reader, error) {
	return nil, errors.New("asynq gives tasks only to handlers")
}

// Work implements [Worker].
func (c *asynqConn) Work(ctx context.Context, l Layout, concurrency int, handle func(Received)) error {
	handler := asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error {
		handle(l.unpack(task.Type(), task.Payload()))
		return nil
	})
	options := c.options
	options.PoolSize = 2 * concurrency // so that no handler waits for a connection
	config := asynq.Config{Concurrency: concurrency / c.servers, TaskCheckInterval: 10 * time.Millisecond, LogLevel: asynq.FatalLevel}
	servers, ctx := errgroup.WithContext(ctx)
	for range c.servers {
		servers.Go(func() error {
			server := asynq.NewServer(options, config)
			if err := server.Start(handler); err != nil {
				return err
			}
			<-ctx.Done()
			server.Shutdown()
			return nil
		})
	}
	return servers.Wait()
}
