package bystander

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
	"github.com/fanlog/fanlog/internal/door/mqtt/packet"
	"github.com/fanlog/fanlog/internal/protocol/wire"
	"github.com/fanlog/fanlog/internal/test/capped"
	"github.com/fanlog/fanlog/server"
)

const (
	floodValue = 1 << 20
	// maxLiveBytes bounds what the heap may grow by: the budget of a broker with 512 MiB, its caches, and the test's clients.
	maxLiveBytes = 256 << 20
)

func httpRequest(line, body string) []byte {
	return fmt.Appendf(nil, "%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", line, len(body), body)
}

// Each of the clients asks for 16 MiB, and reads nothing.
var floods = []struct {
	name    string
	clients int
	address func(host) string
	request func(s *stage, queue string) []byte
}{
	{"HTTP read", 400, host.HTTPAddr, func(*stage, string) []byte {
		return httpRequest("GET /topics/large/partitions/0/messages", "")
	}},
	{"HTTP peek", 50, host.HTTPAddr, func(_ *stage, q string) []byte { return httpRequest("GET /queues/"+q+"/messages", "") }},
	{"HTTP pull", 50, host.HTTPAddr, func(_ *stage, q string) []byte { return httpRequest("POST /queues/"+q+"/pull", `{"limit":100}`) }},
	{"RESP read", 400, host.RESPAddr, func(*stage, string) []byte {
		return respCommand("FL.TOPIC.READ", "default", "large")
	}},
	{"RESP pull", 50, host.RESPAddr, func(_ *stage, q string) []byte {
		return bytes.Repeat(respCommand("FL.PULL", "default", q, `{"limit":100}`), 4)
	}},
	{"Kafka fetch", 100, host.KafkaAddr, func(s *stage, _ string) []byte {
		return bytes.Repeat(kafkaFrame(s.kafkaRequest(kmsg.Fetch, 11, fetchLarge)), 16)
	}},
	{"AMQP consume", 100, host.AMQPAddr, func(_ *stage, q string) []byte { return amqpConsume(q) }},
	{"MQTT session", 100, host.MQTTAddr, func(_ *stage, q string) []byte { return mqttConnect("session-"+q, true) }},
}

func TestClientsThatReadNothingStayWithinTheBudgetAndStarveNobody(t *testing.T) {
	for _, flood := range floods {
		t.Run(flood.name, func(t *testing.T) {
			if testing.Short() {
				flood.clients = 40
			}
			s := open(t, server.Config{Memory: true})
			s.createTopic("large", 1)
			s.createQueue("honest", "large")
			queues := numbered("q-%d", flood.clients)
			for _, q := range queues {
				s.prepareReader(q, flood.address(s))
			}
			value := bytes.Repeat([]byte{0xFF}, floodValue)
			s.fill(16, 1, func(int) api.Message { return api.Message{Topic: "large", Value: value} })
			b, before := s.startBystander(), liveBytes()

			var stalled []*conn
			for _, q := range queues {
				c := s.dialToStall(flood.address(s))
				_, err := c.Write(flood.request(s, q))
				s.must(err)
				stalled = append(stalled, c)
			}
			// Each has its answer under way, unless it waits for memory.
			var answered atomic.Int64
			answerBytes := 100
			if flood.address(s) == s.AMQPAddr() {
				answerBytes += 1000 // its handshake comes first
			}
			for _, c := range stalled {
				go func() {
					_, _ = c.in.Peek(answerBytes) // an end is an answer too
					answered.Add(1)
				}()
			}
			for answered.Load()+s.metrics()["buffer_waiting_calls"] < int64(len(stalled)) {
				time.Sleep(50 * time.Millisecond)
			}
			if grown := liveBytes() - before; grown > maxLiveBytes {
				t.Errorf("the heap has grown by %d MiB", grown>>20)
			}
			s.consume("honest", 2)
			b.stop()
			for _, c := range stalled {
				c.Close()
			}
			s.awaitIdleBudget()
		})
	}
}

// prepareReader makes a queue that wants the topic large, which for MQTT's door is a kept session.
func (s *stage) prepareReader(name, address string) {
	if address != s.MQTTAddr() {
		s.createQueue(name, "large")
		return
	}
	c := s.dial(address)
	defer c.Close()
	_, err := c.Write(slices.Concat(mqttConnect("session-"+name, true), mqttSubscribe(1, "large")))
	s.must(err)
	_, err = c.awaitPacket(packet.TypeSuback)
	s.must(err)
}

// consume takes so many messages from the front of a queue, over the network.
func (s *stage) consume(queue string, count int) {
	remote, err := client.Dial(s.t.Context(), s.RESPAddr())
	s.must(err)
	defer remote.Close()
	q, err := remote.Queue(s.t.Context(), queue)
	s.must(err)
	for next := int64(0); next < int64(count); {
		deliveries, err := q.Pull(s.t.Context(), api.PullOptions{Limit: 100, Wait: time.Minute})
		s.must(err)
		if len(deliveries) == 0 {
			s.t.Fatal("a consumer got nothing for a minute")
		}
		for _, d := range deliveries {
			if d.Offset != next || d.Attempt != 1 || len(d.Value) != floodValue {
				s.t.Fatalf("got attempt %d at offset %d with %d bytes, in place of offset %d", d.Attempt, d.Offset, len(d.Value), next)
			}
			s.must(q.Complete(s.t.Context(), d.Receipt))
			next++
		}
	}
}

func liveBytes() int64 {
	runtime.GC()
	return capped.LiveBytes()
}

// Each request is small, or modest, and takes tens of MiB once it is decoded.
var expansions = []struct {
	name string
	// prepare returns what one client does.
	prepare func(*stage) func() error
}{
	{"Kafka, large records", func(s *stage) func() error { return s.produceAlone(produce("sink", 30, 1_000_000)) }},
	{"Kafka, tiny records", func(s *stage) func() error { return s.produceAlone(produce("sink", 100_000, 0)) }},
	{"RESP, tiny messages", func(s *stage) func() error {
		var w wire.Writer
		w.Array(3)
		w.String("FL.PUBLISH")
		w.String("default")
		w.Messages(slices.Repeat([]api.Message{{Topic: "sink"}}, 100_000))
		return func() error {
			c := s.dial(s.RESPAddr())
			defer c.Close()
			_, err := c.Write(w.Buf)
			return errors.Join(err, c.readReply(func([]byte) {}))
		}
	}},
	{"HTTP, tiny lines", func(s *stage) func() error {
		request := httpRequest("POST /publish-lines/sink", strings.Repeat("x\n", 100_000))
		return func() error {
			c := s.dial(s.HTTPAddr())
			defer c.Close()
			_, err := c.Write(request)
			response, readErr := http.ReadResponse(c.in, nil)
			if err != nil || readErr != nil {
				return errors.Join(err, readErr)
			}
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			if response.StatusCode != http.StatusOK {
				return errors.New(string(body))
			}
			return err
		}
	}},
}

func (s *stage) produceAlone(r kmsg.Request) func() error {
	return func() error {
		c := s.dial(s.KafkaAddr())
		defer c.Close()
		_, err := c.ask(r)
		return err
	}
}

func TestRequestsThatExpandStayWithinTheBudget(t *testing.T) {
	const clients = 40
	for _, e := range expansions {
		t.Run(e.name, func(t *testing.T) {
			s := open(t, server.Config{Data: t.TempDir(), Sync: time.Second})
			s.createTopic("sink", 1)
			send, b, before := e.prepare(s), s.startBystander(), liveBytes()
			var served atomic.Int64
			finished := make(chan struct{}, clients)
			for range clients {
				go func() {
					if err := send(); err == nil {
						served.Add(1)
					} else if !strings.Contains(err.Error(), "buffered_bytes") {
						t.Errorf("a refusal does not name the limit: %v", err)
					}
					finished <- struct{}{}
				}()
			}
			var grown int64
			for range clients {
				<-finished
				grown = max(grown, capped.LiveBytes()-before)
			}
			b.stop()
			m := s.metrics()
			if served.Load() == 0 || grown > maxLiveBytes || m["buffered_peak_bytes"] > m["buffered_limit_bytes"]/2*3 {
				t.Errorf("%d were served, the heap grew by %d MiB, and %d MiB were charged", served.Load(), grown>>20, m["buffered_peak_bytes"]>>20)
			}
			t.Logf("%d of %d were served, and the heap grew by %d MiB", served.Load(), clients, grown>>20)
			s.awaitIdleBudget()
		})
	}
}
