package amqp

import (
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/fanlog/fanlog/internal/broker"
)

func TestAConsumerGetsWhatWasPublishedBeforeItsCancel(t *testing.T) {
	ch := startDoor(t, broker.Options{}).channel()
	declare(t, ch, "q", nil)
	const published = 20
	for range 30 {
		deliveries, err := ch.Consume("q", "brief", true, false, false, false, nil)
		succeed(t, err)
		for range published {
			send(t, ch, "q", "")
		}
		succeed(t, ch.Cancel("brief", false))
		got := 0
		for range deliveries {
			got++
		}
		expect(t, "deliveries", got, published)
	}
}

func TestAConsumerWithoutAcksWaitsWhileTheChannelsPrefetchIsUsedUp(t *testing.T) {
	ch := startDoor(t, broker.Options{}).channel()
	succeed(t, ch.Qos(1, 0, true))
	for _, name := range []string{"acked", "free"} {
		declare(t, ch, name, nil)
		send(t, ch, name, name)
	}
	held := receive(t, consume(t, ch, "acked"))
	free, err := ch.Consume("free", "", true, false, false, false, nil)
	succeed(t, err)
	q, err := ch.QueueDeclarePassive("free", true, false, false, false, nil)
	succeed(t, err)
	expect(t, "waiting messages", q.Messages, 1)
	succeed(t, held.Ack(false))
	expect(t, "body", string(receive(t, free).Body), "free")
}

func TestALengthLimitOfZeroIsTheReasonOfItsDeadLetters(t *testing.T) {
	ch := startDoor(t, broker.Options{}).channel()
	declare(t, ch, "dead", nil)
	declare(t, ch, "q", amqp091.Table{"x-max-length": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
	send(t, ch, "q", "")
	reason, _ := receive(t, consume(t, ch, "dead")).Headers["x-first-death-reason"].(string)
	expect(t, "reason", reason, "maxlen")
}
