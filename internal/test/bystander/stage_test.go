package bystander

import (
	"bufio"
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
	"github.com/fanlog/fanlog/fanlogtest"
	"github.com/fanlog/fanlog/internal/test/capped"
	"github.com/fanlog/fanlog/server"
)

var full = flag.Bool("full", false, "run the real program at its default limits, and judge the bystander's wait in real time")

const memoryBytes = 512 << 20

// host is a server, in this process or in one of its own.
type host interface {
	Broker() api.Broker
	HTTPAddr() string
	RESPAddr() string
	MQTTAddr() string
	KafkaAddr() string
	AMQPAddr() string
}

// stage is a server, with what the calls on it have left for later ones.
type stage struct {
	host
	t      *testing.T
	limits api.Limits
	// kept is the last string that an answer has had for each name, such as member_id.
	kept   map[string]string
	leases []api.Delivery
	conns  map[string]*conn // by door
}

func open(t *testing.T, config server.Config) *stage {
	capped.To(t, memoryBytes)
	config.Auth, config.Limits.MemoryBytes = server.AuthOff, memoryBytes
	return onStage(t, fanlogtest.NewServer(t, config), config.Limits)
}

func onStage(t *testing.T, h host, limits api.Limits) *stage {
	return &stage{host: h, t: t, limits: limits, kept: map[string]string{}, conns: map[string]*conn{}}
}

// conn is a client that speaks a protocol by hand.
type conn struct {
	*net.TCPConn
	in *bufio.Reader
}

// dial's connection fails, and does not hang, if the broker never answers.
func (s *stage) dial(address string) *conn { return s.dialBy(new(net.Dialer), address) }

// dialToStall is for a client that will read nothing.
func (s *stage) dialToStall(address string) *conn {
	c := s.dialBy(&net.Dialer{Control: smallSegments}, address)
	s.must(c.SetReadBuffer(4 << 10))
	return c
}

func (s *stage) dialBy(dialer *net.Dialer, address string) *conn {
	socket, err := dialer.Dial("tcp", address)
	s.must(err)
	s.t.Cleanup(func() { socket.Close() })
	s.must(socket.SetDeadline(time.Now().Add(5 * time.Minute)))
	return &conn{socket.(*net.TCPConn), bufio.NewReader(socket)}
}

// conn returns the connection that the calls to a door share.
func (s *stage) conn(address string) *conn {
	if s.conns[address] == nil {
		s.conns[address] = s.dial(address)
	}
	return s.conns[address]
}

func (s *stage) hangUp(address string) {
	s.conn(address).Close()
	delete(s.conns, address)
}

func (s *stage) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *stage) get(path string) []byte {
	response, err := http.Get("http://" + s.HTTPAddr() + path)
	s.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	s.must(err)
	return body
}

// metrics returns the series that have no labels, without "fanlog_".
func (s *stage) metrics() map[string]int64 {
	values := map[string]int64{}
	for line := range bytes.Lines(s.get("/metrics")) {
		name, text, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			values[strings.TrimPrefix(name, "fanlog_")] = int64(value)
		}
	}
	return values
}

// awaitIdleBudget fails unless clients' memory is given back.
func (s *stage) awaitIdleBudget() {
	s.t.Helper()
	if p, isProgram := s.host.(*program); isProgram {
		p.reconnect()
	}
	for deadline := time.Now().Add(time.Minute); s.metrics()["buffered_bytes"] > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("%d bytes are still charged after the clients have left. The broker's goroutines:\n%s",
				s.metrics()["buffered_bytes"], s.get("/debug/pprof/goroutine?debug=1"))
		}
	}
}

// bystander publishes one stored message every 20 ms, in a namespace of its own.
type bystander struct {
	queue api.Queue
	stop  func()

	mu        sync.Mutex
	published int64
	worst     time.Duration
}

func (s *stage) startBystander() *bystander {
	remote, err := client.Dial(s.t.Context(), s.RESPAddr())
	s.must(err)
	own, b := remote.Namespace("bystander"), new(bystander)
	b.queue, err = own.CreateQueue(s.t.Context(), "own", api.QueueConfig{Filters: []string{"#"}})
	s.must(err)
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for ticks := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-ticks {
			start := time.Now()
			if _, err := own.Publish(context.Background(), api.Message{Topic: "t", Value: []byte("x")}); err != nil {
				s.t.Errorf("the bystander was refused: %v", err)
				return
			}
			b.mu.Lock()
			b.published, b.worst = b.published+1, max(b.worst, time.Since(start))
			b.mu.Unlock()
		}
	})
	b.stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		defer remote.Close()
		if info, err := b.queue.Info(context.Background()); err != nil || info.Counts.Pending != b.published {
			s.t.Errorf("the bystander published %d messages, and has %d: %v", b.published, info.Counts.Pending, err)
		}
	})
	s.t.Cleanup(b.stop)
	return b
}

// worstWait returns the longest since it was last asked.
func (b *bystander) worstWait() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	worst := b.worst
	b.worst = 0
	return worst
}

// fill publishes count messages, in batches that any limit here allows.
func (s *stage) fill(count, perBatch int, message func(i int) api.Message) {
	for from := 0; from < count; from += perBatch {
		batch := make([]api.Message, min(perBatch, count-from))
		for i := range batch {
			batch[i] = message(from + i)
		}
		_, err := s.Broker().PublishBatch(s.t.Context(), batch)
		s.must(err)
	}
}

func (s *stage) createTopic(name string, partitions int) {
	_, err := s.Broker().CreateTopic(s.t.Context(), name, api.TopicConfig{Partitions: partitions})
	s.must(err)
}

func (s *stage) createQueue(name string, filters ...string) {
	if _, err := s.Broker().CreateQueue(s.t.Context(), name, api.QueueConfig{Filters: filters, Lease: time.Hour}); err != nil {
		s.t.Error(err)
	}
}

// numbered returns count texts of a format that takes the number.
func numbered(format string, count int) []string {
	texts := make([]string, count)
	for i := range texts {
		texts[i] = fmt.Sprintf(format, i)
	}
	return texts
}
