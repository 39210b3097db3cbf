package bystander

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/fanlog/fanlog/api"
)

// amqpMethods are those of AMQP 0-9-1 and of RabbitMQ that make the broker work.
func amqpMethods(*stage) []string {
	return strings.Fields(`exchange.declare exchange.delete exchange.bind exchange.unbind queue.declare queue.bind queue.unbind queue.purge queue.delete
		basic.publish basic.consume basic.cancel basic.get basic.ack basic.nack basic.reject basic.recover tx.commit tx.rollback channel.close`)
}

var amqpCalls = []call{
	method("exchange.declare", func(_ *stage, ch *amqp091.Channel) error {
		return ch.ExchangeDeclare("x", "topic", true, false, false, false, nil)
	}),
	method("queue.declare", func(_ *stage, ch *amqp091.Channel) (err error) {
		for _, name := range numbered("own-%d", many()) {
			_, refusal := ch.QueueDeclare(name, false, false, true, true, nil)
			err = errors.Join(err, refusal)
		}
		return err
	}),
	method("queue.bind", func(s *stage, ch *amqp091.Channel) (err error) {
		for _, name := range numbered("fan-%d", many()) {
			err = errors.Join(err, ch.QueueBind(name, "#.a.#", "x", true, nil))
		}
		for _, key := range numbered("#.%d.#.z", s.limits.Filters) {
			err = errors.Join(err, ch.QueueBind("filtered", key, "amq.topic", true, nil))
		}
		return err
	}),
	method("exchange.bind", func(_ *stage, ch *amqp091.Channel) error { return ch.ExchangeBind("x", "", "amq.fanout", false, nil) }),
	method("basic.publish", func(s *stage, ch *amqp091.Channel) error {
		return ch.Publish("x", "a", true, false, amqp091.Publishing{Body: []byte(s.expand("$value"))})
	}),
	method("basic.publish", func(s *stage, ch *amqp091.Channel) error { return publishMany(ch, s.mostMessages()) }),
	method("tx.commit", func(s *stage, ch *amqp091.Channel) error {
		return errors.Join(ch.Tx(), publishMany(ch, s.mostMessages()/5), ch.TxCommit())
	}),
	method("tx.rollback", func(s *stage, ch *amqp091.Channel) error {
		return errors.Join(ch.Tx(), publishMany(ch, s.mostMessages()/5), ch.TxRollback())
	}),
	method("basic.get", func(_ *stage, ch *amqp091.Channel) error {
		_, _, err := ch.Get("large", false)
		return err
	}),
	holding("basic.consume", func(*amqp091.Channel) error { return nil }),
	holding("basic.cancel", func(ch *amqp091.Channel) error { return ch.Cancel("c", false) }),
	holding("basic.reject", func(ch *amqp091.Channel) error { return ch.Reject(1, false) }),
	holding("basic.nack", func(ch *amqp091.Channel) error { return errors.Join(ch.Cancel("c", false), ch.Nack(0, true, true)) }),
	holding("basic.recover", func(ch *amqp091.Channel) error { return errors.Join(ch.Cancel("c", false), ch.Recover(true)) }), //nolint:staticcheck // clients still send it
	holding("channel.close", func(*amqp091.Channel) error { return nil }),
	holding("basic.ack", func(ch *amqp091.Channel) error { return ch.Ack(0, true) }),
	method("queue.purge", func(_ *stage, ch *amqp091.Channel) error {
		_, err := ch.QueuePurge("spare", false)
		return err
	}),
	method("queue.unbind", func(_ *stage, ch *amqp091.Channel) error {
		return ch.QueueUnbind("filtered", "#.1.#.z", "amq.topic", nil)
	}),
	method("exchange.unbind", func(_ *stage, ch *amqp091.Channel) error { return ch.ExchangeUnbind("x", "", "amq.fanout", false, nil) }),
	method("exchange.delete", func(_ *stage, ch *amqp091.Channel) error { return ch.ExchangeDelete("x", false, false) }),
	method("queue.delete", func(_ *stage, ch *amqp091.Channel) error {
		_, err := ch.QueueDelete("filtered", false, false, false)
		return err
	}),
}

// method runs on a connection of its own, whose close waits for all that it has sent.
func method(name string, run func(*stage, *amqp091.Channel) error) call {
	return call{covers: name, run: func(s *stage) error {
		conn, err := amqp091.Dial("amqp://" + s.AMQPAddr())
		s.must(err)
		ch, err := conn.Channel()
		s.must(err)
		return errors.Join(run(s, ch), ch.Qos(0, 0, false), conn.Close())
	}}
}

// holding runs once the channel has many deliveries unacknowledged.
func holding(name string, run func(*amqp091.Channel) error) call {
	return method(name, func(s *stage, ch *amqp091.Channel) error {
		q, err := s.Broker().Queue(s.t.Context(), "small")
		s.must(err)
		// Each call gives the messages back, which must not use up their attempts.
		s.must(q.Alter(s.t.Context(), func(c *api.QueueConfig) error { c.MaxAttempts, c.Backoff.Initial = api.None, api.None; return nil }))
		deliveries, err := ch.Consume("small", "c", false, false, false, false, nil)
		if err != nil {
			return err
		}
		for range fillers() - 1 {
			<-deliveries
		}
		return run(ch)
	})
}

// publishMany gives neighbours different routing keys, so that none is routed with another.
func publishMany(ch *amqp091.Channel, count int) (err error) {
	for i := 0; i < count && err == nil; i++ {
		err = ch.Publish("amq.fanout", fmt.Sprint("a.", i), false, false, amqp091.Publishing{})
	}
	return err
}

func amqpFrame(kind byte, channel uint16, payload string) []byte {
	frame := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16([]byte{kind}, channel), uint32(len(payload)))
	return append(append(frame, payload...), 0xce)
}

// amqpConsume logs in, opens a channel and consumes from a queue, without waiting for any answer.
func amqpConsume(queue string) []byte {
	return slices.Concat([]byte("AMQP\x00\x00\x09\x01"),
		amqpFrame(1, 0, "\x00\x0a\x00\x0b\x00\x00\x00\x00\x05PLAIN\x00\x00\x00\x0c\x00guest\x00guest\x00"),
		amqpFrame(1, 0, "\x00\x0a\x00\x1f\x00\x00\x00\x00\x00\x00\x00\x00"),
		amqpFrame(1, 0, "\x00\x0a\x00\x28\x01/\x00\x00"),
		amqpFrame(1, 1, "\x00\x14\x00\x0a\x00"),
		amqpFrame(1, 1, "\x00\x3c\x00\x14\x00\x00"+string(rune(len(queue)))+queue+"\x00\x00\x00\x00\x00\x00"))
}
