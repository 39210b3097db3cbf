package server

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/fanlog/fanlog/api"
)

func connectAMQP(t *testing.T, s *Server) *amqp091.Channel {
	conn, err := amqp091.Dial("amqp://" + s.AMQPAddr())
	succeed(t, err)
	t.Cleanup(func() { conn.Close() })
	ch, err := conn.Channel()
	succeed(t, err)
	succeed(t, ch.Confirm(false))
	return ch
}

func publishAMQP(t *testing.T, ch *amqp091.Channel, exchange, key, body string) {
	t.Helper()
	confirm, err := ch.PublishWithDeferredConfirm(exchange, key, true, false, amqp091.Publishing{Body: []byte(body), Headers: amqp091.Table{"k": "v", "fanlog-key": "7"}})
	succeed(t, err)
	if !confirm.Wait() {
		t.Fatalf("%q is not confirmed", body)
	}
}

func expectByAMQP(t *testing.T, ch *amqp091.Channel, queue string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		d, _, err := ch.Get(queue, false)
		succeed(t, err)
		if got := fmt.Sprintf("%s %s %s %t", d.Exchange, d.RoutingKey, d.Body, d.Redelivered); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

func TestMessagesCrossBetweenAMQPAndTheOtherDoors(t *testing.T) {
	s := start(t.Context(), t, Config{
		Memory: true, HTTP: "0", RESP: Off, MQTT: "0", Kafka: "0", AMQP: "0",
		Topics: []Topic{{Name: "orders", Config: api.TopicConfig{Partitions: 1}}}, Queues: []Queue{{Name: "all"}},
		Exchanges: []Exchange{{Name: "amq.topic", Bindings: []api.Binding{{Queue: "all", Key: "#.orders.#"}}}, {Name: "amq.fanout", Bindings: []api.Binding{{Queue: "all"}}}},
	})
	post := func(path, body string) string {
		response, err := http.Post("http://"+s.HTTPAddr()+path, "application/json", strings.NewReader(body))
		succeed(t, err)
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		succeed(t, err)
		return string(answer)
	}
	ch := connectAMQP(t, s)
	device, arrivals := connectPaho5(t, s, "device", 0)
	subscribePaho5(t, device, "orders/eu/#", 1)
	kafka, ctx := connectFranz(t, s, kgo.ConsumeTopics("orders"))

	publishAMQP(t, ch, "amq.topic", "orders.eu.created", "from amqp")
	expectArrivals(t, arrivals, "orders/eu/created from amqp 1 [{k v}]")
	r := kafka.PollFetches(ctx).Records()[0]
	if got := fmt.Sprintf("%s %s %s", r.Key, r.Value, r.Headers); got != "7 from amqp [{k v} {fanlog-topic orders/eu/created}]" {
		t.Errorf("Kafka has %s", got)
	}
	if got := post("/queues/all/pull", "{}"); !strings.Contains(got, `"value":"from amqp"`) || !strings.Contains(got, `"headers":{"k":"v"}`) {
		t.Errorf("HTTP has %s", got)
	}

	publishPaho5(t, device, "orders/us/paid", "from mqtt", 1)
	succeed(t, kafka.ProduceSync(ctx, &kgo.Record{Topic: "orders", Value: []byte("from kafka")}).FirstErr())
	post("/publish/$exchange/amq.fanout/a/b", "from http")
	expectByAMQP(t, ch, "all", "amq.topic orders.us.paid from mqtt false", "amq.topic orders from kafka false", "amq.fanout a.b from http false")
}

func TestAMQPMessagesAndBindingsSurviveAFailover(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	c.start("a", "b", "c")
	leader, follower := c.settle(), c.follower()
	ch := connectAMQP(t, c.running[follower])
	_, err := ch.QueueDeclare("q", true, false, false, false, nil)
	succeed(t, err)
	succeed(t, ch.ExchangeDeclare("x", "direct", true, false, false, false, nil))
	succeed(t, ch.QueueBind("q", "k", "x", false, nil))
	publishAMQP(t, ch, "x", "k", "held")
	publishAMQP(t, ch, "x", "k", "pending")
	expectByAMQP(t, ch, "q", "x k held false")

	c.stop(leader)
	c.start(leader)
	c.settle()
	ch = connectAMQP(t, c.running[follower])
	publishAMQP(t, ch, "x", "k", "new")
	expectByAMQP(t, ch, "q", "x k held true", "x k pending false", "x k new false")
	c.agree()
}

func TestTheFileDeclaresExchanges(t *testing.T) {
	s := newSite(t)
	want := func(bindings string) {
		t.Helper()
		found, err := s.Exchanges().Bindings(t.Context(), "files")
		if got := fmt.Sprintf("%#v", found); err != nil || !strings.Contains(got, bindings) || len(found) != 1 {
			t.Fatalf("the bindings are %s, %v", got, err)
		}
	}
	const start = "queues: [q]\nexchanges:\n- name: files\n  type: headers\n  bindings:\n"
	s.file(start + "  - {queue: q, arguments: {pages: 2, format: '2', any: null}}")
	want(`{"any":interface {}(nil), "format":"2", "pages":"2"}`)
	s.file(start + "  - {queue: q, key: other}")
	want(`Key:"other"`)
	expectError(t, s.tryFile(start+"  - {queue: missing}"), api.ErrInvalid, `line 3 of the configuration, exchange "files": a binding names queue "missing"`)
}
