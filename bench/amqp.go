package main

import (
	"fmt"

	"github.com/fanlog/fanlog/bench/contestant"
)

// amqpRows drive fanlog and RabbitMQ with the same code. The target holds beside both types of queue,
// and so beside the better one. It is for a lean client, since amqp091-go takes twice the CPU of
// fanlog, on the same processors. The last row shows what is left with that.
func amqpRows() []row {
	title := func(queues int) string {
		return fmt.Sprintf("mixed AMQP publish with confirms, consume, ack: 1 to %d, in deliveries", queues)
	}
	among := func(queues int, contestants ...*contestant.Contestant) []entry {
		w := mixed()
		w.Readers = queues
		return ofMixed(each(deliveryRate(w, queueWindow(w)), contestants...))
	}
	at := func(queues int) row {
		entries := among(queues, contestant.LeanFanlogByAMQP, contestant.LeanRabbitQuorum, contestant.LeanRabbitClassic)
		aim(entries, target{floor: 5, goal: 15}, contestant.LeanRabbitQuorum, contestant.LeanRabbitClassic)
		return row{fmt.Sprint("amqp-", queues), title(queues), perSecond, entries}
	}
	library := row{"amqp-library", title(1) + ", through amqp091-go", perSecond, among(1, contestant.FanlogByAMQP, contestant.RabbitQuorum)}
	return []row{at(1), at(10), library}
}
