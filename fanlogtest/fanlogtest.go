// Package fanlogtest gives a test a real broker of its own, which is stopped when
// the test ends.
//
//	func TestBilling(t *testing.T) {
//		b := fanlogtest.NewBroker(t)
//		...
//		counts := fanlogtest.WaitUntilSettled(t, q)
//	}
//
// Its functions fail the test instead of returning an error, so call them from
// the test's own goroutine. The broker's warnings go to the test's log.
//
// All but [NewServer] also work in a bubble of package testing/synctest, where
// leases, back-off and schedules take no real time.
package fanlogtest

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/fanlog/fanlog"
	"github.com/fanlog/fanlog/server"
)

// NewBroker starts a broker in memory. It uses no file and no port.
func NewBroker(t testing.TB, options ...fanlog.Option) fanlog.Broker {
	t.Helper()
	b, err := fanlog.OpenMemory(slices.Concat([]fanlog.Option{fanlog.WithLogger(logger(t))}, options)...)
	if err != nil {
		t.Fatalf("cannot start the broker: %v", err)
	}
	closeAtEnd(t, b.Close)
	return b
}

// NewServer starts a broker with its doors, for code that connects as a client.
// Where the config does not say otherwise, it runs in memory, and each door has
// a free port on loopback, which the server's Addr methods tell.
func NewServer(t testing.TB, config server.Config) *server.Server {
	t.Helper()
	config.Memory = config.Memory || config.Data == ""
	for _, address := range []*string{&config.HTTP, &config.RESP, &config.MQTT, &config.Kafka, &config.AMQP} {
		*address = cmp.Or(*address, "0")
	}
	config.Logger = cmp.Or(config.Logger, logger(t))
	// The test's own context ends before its cleanups, which may still need the server.
	s, err := server.Start(context.Background(), config)
	if err != nil {
		t.Fatalf("cannot start the server: %v", err)
	}
	closeAtEnd(t, s.Close)
	return s
}

func logger(t testing.TB) *slog.Logger {
	return slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
}

func closeAtEnd(t testing.TB, stop func() error) {
	t.Cleanup(func() {
		if err := stop(); err != nil {
			t.Errorf("the broker did not stop cleanly: %v", err)
		}
	})
}

// patience outlasts the default back-off of all of a message's attempts.
const patience = 30 * time.Second

// WaitUntilSettled waits until consumers have done all that they can: each of the
// queue's messages is completed, failed, or blocked behind a failed one. It returns
// the counts of that moment, or fails the test after 30 seconds.
func WaitUntilSettled(t testing.TB, q fanlog.Queue) fanlog.Counts {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		info, err := q.Info(t.Context())
		if err != nil {
			t.Fatalf("cannot wait for queue %q: %v", q.Name(), err)
		}
		c := info.Counts
		if c.Unfinished() == c.Failed+c.Blocked {
			return c
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %v, queue %q still has %d pending, %d scheduled and %d leased messages, and %d consumers",
				patience, q.Name(), c.Pending, c.Scheduled, c.Active+c.Delayed, info.Consumers)
		}
	}
}
