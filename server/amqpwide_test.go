package server

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

const amqpWidth = 3

// wideHost is the virtual host of a wide namespace, through one server.
type wideHost struct {
	*testing.T
	server *Server
}

func startWideHost(t *testing.T) wideHost {
	t.Parallel()
	s := start(t.Context(), t, Config{Memory: true, HTTP: Off, RESP: Off, MQTT: Off, Kafka: Off, AMQP: "0"})
	succeed(t, s.Broker().CreateNamespace(t.Context(), "wide", api.Placement{Shards: amqpWidth}))
	return wideHost{t, s}
}

// wideClient is a connection with one channel, which has confirms.
type wideClient struct {
	*testing.T
	*amqp091.Channel
	conn *amqp091.Connection
}

func (h wideHost) connect() wideClient {
	h.Helper()
	conn, err := amqp091.Dial("amqp://" + h.server.AMQPAddr() + "/wide")
	succeed(h.T, err)
	h.Cleanup(func() { conn.Close() })
	ch, err := conn.Channel()
	succeed(h.T, err)
	succeed(h.T, ch.Confirm(false))
	return wideClient{h.T, ch, conn}
}

// connectToEach returns a client of each slice, since they are dealt in turn.
func (h wideHost) connectToEach() (all []wideClient) {
	for range amqpWidth {
		all = append(all, h.connect())
	}
	return all
}

func (c wideClient) declare(queue string, arguments amqp091.Table) {
	c.Helper()
	_, err := c.QueueDeclare(queue, true, false, false, false, arguments)
	succeed(c.T, err)
}

// keyOfSlice returns the headers of a message that belongs to it.
func keyOfSlice(index int) amqp091.Table {
	for n := 0; ; n++ {
		if key := fmt.Sprint(n); slice.OfKey([]byte(key), amqpWidth) == index {
			return amqp091.Table{"fanlog-key": key}
		}
	}
}

// try reports whether a mandatory message is confirmed.
func (c wideClient) try(exchange, key string, m amqp091.Publishing) bool {
	c.Helper()
	confirm, err := c.PublishWithDeferredConfirm(exchange, key, true, false, m)
	succeed(c.T, err)
	return confirm.Wait()
}

// fillEach gives each slice of a queue so many messages, and returns their bodies.
func (c wideClient) fillEach(queue, prefix string, count int) (bodies []string) {
	c.Helper()
	var confirms []*amqp091.DeferredConfirmation
	for n := range count * amqpWidth {
		body := fmt.Sprintf("%s%d-%04d", prefix, n%amqpWidth, n/amqpWidth)
		confirm, err := c.PublishWithDeferredConfirm("", queue, false, false, amqp091.Publishing{Body: []byte(body), Headers: keyOfSlice(n % amqpWidth)})
		succeed(c.T, err)
		bodies, confirms = append(bodies, body), append(confirms, confirm)
	}
	for i, confirm := range confirms {
		if !confirm.Wait() {
			c.Fatalf("%s is not confirmed", bodies[i])
		}
	}
	return bodies
}

func (c wideClient) counts(queue string) string {
	c.Helper()
	q, err := c.QueueDeclarePassive(queue, true, false, false, false, nil)
	succeed(c.T, err)
	return fmt.Sprintf("%d messages, %d consumers", q.Messages, q.Consumers)
}

func (c wideClient) consume(queue string, prefetch int) <-chan amqp091.Delivery {
	c.Helper()
	succeed(c.T, c.Qos(prefetch, 0, false))
	deliveries, err := c.Consume(queue, queue, false, false, false, false, nil)
	succeed(c.T, err)
	return deliveries
}

func nextOf[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value, open := <-from:
		if !open {
			t.Fatalf("no more %T will come", value)
		}
		return value
	case <-time.After(time.Minute):
		t.Fatalf("no %T has come", value)
	}
	return value
}

func expectSame(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("%s: got %.500s, want %.500s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func expectException(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %q", err, text)
	}
}

func TestWideAMQPDefinesAndCountsTheWholeFromAnySlice(t *testing.T) {
	h := startWideHost(t)
	clients := h.connectToEach()
	for i, c := range clients {
		name := fmt.Sprint("q", i)
		c.declare(name, nil)
		succeed(t, c.ExchangeDeclare(name, "headers", true, false, false, false, nil))
		succeed(t, c.QueueBind(name, "", name, false, amqp091.Table{"pages": int32(2)}))
		for _, publisher := range clients {
			expectSame(t, "a confirm", publisher.try(name, "", amqp091.Publishing{Headers: amqp091.Table{"pages": int32(2)}}), true)
		}
		for index := range amqpWidth {
			q, err := h.server.Broker().Namespace(slice.Slice{Index: index, Width: amqpWidth}.Name("wide")).Queue(t.Context(), name)
			succeed(t, err)
			info, err := q.Info(t.Context())
			succeed(t, err)
			expectSame(t, "the messages of one slice", info.Counts.Pending, 1)
		}
		for left := amqpWidth - 1; left >= 0; left-- {
			d, found, err := c.Get(name, true)
			expectSame(t, "a get", fmt.Sprint(found, d.MessageCount, err), fmt.Sprint(true, left, nil))
		}
		_, found, err := c.Get(name, true)
		expectSame(t, "the last get", fmt.Sprint(found, err), fmt.Sprint(false, nil))

		c.fillEach(name, "", 2)
		purged, err := c.QueuePurge(name, false)
		expectSame(t, "a purge", fmt.Sprint(purged, err), fmt.Sprint(2*amqpWidth, nil))

		other := clients[(i+1)%amqpWidth]
		other.try("", name, amqp091.Publishing{})
		spare, err := c.conn.Channel()
		succeed(t, err)
		_, err = spare.QueueDelete(name, false, true, false)
		expectException(t, err, "PRECONDITION_FAILED - a wide namespace cannot have a deletion with if_empty")
		cancels := other.NotifyCancel(make(chan string, amqpWidth))
		nextOf(t, other.consume(name, 1))
		spare, err = c.conn.Channel()
		succeed(t, err)
		_, err = spare.QueueDelete(name, true, false, false)
		expectException(t, err, "in use")

		c.fillEach(name, "", 1)
		expectSame(t, "the counts", c.counts(name), "3 messages, 1 consumers")
		deleted, err := c.QueueDelete(name, false, false, false)
		expectSame(t, "a deletion", fmt.Sprint(deleted, err), fmt.Sprint(amqpWidth, nil))
		expectSame(t, "the cancel", nextOf(t, cancels), name)
		succeed(t, c.ExchangeDelete(name, true, false))
	}
}

func TestWideAMQPKeepsPrefetchAndReturnsWhatAConnectionHeld(t *testing.T) {
	h := startWideHost(t)
	c, watcher := h.connect(), h.connect()
	c.declare("q", nil)
	sent := c.fillEach("q", "", 100)
	deliveries := c.consume("q", 1)
	var got []string
	for range 30 {
		d := nextOf(t, deliveries)
		expectSame(t, "with one delivery out", watcher.counts("q"), fmt.Sprintf("%d messages, 1 consumers", len(sent)-len(got)-1))
		got = append(got, string(d.Body))
		succeed(t, d.Ack(false))
	}
	for index := range amqpWidth {
		if first := fmt.Sprintf("%d-0000", index); !slices.Contains(got, first) {
			t.Errorf("slice %d starves: %q", index, got)
		}
	}
	succeed(t, c.Cancel("q", false))
	succeed(t, c.Recover(true)) //nolint:staticcheck // clients still send it
	expectSame(t, "after a recover", watcher.counts("q"), "270 messages, 0 consumers")

	deliveries = c.consume("q", 250)
	for range 250 {
		nextOf(t, deliveries)
	}
	expectSame(t, "with a full prefetch", watcher.counts("q"), "20 messages, 1 consumers")
	succeed(t, c.conn.Close())
	expectSame(t, "after the close", watcher.counts("q"), "270 messages, 0 consumers")

	var last amqp091.Delivery
	redelivered := 0
	for deliveries = watcher.consume("q", 0); len(got) < len(sent); {
		last = nextOf(t, deliveries)
		got = append(got, string(last.Body))
		if last.Redelivered {
			redelivered++
		}
	}
	succeed(t, last.Ack(true))
	succeed(t, watcher.Close())
	expectSame(t, "in the end", h.connect().counts("q"), "0 messages, 0 consumers")
	expectSame(t, "the messages", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(sent)))
	if redelivered < 250 {
		t.Errorf("only %d are marked as redelivered", redelivered)
	}
}

func TestWideAMQPConsumersShareAQueueAndAStalledOneHoldsUpNone(t *testing.T) {
	h := startWideHost(t)
	publisher := h.connect()
	publisher.declare("q", nil)
	var consumers []<-chan amqp091.Delivery
	for _, c := range h.connectToEach() {
		consumers = append(consumers, c.consume("q", 2))
	}
	publisher.fillEach("q", "", 2)
	var last amqp091.Delivery
	for _, deliveries := range consumers {
		nextOf(t, deliveries)
		last = nextOf(t, deliveries)
	}
	succeed(t, last.Ack(true))
	for range publisher.fillEach("q", "", 20) {
		succeed(t, nextOf(t, consumers[amqpWidth-1]).Ack(false))
	}
	expectSame(t, "the counts", publisher.counts("q"), "0 messages, 3 consumers")
}

func TestWideAMQPAnswersPublishesThatBelongToOtherSlices(t *testing.T) {
	h := startWideHost(t)
	c := h.connect()
	c.declare("dead", nil)
	c.declare("q", amqp091.Table{"x-max-length": amqpWidth, "x-overflow": "reject-publish", "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
	returns, dead := c.NotifyReturn(make(chan amqp091.Return, 1)), c.consume("dead", 0)
	for index := range amqpWidth {
		m := amqp091.Publishing{Headers: keyOfSlice(index), ContentType: "a/b", Expiration: "600000", Body: []byte(strings.Repeat("\xff", 1<<20))}
		m.Headers["nested"] = amqp091.Table{"bytes": []byte{0xff, 0}}
		expectSame(t, "with room", c.try("", "q", m), true)
		expectSame(t, "without", c.try("", "q", m), false)
		expectSame(t, "without a route", c.try("amq.direct", "nowhere", m), true)
		expectSame(t, "the return", nextOf(t, returns).RoutingKey, "nowhere")

		d, _, err := c.Get("q", false)
		succeed(t, err)
		expectSame(t, "a delivery", fmt.Sprint(d.Headers, d.ContentType, d.Redelivered, slices.Equal(d.Body, m.Body)), fmt.Sprint(m.Headers, m.ContentType, false, true))
		succeed(t, d.Nack(false, true))
		d, _, err = c.Get("q", false)
		expectSame(t, "after a nack", fmt.Sprint(d.Redelivered, err), fmt.Sprint(true, nil))
		succeed(t, d.Reject(false))
		death := nextOf(t, dead).Headers["x-death"].([]any)[0].(amqp091.Table)
		expectSame(t, "x-death", fmt.Sprint(death["queue"], death["reason"], death["original-expiration"]), "qrejected600000")
	}

	worker := h.connect()
	worker.declare("rpc", nil)
	requests := worker.consume("rpc", 0)
	for _, asker := range h.connectToEach() {
		replies, err := asker.Consume("amq.rabbitmq.reply-to", "", true, false, false, false, nil)
		succeed(t, err)
		asker.try("", "rpc", amqp091.Publishing{ReplyTo: "amq.rabbitmq.reply-to"})
		request := nextOf(t, requests)
		expectSame(t, "the asker", worker.counts(request.ReplyTo), "0 messages, 1 consumers")
		worker.try("", request.ReplyTo, amqp091.Publishing{Body: []byte("answer")})
		expectSame(t, "the reply", string(nextOf(t, replies).Body), "answer")
	}
}

func TestWideAMQPRefusesByName(t *testing.T) {
	h := startWideHost(t)
	c := h.connect()
	c.declare("q", nil)
	declare := func(autoDelete, exclusive bool, arguments amqp091.Table) func(*amqp091.Channel) error {
		return func(ch *amqp091.Channel) error {
			_, err := ch.QueueDeclare("", true, autoDelete, exclusive, false, arguments)
			return err
		}
	}
	consume := func(exclusive bool, arguments amqp091.Table) func(*amqp091.Channel) error {
		return func(ch *amqp091.Channel) error {
			_, err := ch.Consume("q", "", false, exclusive, false, false, arguments)
			return err
		}
	}
	for name, ask := range map[string]func(*amqp091.Channel) error{
		"exclusive queues":         declare(false, true, nil),
		"auto-delete queues":       declare(true, false, nil),
		"x-expires":                declare(false, false, amqp091.Table{"x-expires": 1000}),
		"x-single-active-consumer": declare(false, false, amqp091.Table{"x-single-active-consumer": true}),
		"x-message-ttl at 0":       declare(false, false, amqp091.Table{"x-message-ttl": 0}),
		"x-max-length or":          declare(false, false, amqp091.Table{"x-max-length": 0}),
		"x-max-length at 1":        declare(false, false, amqp091.Table{"x-max-length": 1}),
		"exclusive consumers":      consume(true, nil),
		"consumer priorities":      consume(false, amqp091.Table{"x-priority": 1}),
		"transactions":             (*amqp091.Channel).Tx,
		"a name or a binding key":  func(ch *amqp091.Channel) error { return ch.QueueBind("q", "\xff", "amq.direct", false, nil) },
		"a message's expiration at 0": func(ch *amqp091.Channel) error {
			closed := ch.NotifyClose(make(chan *amqp091.Error, 1))
			succeed(t, ch.Publish("", "q", false, false, amqp091.Publishing{Expiration: "0"}))
			return nextOf(t, closed)
		},
	} {
		ch, err := c.conn.Channel()
		succeed(t, err)
		err = ask(ch)
		expectException(t, err, "PRECONDITION_FAILED - a wide namespace cannot have "+name)
		expectException(t, err, slice.OneShard)
	}
	succeed(t, declare(false, false, nil)(c.Channel))

	_, err := h.server.Broker().Declarations().Apply(t.Context(), api.Definitions{
		Namespaces: []api.NamespaceDefinition{{Name: "new", NamespaceConfig: api.NamespaceConfig{Placement: api.Placement{Shards: 2}}}},
		Queues:     []api.QueueDefinition{{Namespace: "new", Name: "q", AMQP: &api.AMQPDeclaration{AutoDelete: true}}},
	}, api.ApplyOptions{DryRun: true})
	expectError(t, err, api.ErrInvalid, "cannot have auto-delete queues")
	_, err = amqp091.DialConfig("amqp://"+h.server.AMQPAddr(), amqp091.Config{Vhost: "wide/0/3"})
	expectException(t, err, "NOT_ALLOWED")
}

func TestAWideAMQPClientHasOneLoginAndOneConnection(t *testing.T) {
	s := startTenants(t, map[string]api.RoleConfig{"red": tenantRole("$user")})
	succeed(t, s.server.Broker().CreateNamespace(t.Context(), "red", api.Placement{Shards: amqpWidth}))
	ch, err := s.amqp("red", "red")
	succeed(t, err)
	succeed(t, ch.Confirm(false))
	c := wideClient{T: t, Channel: ch}
	c.declare("q", nil)
	deliveries := c.consume("q", 0)
	for range c.fillEach("q", "", 1) {
		nextOf(t, deliveries)
	}
	expectConnections(t, s.server, "amqp", "red  false")

	succeed(t, s.server.Broker().Accounts().DeleteUser(t.Context(), "red"))
	q, err := s.in("red").Queue(t.Context(), "q")
	succeed(t, err)
	eventually(t, "all that it held is back", func() bool {
		info, err := q.Info(t.Context())
		return err == nil && info.Counts.Pending == amqpWidth
	})
}

func TestWideAMQPGoesOnThroughTheLossOfANode(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	succeed(t, c.startThree().CreateNamespace(t.Context(), "wide", api.Placement{Shards: amqpWidth}))
	c.rest("a", "each node leads a slice", func(s jsonform.ClusterStatus) bool {
		leaders := map[string]bool{}
		for _, shard := range s.Shards[1:] {
			leaders[shard.Leader] = true
		}
		return leaders["a"] && leaders["b"] && leaders["c"]
	})
	const kept, lost = "a", "b"

	// Each client holds messages of every slice. Those whose own slice is on the lost node end with it.
	clients := wideHost{t, c.running[kept]}.connectToEach()
	clients[0].declare("q", nil)
	clients[1].declare("held", nil)
	succeed(t, clients[2].QueueBind("q", "k", "amq.direct", false, nil))
	owed := map[string]bool{}
	all := make(chan amqp091.Delivery, 1000)
	for i, client := range clients {
		for _, body := range client.fillEach("held", fmt.Sprint("held", i), 1) {
			_, found, err := client.Get("held", false)
			expectSame(t, "a get", fmt.Sprint(found, err), fmt.Sprint(true, nil))
			owed[body] = true
		}
	}
	for _, body := range clients[0].fillEach("q", "before", 20) {
		owed[body] = true
	}
	for _, client := range clients {
		deliveries := client.consume("q", 5)
		go func() {
			for d := range deliveries {
				all <- d
			}
		}()
	}
	eventually(t, "each has its prefetch", func() bool { return len(all) == 5*amqpWidth })

	c.stop(lost)
	eventually(t, "the lost slice's client is disconnected", func() bool {
		return slices.ContainsFunc(clients, func(c wideClient) bool { return c.conn.IsClosed() })
	})
	c.must(kept, "GET /ns/wide/queues/q", "")
	late := wideHost{t, c.running[kept]}.connect()
	for _, body := range late.fillEach("q", "after", 20) {
		owed[body] = true
	}
	for len(owed) > amqpWidth*amqpWidth {
		if d := nextOf(t, all); d.Ack(false) == nil {
			delete(owed, string(d.Body))
		}
	}
	// What the survivors hold of the lost slice is back too, and all else stays theirs until they close.
	for _, client := range clients {
		if !client.conn.IsClosed() {
			succeed(t, client.conn.Close())
		}
	}
	for held := late.consume("held", 0); len(owed) > 0; {
		d := nextOf(t, held)
		expectSame(t, "redelivered", d.Redelivered, true)
		delete(owed, string(d.Body))
	}
}

func TestAnAMQPClientOfAClusterHearsThatItsLeaderMayHaveChanged(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	c.startThree()
	leader := c.rest("a", "there is a leader", func(s jsonform.ClusterStatus) bool { return s.Shards[0].Leader != "" }).Shards[0].Leader
	conn, err := amqp091.Dial("amqp://" + c.running[leader].AMQPAddr())
	succeed(t, err)
	defer conn.Close()
	closed := conn.NotifyClose(make(chan *amqp091.Error, 1))
	c.stop(leader)
	expectException(t, nextOf(t, closed), "change of the shard's leader")
}
