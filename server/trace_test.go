package server

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/paho"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
)

// tracer is one door's client. It sends a message with a traceparent, and
// returns those of the next messages that it gets.
type tracer struct {
	send    func(traceparent string) error
	receive func() []string
}

type tracing struct {
	*testing.T
	ctx context.Context
	s   *Server
}

func (t tracing) ok(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTraceparentPassesBetweenAllDoors(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	r := tracing{t, ctx, start(t.Context(), t, Config{
		Memory: true, HTTP: "0", RESP: "0", MQTT: "0", Kafka: "0", AMQP: "0",
		Topics: []Topic{{Name: "orders", Config: api.TopicConfig{Partitions: 1}}},
		Queues: []Queue{{Name: "http", Config: api.QueueConfig{Filters: []string{"orders"}}}},
	})}
	doors := map[string]tracer{"http": r.http(), "resp": r.resp(), "mqtt": r.mqtt(), "kafka": r.kafka()}
	var sent []string
	for i, name := range slices.Sorted(maps.Keys(doors)) {
		sent = append(sent, "00-0123456789abcdef0123456789abcdef-000000000000000"+string(rune('1'+i))+"-01")
		r.ok(doors[name].send(sent[i]))
	}
	for name, door := range doors {
		var got []string
		for len(got) < len(sent) && ctx.Err() == nil {
			got = append(got, door.receive()...)
		}
		if !slices.Equal(got, sent) {
			t.Errorf("%s got %q", name, got)
		}
	}
}

func (t tracing) http() tracer {
	post := func(path, traceparent string, answer any) error {
		request, err := http.NewRequestWithContext(t.ctx, http.MethodPost, "http://"+t.s.HTTPAddr()+path, nil)
		t.ok(err)
		request.Header.Set("Traceparent", traceparent)
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		t.ok(err)
		return errors.Join(json.NewDecoder(response.Body).Decode(answer), response.Body.Close())
	}
	return tracer{
		send: func(traceparent string) error { return post("/publish/orders", traceparent, new(struct{})) },
		receive: func() (got []string) {
			var pulled struct {
				Messages []struct{ Headers map[string]string }
			}
			t.ok(post("/queues/http/pull", "", &pulled))
			for _, m := range pulled.Messages {
				got = append(got, m.Headers["traceparent"])
			}
			return got
		},
	}
}

func (t tracing) resp() tracer {
	b, err := client.Dial(t.ctx, t.s.RESPAddr())
	t.ok(err)
	t.Cleanup(func() { b.Close() })
	subscription, err := b.Subscribe(t.ctx, api.SubscribeConfig{Filters: []string{"orders"}})
	t.ok(err)
	return tracer{
		send: func(traceparent string) error {
			_, err := b.Publish(t.ctx, api.Message{Topic: "orders", Headers: api.Headers{{Key: "traceparent", Value: traceparent}}})
			return err
		},
		receive: func() []string {
			r, err := subscription.Next(t.ctx)
			t.ok(err)
			return []string{r.Headers.Get("traceparent")}
		},
	}
}

func (t tracing) mqtt() tracer {
	conn, err := net.Dial("tcp", t.s.MQTTAddr())
	t.ok(err)
	received := make(chan string, 16)
	c := paho.NewClient(paho.ClientConfig{Conn: conn, OnPublishReceived: []func(paho.PublishReceived) (bool, error){
		func(p paho.PublishReceived) (bool, error) {
			received <- p.Packet.Properties.User.Get("traceparent")
			return true, nil
		},
	}})
	_, err = c.Connect(t.ctx, &paho.Connect{ClientID: "tracer", CleanStart: true, KeepAlive: 60})
	t.ok(err)
	t.Cleanup(func() { _ = c.Disconnect(&paho.Disconnect{}) })
	_, err = c.Subscribe(t.ctx, &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: "orders"}}})
	t.ok(err)
	return tracer{
		send: func(traceparent string) error {
			properties := &paho.PublishProperties{User: paho.UserProperties{{Key: "traceparent", Value: traceparent}}}
			_, err := c.Publish(t.ctx, &paho.Publish{Topic: "orders", QoS: 1, Properties: properties})
			return err
		},
		receive: func() []string {
			select {
			case traceparent := <-received:
				return []string{traceparent}
			case <-t.ctx.Done():
				return nil
			}
		},
	}
}

func (t tracing) kafka() tracer {
	c, err := kgo.NewClient(kgo.SeedBrokers(t.s.KafkaAddr()), kgo.ConsumeTopics("orders"))
	t.ok(err)
	t.Cleanup(c.Close)
	return tracer{
		send: func(traceparent string) error {
			return c.ProduceSync(t.ctx, &kgo.Record{Topic: "orders", Headers: []kgo.RecordHeader{{Key: "traceparent", Value: []byte(traceparent)}}}).FirstErr()
		},
		receive: func() (got []string) {
			for _, r := range c.PollFetches(t.ctx).Records() {
				for _, header := range r.Headers {
					if header.Key == "traceparent" {
						got = append(got, string(header.Value))
					}
				}
			}
			return got
		},
	}
}
