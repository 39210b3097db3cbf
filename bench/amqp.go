package main

import (
	"fmt"

	"github.com/fanlog/fanlog/bench/contestant"
)

// amqpRows drive fanlog and RabbitMQ with the same code. The target holds beside
// both types of queue, and so beside the better one.
func amqpRows() []row {
	at := func(queues int) row {
		w := mixed()
		w.Readers = queues
		entries := ofMixed(each(deliveryRate(w, queueWindow(w)), contestant.FanlogByAMQP, contestant.RabbitQuorum, contestant.RabbitClassic))
		aim(entries, target{floor: 5, goal: 15}, contestant.RabbitQuorum, contestant.RabbitClassic)
		return row{fmt.Sprint("amqp-", queues), fmt.Sprintf("mixed AMQP publish with confirms, consume, ack: 1 to %d, in deliveries", queues), perSecond, entries}
	}
	return []row{at(1), at(10)}
}
