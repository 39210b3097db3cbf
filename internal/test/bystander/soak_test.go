package bystander

import (
	"bytes"
	"context"
	"flag"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

var soak = flag.Duration("soak", 0, "how long to send the real program all floods at once")

// unfinished are the starts of large requests, whose clients then stall.
var unfinished = map[string]func(*stage) (address string, request []byte){
	"HTTP": func(s *stage) (string, []byte) {
		return s.HTTPAddr(), httpRequest("POST /publish/nowhere", strings.Repeat("x", 8<<20))
	},
	"RESP": func(s *stage) (string, []byte) {
		return s.RESPAddr(), respCommand("PUBLISH", "nowhere", strings.Repeat("x", 8<<20))
	},
	"MQTT": func(s *stage) (string, []byte) {
		return s.MQTTAddr(), slices.Concat(mqttConnect("", false), mqttPublish("nowhere", 1, 1, strings.Repeat("x", 8<<20)))
	},
	"AMQP": func(s *stage) (string, []byte) { return s.AMQPAddr(), slices.Concat(amqpOpen(), amqpPublish(8<<20)) },
	"AMQP transaction": func(s *stage) (string, []byte) {
		return s.AMQPAddr(), slices.Concat(amqpOpen(), amqpFrame(1, 1, "\x00\x5a\x00\x0a"), bytes.Repeat(amqpPublish(1<<10), 8000))
	},
	"Kafka": func(s *stage) (string, []byte) {
		return s.KafkaAddr(), append([]byte{0, 0x80, 0, 0}, make([]byte, 8<<20)...)
	},
}

// subscriptions are to the honest client's messages, and are never read.
func subscriptions(s *stage) map[string][]byte {
	return map[string][]byte{
		s.HTTPAddr(): httpRequest("GET /subscribe?filter=honest", ""),
		s.RESPAddr(): respCommand("SUBSCRIBE", "honest"),
		s.MQTTAddr(): slices.Concat(mqttConnect("", false), mqttSubscribe(0, "honest")),
	}
}

func TestSoakOfFloodsStaysWithinItsMemoryAndLosesNothing(t *testing.T) {
	if *soak == 0 {
		t.Skip("it needs -soak")
	}
	p := startProgram(t)
	s := onStage(t, p, api.Limits{})
	s.createTopic("large", 1)
	_, err := s.Broker().CreateTopic(t.Context(), "sink", api.TopicConfig{Partitions: 1, RetentionBytes: 64 << 20})
	s.must(err)
	s.createQueue("honest", "honest")
	queues := numbered("q-%d", 40)
	for _, q := range queues {
		_, err := s.Broker().CreateQueue(t.Context(), q, api.QueueConfig{Filters: []string{"large"}, Lease: time.Second, MaxAttempts: api.None})
		s.must(err)
		s.prepareReader(q, s.MQTTAddr())
	}
	value := bytes.Repeat([]byte{0xFF}, floodValue)
	s.fill(16, 1, func(int) api.Message { return api.Message{Topic: "large", Value: value} })

	b := s.startBystander()
	ctx, cancel := context.WithTimeout(t.Context(), *soak)
	defer cancel()
	var clients sync.WaitGroup
	repeat := func(count int, once func()) {
		for range count {
			clients.Go(func() {
				for ctx.Err() == nil && !t.Failed() {
					once()
				}
			})
		}
	}
	stall := func(address string, request []byte) {
		c := s.dialToStall(address)
		defer c.Close()
		round, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		context.AfterFunc(round, func() { c.Close() })
		_, _ = c.Write(request) // it may be cut off
		<-round.Done()
	}
	for _, flood := range floods {
		for _, q := range queues {
			request := flood.request(s, q)
			repeat(1, func() { stall(flood.address(s), request) })
		}
	}
	for _, start := range unfinished {
		address, request := start(s)
		repeat(10, func() { stall(address, request[:len(request)-1000]) })
	}
	for address, request := range subscriptions(s) {
		repeat(20, func() { stall(address, request) })
	}
	var served, refused atomic.Int64
	for _, e := range expansions {
		send := e.prepare(s)
		repeat(4, func() {
			defer time.Sleep(time.Second)
			switch err := send(); {
			case err == nil:
				served.Add(1)
			case strings.Contains(err.Error(), "buffered_bytes"):
				refused.Add(1)
			default:
				t.Errorf("%s: a refusal does not name the limit: %v", e.name, err)
			}
		})
	}
	h := &honest{stage: s}
	repeat(1, h.publish)
	repeat(1, func() { h.consume(time.Second) })
	clients.Wait()
	b.stop()
	s.awaitIdleBudget()
	m := s.metrics()
	t.Logf("%d greedy calls were served and %d refused; %d holders were evicted; at most %d MiB were charged; the bystander's worst wait was %v",
		served.Load(), refused.Load(), m["buffer_evictions_total"], m["buffered_peak_bytes"]>>20, b.worstWait())
	t.Logf("the honest client published %d messages, consumed %d, and was refused %d times", h.published, h.consumed, h.refused.Load())
	if h.consumed == 0 {
		t.Error("the honest client consumed nothing")
	}

	for range 100 {
		h.publish()
	}
	p.kill()
	p.start()
	for h.consume(0) {
	}
	if h.consumed != h.published {
		t.Errorf("%d messages were acknowledged, and %d came", h.published, h.consumed)
	}
}

// honest numbers its messages, of which some are large, and expects each of them once and in order.
type honest struct {
	*stage
	published, consumed int
	refused             atomic.Int64
}

func honestValue(n int) []byte {
	if n%20 == 0 {
		return bytes.Repeat([]byte(strconv.Itoa(n)), 100_000)
	}
	return []byte(strconv.Itoa(n))
}

func (h *honest) succeeded(err error) bool {
	if err != nil && !strings.Contains(err.Error(), "buffered_bytes") {
		h.t.Errorf("the honest client got %v", err)
	} else if err != nil {
		h.refused.Add(1)
	}
	return err == nil
}

func (h *honest) publish() {
	_, err := h.Broker().Publish(h.t.Context(), api.Message{Topic: "honest", Value: honestValue(h.published)})
	if h.succeeded(err) {
		h.published++
	}
	time.Sleep(10 * time.Millisecond)
}

// consume reports whether it got any.
func (h *honest) consume(wait time.Duration) bool {
	q, err := h.Broker().Queue(h.t.Context(), "honest")
	if !h.succeeded(err) {
		return false
	}
	deliveries, err := q.Pull(h.t.Context(), api.PullOptions{Limit: 100, Wait: wait})
	for _, d := range deliveries {
		if !bytes.Equal(d.Value, honestValue(h.consumed)) {
			h.t.Errorf("got %.20q in place of message %d", d.Value, h.consumed)
		}
		h.consumed++
		h.succeeded(q.Complete(h.t.Context(), d.Receipt))
	}
	return h.succeeded(err) && len(deliveries) > 0
}
