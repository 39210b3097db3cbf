package amqp

import (
	"fmt"
	"runtime"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/test/capped"
)

func TestAChannelDoesNotKeepItsLastMessagesLargeProperties(t *testing.T) {
	const channels = 40
	d := startDoor(t, broker.Options{})
	conn, headers := dial(t, "amqp://"+d.address), amqp091.Table{}
	for n := range 3000 {
		headers[fmt.Sprint(n)] = true
	}
	runtime.GC()
	before := capped.LiveBytes()
	for range channels {
		ch := openChannel(t, conn)
		succeed(t, ch.Publish("", "nowhere", false, false, amqp091.Publishing{Headers: headers}))
		succeed(t, ch.Qos(0, 0, false))
	}
	runtime.GC()
	if each := (capped.LiveBytes() - before) / channels; each > 100<<10 { // half of that is the journal, which is in memory
		t.Errorf("a channel keeps %d bytes", each)
	}
}

func TestManyDeliveriesAreRequeuedInSteps(t *testing.T) {
	const count = 45_000
	d := startDoor(t, broker.Options{})
	_, err := d.CreateQueue(t.Context(), "q", api.QueueConfig{Filters: []string{"t"}, Order: api.OrderKey, Backoff: api.Backoff{Initial: api.None}})
	succeed(t, err)
	batch := make([]api.Message, count)
	for n := range batch {
		batch[n] = api.Message{Topic: "t", Key: fmt.Append(nil, n)}
	}
	_, err = d.PublishBatch(t.Context(), batch)
	succeed(t, err)
	ch := d.channel()
	deliveries := consume(t, ch, "q")
	for range count {
		receive(t, deliveries)
	}
	d.broker.Shard().ResetHolds()
	succeed(t, ch.Close())
	if steps := d.broker.Shard().Holds().Steps; steps > count*3/4 {
		t.Errorf("the lock was held for %d steps", steps)
	}
	expect(t, "pending", d.counts(d.channel(), "q").Pending, count)
}

func TestAnOpenTransactionGivesItsMemoryUpToOthers(t *testing.T) {
	d := startDoor(t, broker.Options{Limits: api.Limits{ValueBytes: 1 << 20, RequestBytes: 2 << 20, BufferedBytes: 8 << 20}})
	conn := dial(t, "amqp://"+d.address)
	ch, closed := openChannel(t, conn), conn.NotifyClose(make(chan *amqp091.Error, 1))
	succeed(t, ch.Tx())
	for range 7 {
		send(t, ch, "nowhere", string(make([]byte, 500<<10)))
	}
	succeed(t, ch.Qos(0, 0, false))
	other := budget.Account{Pool: d.broker.Buffers()}
	defer other.Close()
	succeed(t, other.Await(t.Context(), 5<<20))
	_ = receive(t, closed)
}

func TestIdleConsumersLeaveHalfOfTheMemory(t *testing.T) {
	d := startDoor(t, broker.Options{Limits: api.Limits{ValueBytes: 1 << 18, RequestBytes: 1 << 19, BufferedBytes: 2 << 20}})
	ch := d.channel()
	declare(t, ch, "q", nil)
	var err error
	for n := 0; n < 1000 && err == nil; n++ {
		_, err = ch.Consume("q", "", false, false, false, false, nil)
	}
	if peak := d.broker.Buffers().Usage().Peak; err == nil || peak > 1<<20+budget.Free {
		t.Errorf("the consumers have held %d bytes: %v", peak, err)
	}
}
