package server

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/state"
)

func TestMain(m *testing.M) {
	// Sarama's meters start a goroutine that cannot be stopped.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/rcrowley/go-metrics.(*meterArbiter).tick"))
}

func start(ctx context.Context, t *testing.T, config Config) *Server {
	t.Helper()
	s, err := Start(ctx, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

// peer is a client's connection to a door.
type peer struct {
	*testing.T
	conn   net.Conn
	reader *bufio.Reader
}

func dial(t *testing.T, address string) peer {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return peer{t, conn, bufio.NewReader(conn)}
}

// exchange sends text, and reads up to a line that starts with want.
func (p peer) exchange(text, want string) {
	p.Helper()
	if _, err := io.WriteString(p.conn, strings.ReplaceAll(text, "\n", "\r\n")); err != nil {
		p.Fatal(err)
	}
	for all := ""; ; {
		line, err := p.reader.ReadString('\n')
		all += line
		if strings.HasPrefix(line, want) {
			return
		}
		if err != nil {
			p.Fatalf("got %q, %v; want %q", all, err, want)
		}
	}
}

func TestBothDoorsServeOnceStarted(t *testing.T) {
	listener := listen(t)
	s := start(t.Context(), t, Config{Memory: true, HTTPListener: listener, RESP: "0", MQTT: Off, Kafka: Off, AMQP: Off})
	if s.HTTPAddr() != listener.Addr().String() || !strings.HasPrefix(s.RESPAddr(), "127.0.0.1:") {
		t.Errorf("the doors are on %s and %s", s.HTTPAddr(), s.RESPAddr())
	}
	dial(t, s.HTTPAddr()).exchange("GET /readyz HTTP/1.0\n\n", "HTTP/1.0 200")
	dial(t, s.RESPAddr()).exchange("*1\n$4\nPING\n", "+PONG")
	if err := errors.Join(s.Close(), s.Close()); err != nil {
		t.Error(err)
	}
}

func TestOffShutsADoor(t *testing.T) {
	s := start(t.Context(), t, Config{Memory: true, HTTP: Off, RESP: Off, MQTT: Off, Kafka: Off, AMQP: Off})
	if _, err := s.Broker().CreateQueue(t.Context(), "q", api.QueueConfig{}); err != nil || s.HTTPAddr()+s.RESPAddr() != "" {
		t.Errorf("got %v, with doors on %q and %q", err, s.HTTPAddr(), s.RESPAddr())
	}
}

func TestBindIsTheHostOfAddressesWithoutOne(t *testing.T) {
	for _, c := range []struct{ address, bind, want string }{
		{"8080", "", "127.0.0.1:8080"},
		{":8080", "", ":8080"},
		{"8080", "0.0.0.0", "0.0.0.0:8080"},
		{":8080", "::1", "[::1]:8080"},
		{"8080", "[::]", "[::]:8080"},
		{"localhost:8080", "0.0.0.0", "localhost:8080"},
	} {
		if got, ok := listenAddress(c.address, c.bind); !ok || got != c.want {
			t.Errorf("%q with bind %q: got %q, %v; want %q", c.address, c.bind, got, ok, c.want)
		}
	}
}

func TestRefusedStartChangesNothing(t *testing.T) {
	for want, change := range map[string]func(*Config){
		"another with --resp":       func(c *Config) { c.RESP = listen(t).Addr().String() },
		`--resp "localhost" is not`: func(c *Config) { c.RESP = "localhost" },
		`--resp "70000" is not`:     func(c *Config) { c.RESP = "70000" },
		"--data and --memory":       func(c *Config) { c.Memory = true },
		"--bind":                    func(c *Config) { c.Bind = "127.0.0.1:80" },
		"--cors-origin":             func(c *Config) { c.CORSOrigins = []string{"app.example"} },
		`topic "a b"`:               func(c *Config) { c.Topics = []Topic{{Name: "fine"}, {Name: "a b"}} },
		`queue "q"`:                 func(c *Config) { c.Queues = []Queue{{Name: "q", Config: api.QueueConfig{Filters: []string{"a/>/b"}}}} },
		"rar":                       func(c *Config) { c.TopicDefaults.Compression = "rar" },
	} {
		config := Config{Data: filepath.Join(t.TempDir(), "data"), HTTPListener: listen(t), RESP: Off, MQTT: Off, Kafka: Off, AMQP: Off}
		change(&config)
		if err := Run(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		if _, err := os.Stat(config.Data); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: the data folder was made", want)
		}
		if err := config.HTTPListener.Close(); !errors.Is(err, net.ErrClosed) {
			t.Errorf("%s: the listener was left open", want)
		}
	}
}

func TestDataFolderServesOneServer(t *testing.T) {
	t.Chdir(t.TempDir())
	config := Config{HTTP: Off, RESP: Off, MQTT: Off, Kafka: Off, AMQP: Off}
	start(t.Context(), t, config)
	if err := Run(t.Context(), config); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(DefaultData); err != nil {
		t.Error(err)
	}
}

func TestDeclarationsAreCreatedAndChanged(t *testing.T) {
	var log bytes.Buffer
	config := Config{
		Data: t.TempDir(), HTTP: Off, RESP: Off, MQTT: Off, Kafka: Off, AMQP: Off, Logger: warningsTo(&log),
		TopicDefaults: api.TopicConfig{Partitions: 5},
		Topics:        []Topic{{Name: "users"}},
		Queues:        []Queue{{Namespace: "eu", Name: "billing", Config: api.QueueConfig{Filters: []string{"a"}}}},
	}
	for range 2 {
		if err := start(t.Context(), t, config).Close(); err != nil || log.Len() > 0 {
			t.Fatalf("got %v, and the log %s", err, &log)
		}
	}

	config.Topics[0].Config.Partitions, config.Queues[0].Config.Filters = 6, []string{"b"}
	s := start(t.Context(), t, config)
	if result, err := s.Broker().Namespace("eu").Publish(t.Context(), api.Message{Topic: "b"}); err != nil || result.Queues != 1 {
		t.Errorf("the new filter got %+v, %v", result, err)
	}
	if _, err := s.Broker().EnsureTopic(t.Context(), "users", api.TopicConfig{Partitions: 6}); err != nil {
		t.Error(err)
	}
	if err := s.Close(); err != nil || log.Len() > 0 {
		t.Errorf("got %v, and the log %s", err, &log)
	}
	config.Topics[0].Config.Partitions = 2
	expectError(t, Run(t.Context(), config), api.ErrInvalid, "cannot shrink")
}

func TestShutdownEndsStreamsAndFinishesRequests(t *testing.T) {
	config := Config{Data: t.TempDir(), HTTP: "0", RESP: "0", MQTT: Off, Kafka: Off, AMQP: Off, Queues: []Queue{{Name: "q", Config: api.QueueConfig{Filters: []string{"t"}}}}}
	ctx, cancel := context.WithCancelCause(t.Context())
	s := start(ctx, t, config)
	subscriber, publisher := dial(t, s.HTTPAddr()), dial(t, s.HTTPAddr())
	subscriber.exchange("GET /subscribe?filter=t HTTP/1.1\nHost: localhost\n\n", ": subscribed")
	publisher.exchange("POST /publish/t HTTP/1.1\nHost: localhost\nContent-Length: 4\nExpect: 100-continue\n\n", "HTTP/1.1 100")

	cancel(errors.New("a signal"))
	subscriber.exchange("", "0\r\n")
	publisher.exchange("late", "HTTP/1.1 200")
	if err := s.Wait(); err != nil {
		t.Fatal(err)
	}
	queues, err := start(t.Context(), t, config).Broker().Queues(t.Context(), api.Page{})
	if err != nil || queues[0].Counts.Pending != 1 {
		t.Errorf("after a restart: %+v, %v", queues, err)
	}
}

func TestFailedDoorStopsTheServer(t *testing.T) {
	listener := listen(t)
	s := start(t.Context(), t, Config{Memory: true, HTTPListener: listener, RESP: "0", MQTT: Off, Kafka: Off, AMQP: Off})
	listener.Close()
	if err := s.Wait(); !errors.Is(err, net.ErrClosed) || !strings.Contains(err.Error(), "http listener") {
		t.Errorf("got %v", err)
	}
}

func TestFailedSyncStopsTheServerWithItsError(t *testing.T) {
	sim := disk.NewSim(1)
	s := start(t.Context(), t, Config{HTTP: "0", RESP: Off, MQTT: Off, Kafka: Off, AMQP: Off, adjust: func(o *broker.Options) { o.Disk, o.State = sim, state.NewMemory(nil) }})
	sim.FailNextSync()
	dial(t, s.HTTPAddr()).exchange("PUT /queues/q HTTP/1.0\n\n", "HTTP/1.0 5")
	if err := s.Wait(); !errors.Is(err, disk.ErrSyncFailed) {
		t.Errorf("got %v", err)
	}
}

func TestSilentConnectionDoesNotHoldUpAShutdown(t *testing.T) {
	var log bytes.Buffer
	s := start(t.Context(), t, Config{Memory: true, HTTP: "0", RESP: Off, MQTT: Off, Kafka: Off, AMQP: Off, Logger: warningsTo(&log)})
	dial(t, s.HTTPAddr())
	dial(t, s.HTTPAddr()).exchange("GET /healthz HTTP/1.0\n\n", "HTTP/1.0 200")
	if err := s.Close(); err != nil || log.Len() > 0 {
		t.Errorf("got %v, and the log %s", err, &log)
	}
}

func warningsTo(log io.Writer) *slog.Logger {
	return slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn}))
}
