package contestant

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// NATS is nats-server without JetStream.
var NATS = &Contestant{
	Name:       "nats",
	Durability: "stores nothing",
	Method:     "Core NATS through nats.go: buffered publishes that nothing acknowledges, and subscriptions with a handler.",
	locate:     buildNATS,
	driver:     natsDriver{},
}

// buildNATS builds the version that go.mod names as a tool.
func buildNATS(ctx context.Context, _ string) (p Program, err error) {
	p.Path, err = output(exec.CommandContext(ctx, "go", "tool", "-n", "nats-server"))
	if err != nil {
		return p, fmt.Errorf("nats-server is %w: %w", ErrMissing, err)
	}
	p.Version, err = output(exec.CommandContext(ctx, p.Path, "--version"))
	return p, err
}

type natsDriver struct{}

func (natsDriver) arguments(_, address string) ([]string, error) {
	host, port, err := net.SplitHostPort(address)
	return []string{"--addr", host, "--port", port}, err
}

func (natsDriver) dial(_ context.Context, address string) (Conn, error) {
	nc, err := connectNATS(address)
	return natsConn{nc}, err
}

func connectNATS(address string) (*nats.Conn, error) {
	return nats.Connect("nats://"+address, nats.NoReconnect(), nats.Timeout(Patience))
}

type natsConn struct{ *nats.Conn }

func (natsConn) Declare(context.Context, Layout) error { return nil }

func (natsConn) Stored(context.Context, Layout) (int64, error) { return 0, nil }

func (c natsConn) Publish(_ context.Context, l Layout, messages []Message) error {
	for _, m := range messages {
		if err := c.Conn.Publish(l.Topic, m.Value); err != nil {
			return err
		}
	}
	return nil
}

func (c natsConn) Reader(_ context.Context, l Layout, _ int) (Reader, error) {
	inbox := &inbox{filled: make(chan struct{}, 1)}
	if _, err := c.Subscribe(l.Topic, inbox.put); err != nil {
		return nil, err
	}
	return inbox.read, c.Flush()
}

// An inbox passes messages from a handler to a reader a batch at a time, which
// costs far less than a channel.
type inbox struct {
	filled chan struct{}
	spare  [][]byte // reader only

	mu     sync.Mutex
	values [][]byte
	wanted int // by the reader, while it waits
}

func (in *inbox) put(m *nats.Msg) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.values = append(in.values, m.Data)
	if len(in.values) == in.wanted {
		in.wanted = 0
		in.filled <- struct{}{}
	}
}

func (in *inbox) read(ctx context.Context, limit int, see func(Received)) (func() error, error) {
	if in.want(limit) {
		select {
		case <-in.filled:
		case <-time.After(Patience):
			return nil, nats.ErrTimeout
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	in.mu.Lock()
	in.values, in.spare = in.spare[:0], in.values
	in.mu.Unlock()
	for _, value := range in.spare {
		see(Received{Value: value})
	}
	return nothingToFinish, nil
}

// want reports whether the reader must wait for n messages.
func (in *inbox) want(n int) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.values) >= n {
		return false
	}
	in.wanted = n
	return true
}
