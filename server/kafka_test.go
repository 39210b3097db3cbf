package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
)

func connectFranz(t *testing.T, s *Server, options ...kgo.Opt) (*kgo.Client, context.Context) {
	c, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.KafkaAddr()))...)
	succeed(t, err)
	t.Cleanup(c.Close)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	t.Cleanup(cancel)
	return c, ctx
}

func TestMessagesCrossBetweenKafkaAndTheOtherDoors(t *testing.T) {
	s := start(t.Context(), t, Config{
		Memory: true, HTTP: "0", RESP: Off, MQTT: "0", Kafka: "0", AMQP: "0",
		Topics: []Topic{{Name: "orders", Config: api.TopicConfig{Partitions: 1}}},
		Queues: []Queue{{Name: "created", Config: api.QueueConfig{Filters: []string{"orders/*/created"}}}},
	})
	web := func(path, body string) string {
		t.Helper()
		method := map[bool]string{true: http.MethodGet, false: http.MethodPost}[body == ""]
		request, err := http.NewRequestWithContext(t.Context(), method, "http://"+s.HTTPAddr()+path, strings.NewReader(body))
		succeed(t, err)
		response, err := http.DefaultClient.Do(request)
		succeed(t, err)
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		succeed(t, err)
		return string(answer)
	}
	expectIn := func(text string, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if !strings.Contains(text, part) {
				t.Errorf("%s lacks %s", text, part)
			}
		}
	}
	device, arrivals := connectPaho5(t, s, "device", 0)
	subscribePaho5(t, device, "orders/eu/#", 1)
	c, ctx := connectFranz(t, s, kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.ClientID("franz"), kgo.DisableAutoCommit())

	succeed(t, c.ProduceSync(ctx, &kgo.Record{Topic: "orders", Key: []byte("7"), Value: []byte("from kafka"), Headers: []kgo.RecordHeader{
		{Key: "k", Value: []byte("v")}, {Key: "fanlog-topic", Value: []byte("orders/eu/created")},
	}}).FirstErr())
	expectArrivals(t, arrivals, "orders/eu/created from kafka 1 [{k v}]")
	expectIn(web("/queues/created/pull", "{}"), `"topic":"orders/eu/created"`, `"key":"7"`, `"value":"from kafka"`, `"headers":{"k":"v"}`)

	publishPaho5(t, device, "orders/us/paid", "from mqtt", 1)
	web("/publish/orders?key=8&header=h:1", "from http")
	var records []*kgo.Record
	var got []string
	for len(records) < 3 && ctx.Err() == nil {
		for _, r := range c.PollFetches(ctx).Records() {
			records, got = append(records, r), append(got, fmt.Sprintf("%s %s %s", r.Key, r.Value, r.Headers))
		}
	}
	if want := "[7 from kafka [{k v} {fanlog-topic orders/eu/created}]  from mqtt [{k v} {fanlog-topic orders/us/paid}] 8 from http [{h 1}]]"; fmt.Sprint(got) != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	succeed(t, c.CommitRecords(ctx, records[0]))
	expectIn(web("/groups/billing", ""), `"client_id":"franz"`, `"orders":[0]`, `"lag":2`)
}

func TestKafkaClientLogsInByCertificate(t *testing.T) {
	authority := issue(t, "authority", nil)
	s := start(t.Context(), t, tlsConfig(t, authority))
	for name, want := range map[string]error{"ana": nil, "eve": kerr.SaslAuthenticationFailed} {
		c, ctx := connectFranz(t, s, kgo.DialTLSConfig(trusting(authority, issue(t, name, authority))))
		response, err := kmsg.NewPtrDescribeClusterRequest().RequestWith(ctx, c.SeedBrokers()[0])
		succeed(t, err)
		if !errors.Is(kerr.ErrorForCode(response.ErrorCode), want) {
			t.Errorf("%s gets code %d, want %v", name, response.ErrorCode, want)
		}
	}
}

func TestKafkaAdvertiseIsCheckedAndTold(t *testing.T) {
	config := Config{Memory: true, HTTP: Off, RESP: Off, MQTT: Off, Kafka: "0", AMQP: "0", KafkaAdvertise: "0.0.0.0:9092"}
	_, err := Start(t.Context(), config)
	expectError(t, err, api.ErrInvalid, "--kafka-advertise")

	config.KafkaAdvertise = "localhost"
	c, ctx := connectFranz(t, start(t.Context(), t, config))
	response, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, c.SeedBrokers()[0])
	succeed(t, err)
	if response.Brokers[0].Host != "localhost" {
		t.Errorf("got %+v", response.Brokers)
	}
}
