package amqp

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/state"
)

func declare(t testing.TB, ch *amqp091.Channel, name string, arguments amqp091.Table) {
	t.Helper()
	_, err := ch.QueueDeclare(name, true, false, false, false, arguments)
	succeed(t, err)
}

func consume(t testing.TB, ch *amqp091.Channel, queue string) <-chan amqp091.Delivery {
	t.Helper()
	deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
	succeed(t, err)
	return deliveries
}

func send(t testing.TB, ch *amqp091.Channel, queue, body string) {
	t.Helper()
	succeed(t, ch.Publish("", queue, false, false, amqp091.Publishing{Body: []byte(body)}))
}

// counts returns a queue's, once the channel's connection has caught up.
func (d *door) counts(ch *amqp091.Channel, name string) api.Counts {
	d.Helper()
	succeed(d, ch.Qos(0, 0, true))
	q, err := d.Queue(d.Context(), name)
	succeed(d, err)
	info, err := q.Info(d.Context())
	succeed(d, err)
	return info.Counts
}

func TestPropertiesAndLargeBodiesArriveAsTheyWereSent(t *testing.T) {
	ch := startDoor(t, broker.Options{}).channel()
	declare(t, ch, "q", nil)
	sent := amqp091.Publishing{
		ContentType: "a", ContentEncoding: "b", DeliveryMode: 1, Priority: 77, CorrelationId: "\xff", ReplyTo: "\xfe", Expiration: "60000",
		MessageId: "e", Timestamp: time.Unix(1e9, 0), Type: "f", UserId: "guest", AppId: "g", Body: bytes.Repeat([]byte("0123456789"), 100_000),
		Headers: amqp091.Table{
			"": "no name", "int8": int8(-1), "int16": int16(-2), "int32": int32(-3), "int64": int64(-4), "float32": float32(0.5), "float64": 0.25,
			"decimal": amqp091.Decimal{Scale: 2, Value: 150}, "bytes": []byte{0, 255}, "time": time.Unix(5, 0), "void": nil, "bool": true,
			"nested": amqp091.Table{"list": []any{"x", amqp091.Table{}}},
		},
	}
	succeed(t, ch.Publish("", "q", false, false, sent))
	d := receive(t, consume(t, ch, "q"))
	got := amqp091.Publishing{
		Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode, Priority: d.Priority,
		CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId, Timestamp: d.Timestamp,
		Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
	}
	if !reflect.DeepEqual(got, sent) {
		t.Errorf("got %.80v", got)
	}
}

func TestOtherDoorsSeeHeadersKeysAndDelays(t *testing.T) {
	d := startDoor(t, broker.Options{})
	ch := d.channel()
	q, err := d.CreateQueue(t.Context(), "native", api.QueueConfig{Filters: []string{"orders/#"}})
	succeed(t, err)
	declare(t, ch, "native", nil)
	succeed(t, ch.Publish("amq.topic", "orders.later", false, false, amqp091.Publishing{Headers: amqp091.Table{"x-delay": int32(60_000)}}))
	succeed(t, ch.Publish("amq.topic", "orders.eu.created", false, false, amqp091.Publishing{
		Headers: amqp091.Table{"fanlog-key": "7", "n": 1.5, "list": []any{}}, ReplyTo: "answers", CorrelationId: "c",
	}))
	expect(t, "scheduled", d.counts(ch, "native").Scheduled, 1)
	pulled, err := q.Pull(t.Context(), api.PullOptions{})
	succeed(t, err)
	r := pulled[0]
	expect(t, "the record", fmt.Sprintf("%s %s %v %s %s", r.Topic, r.Key, r.Headers, r.ReplyTo, r.CorrelationID), "orders/eu/created 7 [{n 1.5}] answers c")

	result, err := d.Publish(t.Context(), api.Message{Topic: "orders/v1.2", Key: []byte("8"), Headers: api.Headers{{Key: "h", Value: "1"}}, Priority: 3, TTL: time.Minute})
	succeed(t, err)
	m := receive(t, consume(t, ch, "native"))
	expect(t, "the delivery", fmt.Sprintln(m.Exchange, m.RoutingKey, m.Headers, m.Priority, m.Expiration, m.MessageId), "amq.topic orders.v1/2 map[fanlog-key:8 h:1] 3 60000 "+result.ID.String()+"\n")
}

func TestAQueueOfAnotherDoorKeepsItsManners(t *testing.T) {
	d := startDoor(t, broker.Options{})
	ch := d.channel()
	_, err := d.CreateQueue(t.Context(), "native", api.QueueConfig{Lease: time.Millisecond, Grace: api.None, Backoff: api.Backoff{Initial: time.Hour}})
	succeed(t, err)
	deliveries := consume(t, ch, "native")
	for _, body := range []string{"held", "requeued", "rejected"} {
		send(t, ch, "native", body)
	}
	receive(t, deliveries)
	succeed(t, receive(t, deliveries).Nack(false, true))
	succeed(t, receive(t, deliveries).Reject(false))
	expect(t, "counts", d.counts(ch, "native"), api.Counts{Active: 1, Scheduled: 1, Failed: 1, TotalReceived: 3})
	_, err = d.channel().QueueDeclare("native", true, false, false, false, amqp091.Table{"x-max-length": int32(5)})
	expectCode(t, err, 406, "max_messages")
}

func expectCode(t testing.TB, err error, code int, text string) {
	t.Helper()
	if refusal, ok := err.(*amqp091.Error); !ok || refusal == nil || refusal.Code != code || !strings.Contains(refusal.Reason, text) { //nolint:errorlint // it is never wrapped
		t.Fatalf("got %v, want %d with %q", err, code, text)
	}
}

func TestARefusedPublishWithoutConfirmsClosesTheChannel(t *testing.T) {
	ch := startDoor(t, broker.Options{}).channel()
	closed := ch.NotifyClose(make(chan *amqp091.Error, 1))
	declare(t, ch, "small", amqp091.Table{"x-max-length": int32(1), "x-overflow": "reject-publish"})
	send(t, ch, "small", "1")
	send(t, ch, "small", "2")
	expectCode(t, receive(t, closed), 406, "full")
}

func TestATransactionIsAllOrNothing(t *testing.T) {
	d := startDoor(t, broker.Options{})
	ch := d.channel()
	declare(t, ch, "in", nil)
	declare(t, ch, "out", amqp091.Table{"x-max-length": int32(1), "x-overflow": "reject-publish"})
	send(t, ch, "in", "job")
	succeed(t, ch.Tx())
	succeed(t, receive(t, consume(t, ch, "in")).Ack(false))
	send(t, ch, "in", "next")
	send(t, ch, "out", "1")
	send(t, ch, "out", "2")
	expectCode(t, ch.TxCommit(), 406, "too small")
	ch = d.channel()
	if again := receive(t, consume(t, ch, "in")); string(again.Body) != "job" || !again.Redelivered {
		t.Errorf("got %+v", again)
	}
	expect(t, "received", d.counts(ch, "in").TotalReceived+d.counts(ch, "out").TotalReceived, 1)
}

func TestAnAMQPWorkerAnswersARequestOfAnotherDoor(t *testing.T) {
	d := startDoor(t, broker.Options{})
	ch := d.channel()
	declare(t, ch, "rpc", nil)
	requests := consume(t, ch, "rpc")
	go func() {
		r := <-requests
		_ = ch.Publish("", r.ReplyTo, false, false, amqp091.Publishing{CorrelationId: r.CorrelationId, Body: append(r.Body, '!')})
	}()
	reply, err := d.Request(t.Context(), api.Message{Queue: "rpc", Value: []byte("hello")})
	succeed(t, err)
	expect(t, "the reply", string(reply.Value), "hello!")
}

func TestTheDelayedExchangeRoutesByItsType(t *testing.T) {
	ch := startDoor(t, broker.Options{}).channel()
	for range 2 {
		succeed(t, ch.ExchangeDeclare("later", "x-delayed-message", true, false, false, false, amqp091.Table{"x-delayed-type": "fanout"}))
	}
	declare(t, ch, "q", nil)
	succeed(t, ch.QueueBind("q", "", "later", false, nil))
	for _, delay := range []int32{30, 0} {
		succeed(t, ch.Publish("later", "any", false, false, amqp091.Publishing{Headers: amqp091.Table{"x-delay": delay}}))
	}
	deliveries := consume(t, ch, "q")
	expect(t, "delays", fmt.Sprint(receive(t, deliveries).Headers, receive(t, deliveries).Headers), "map[x-delay:0] map[x-delay:30]")
}

func TestManyPublishersAndConsumersLoseNothing(t *testing.T) {
	const clients, each = 4, 2000
	d := startDoor(t, broker.Options{})
	declare(t, d.channel(), "q", nil)
	bodies := make(chan string, clients*each)
	var running sync.WaitGroup
	for client := range clients {
		out, in := d.channel(), d.channel()
		succeed(t, out.Confirm(false))
		succeed(t, in.Qos(1+client*50, 0, client%2 == 0))
		deliveries := consume(t, in, "q")
		go func() {
			for m := range deliveries {
				if m.DeliveryTag%7 == 0 {
					_ = m.Nack(false, true)
				} else if m.Ack(false) == nil {
					bodies <- string(m.Body)
				}
			}
		}()
		running.Go(func() {
			confirms := out.NotifyPublish(make(chan amqp091.Confirmation, each))
			for i := range each {
				_ = out.Publish("", "q", true, false, amqp091.Publishing{Body: fmt.Append(nil, client, i)}) // the confirms tell
			}
			for range each {
				if !(<-confirms).Ack {
					t.Error("a publish is not confirmed")
					return
				}
			}
		})
	}
	running.Wait()
	seen := map[string]bool{}
	for range clients * each {
		seen[receive(t, bodies)] = true
	}
	expect(t, "distinct messages", len(seen), clients*each)
}

func TestConsumersGetEqualSharesAndThoseWithAPriorityGetAll(t *testing.T) {
	ch := startDoor(t, broker.Options{}).channel()
	declare(t, ch, "q", nil)
	tags := make(chan string)
	for tag, priority := range map[string]int32{"a": 1, "b": 1, "c": 1, "low": 0} {
		deliveries, err := ch.Consume("q", tag, true, false, false, false, amqp091.Table{"x-priority": priority})
		succeed(t, err)
		go func() {
			for d := range deliveries {
				tags <- d.ConsumerTag
			}
		}()
	}
	const each = 100
	for range 3 * each {
		send(t, ch, "q", "")
	}
	counts := map[string]int{}
	for range 3 * each {
		counts[receive(t, tags)]++
	}
	// On a busy machine, one may come back too late for its turn.
	if min(counts["a"], counts["b"], counts["c"]) < each/4 || counts["low"] > each {
		t.Errorf("they got %v", counts)
	}
}

func TestAPowerCutKeepsWhatWasConfirmedAndWhatWasHeld(t *testing.T) {
	sim, saved := disk.NewSim(1), state.NewMemory(nil)
	d := startDoor(t, broker.Options{Disk: sim, State: saved})
	ch := d.channel()
	declare(t, ch, "q", nil)
	succeed(t, ch.QueueBind("q", "a.#.z", "amq.topic", false, nil))
	_, err := ch.QueueDeclare("private", false, false, true, false, nil)
	succeed(t, err)
	succeed(t, ch.Confirm(false))
	for _, body := range []string{"held", "pending"} {
		confirm, err := ch.PublishWithDeferredConfirm("amq.topic", "a.z", false, false, amqp091.Publishing{Body: []byte(body)})
		succeed(t, err)
		expect(t, "confirmed", confirm.Wait(), true)
		if body == "held" {
			_, _, err = ch.Get("q", false)
			succeed(t, err)
		}
	}
	sim.Cut()
	d.crashed = true
	d.stop()

	d = startDoor(t, broker.Options{Disk: sim.Reboot(), State: saved})
	ch = d.channel()
	succeed(t, ch.Publish("amq.topic", "a.b.z", false, false, amqp091.Publishing{Body: []byte("new")}))
	deliveries := consume(t, ch, "q")
	for _, want := range []string{"held true", "pending false", "new false"} {
		m := receive(t, deliveries)
		expect(t, "the next", fmt.Sprintf("%s %t", m.Body, m.Redelivered), want)
	}
	_, err = ch.QueueDeclarePassive("private", false, false, false, false, nil)
	expectCode(t, err, 404, "private")
}

func TestAFullDiskBlocksThePublisherUntilThereIsRoom(t *testing.T) {
	sim := disk.NewSim(1)
	d := startDoor(t, broker.Options{Disk: sim, State: state.NewMemory(nil), MinFree: 1 << 20})
	conn := dial(t, "amqp://"+d.address)
	ch, blocked := openChannel(t, conn), conn.NotifyBlocked(make(chan amqp091.Blocking, 2))
	sim.SetCapacity(sim.Used() + 1<<19)
	declare(t, ch, "q", nil)
	succeed(t, ch.Confirm(false))
	confirm, err := ch.PublishWithDeferredConfirm("", "q", false, false, amqp091.Publishing{})
	succeed(t, err)
	expect(t, "the notice", receive(t, blocked), amqp091.Blocking{Active: true, Reason: "low on disk"})
	sim.SetCapacity(-1)
	expect(t, "still blocked", receive(t, blocked).Active, false)
	expect(t, "confirmed", confirm.Wait(), true)
}

func TestAShutdownTellsEachClientWhy(t *testing.T) {
	d := startDoor(t, broker.Options{})
	closed := dial(t, "amqp://"+d.address).NotifyClose(make(chan *amqp091.Error, 1))
	succeed(t, d.server.Shutdown(context.Background()))
	expectCode(t, receive(t, closed), 320, "shutdown")
}

func BenchmarkPublishWithConfirms(b *testing.B) {
	for _, queues := range []int{1, 10} {
		b.Run(fmt.Sprint(queues, " queues"), func(b *testing.B) {
			d := startDoor(b, broker.Options{Dir: b.TempDir()})
			setup := d.channel()
			for i := range queues {
				declare(b, setup, fmt.Sprint("q", i), nil)
				succeed(b, setup.QueueBind(fmt.Sprint("q", i), "", "amq.fanout", false, nil))
			}
			c := dialRaw(b, d.address, 0)
			c.send(beginMethod(nil, 1, confirmSelect).bit(false).end())
			one := beginMethod(nil, 1, basicPublish).short(0).shortString("amq.fanout").shortString("key").bit(false).end()
			const window = 500
			frames := bytes.Repeat(content{"\x10\x00\x02", make([]byte, 100)}.append(one, 1, minFrameBytes), window)
			b.ResetTimer()
			for sent, confirmed := 0, 0; confirmed < b.N; confirmed = int(c.await(basicAck).LongLong()) {
				for ; sent < b.N && sent < confirmed+4*window; sent += window {
					c.send(frames)
				}
			}
		})
	}
}
