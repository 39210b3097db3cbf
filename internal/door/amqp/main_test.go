package amqp

import (
	"context"
	"net"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience bounds the wait for what should come at once.
const patience = 10 * time.Second

// door is a broker with its AMQP door.
type door struct {
	testing.TB
	api.Broker
	broker  *broker.Broker
	server  *Server
	address string
	// crashed excuses the broker from closing cleanly.
	crashed bool
}

func startDoor(t testing.TB, options broker.Options) *door {
	t.Helper()
	options.Memory = options.Dir == "" && options.Disk == nil
	b, err := broker.Open(options)
	succeed(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	succeed(t, err)
	d := &door{t, b.Namespace(""), b, New(b, Options{}), listener.Addr().String(), false}
	served := make(chan error, 1)
	go func() { served <- d.server.Serve(listener) }()
	t.Cleanup(func() {
		d.stop()
		succeed(t, <-served)
		if used := b.Buffers().Used(); used != 0 {
			t.Errorf("%d bytes are still charged to the budget", used)
		}
	})
	return d
}

func (d *door) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	succeed(d, d.server.Shutdown(ctx))
	if err := d.broker.Close(); !d.crashed {
		succeed(d, err)
	}
}

func dial(t testing.TB, url string) *amqp091.Connection {
	t.Helper()
	conn, err := amqp091.Dial(url)
	succeed(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func openChannel(t testing.TB, conn *amqp091.Connection) *amqp091.Channel {
	t.Helper()
	ch, err := conn.Channel()
	succeed(t, err)
	return ch
}

// channel opens one on a connection of its own.
func (d *door) channel() *amqp091.Channel { return openChannel(d, dial(d, "amqp://"+d.address)) }

func succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatalf("no %T has come", value)
	}
	return value
}
