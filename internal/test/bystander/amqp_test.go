package bystander

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/fanlog/fanlog/api"
)

// amqpClasses names the methods of each class by their tens, from 10 on.
var amqpClasses = map[byte]string{
	10: "connection start secure tune open close blocked update-secret",
	20: "channel open flow alert close",
	30: "access request",
	40: "exchange declare delete bind unbind",
	50: "queue declare bind purge delete unbind",
	60: "basic qos consume cancel publish return deliver get ack reject recover-async recover nack",
	85: "confirm select",
	90: "tx select commit rollback",
}

// amqpMethods tries each number, since the protocol has no way to ask. A method that has no name above is given by that.
func amqpMethods(s *stage) (served []string) {
	var mu sync.Mutex
	var trying sync.WaitGroup
	for class, names := range amqpClasses {
		for tens := byte(1); tens <= 15; tens++ {
			name, c := fmt.Sprintf("%d.%d0", class, tens), s.dial(s.AMQPAddr())
			if words := strings.Fields(names); int(tens) < len(words) {
				name = words[0] + "." + words[tens]
			}
			trying.Go(func() {
				answer := c.tryAMQP(string([]byte{0, class, 0, 10 * tens}))
				mu.Lock()
				defer mu.Unlock()
				if !strings.Contains(answer, "unimplemented method") && !strings.Contains(answer, "unexpected method") {
					served = append(served, name)
				}
			})
		}
	}
	trying.Wait()
	return served
}

// tryAMQP sends a method on a new connection, and returns all that comes until that is closed.
func (c *conn) tryAMQP(method string) string {
	defer c.Close()
	channel := uint16(1)
	if method[1] == 10 {
		channel = 0
	}
	_, _ = c.Write(slices.Concat(amqpOpen(), amqpFrame(1, channel, method), amqpFrame(1, 0, "\x00\x0a\x00\x32\x00\xc8\x00\x00\x00\x00\x00"))) // the answer tells
	_ = c.CloseWrite()
	answer, _ := io.ReadAll(c.in)
	return string(answer)
}

// rawMethod is for one that the client library does not send.
func rawMethod(name, method string) call {
	return call{covers: name, run: func(s *stage) error {
		if answer := s.dial(s.AMQPAddr()).tryAMQP(method); !strings.Contains(answer, "\x00\x0a\x00\x33") {
			return fmt.Errorf("the connection has not closed in order: %q", answer)
		}
		return nil
	}}
}

var amqpCalls = []call{
	rawMethod("access.request", "\x00\x1e\x00\x0a\x00\x00"),
	rawMethod("basic.recover-async", "\x00\x3c\x00\x64\x01"),
	rawMethod("connection.update-secret", "\x00\x0a\x00\x46\x00\x00\x00\x05guest\x00"),
	method("channel.flow", func(_ *stage, ch *amqp091.Channel) error { return ch.Flow(true) }),
	method("basic.qos", func(_ *stage, ch *amqp091.Channel) error { return ch.Qos(1<<16-1, 0, true) }),
	method("tx.select", func(_ *stage, ch *amqp091.Channel) error { return ch.Tx() }),
	method("confirm.select", func(_ *stage, ch *amqp091.Channel) error {
		return errors.Join(ch.Confirm(false), publishMany(ch, many()))
	}),
	{covers: "channel.open", run: func(s *stage) error { return s.withMostChannels(nil) }},
	{covers: "connection.close", run: func(s *stage) error { return s.withMostChannels(amqp091.Table{"x-expires": 60_000}) }},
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
		closed := ch.NotifyClose(make(chan *amqp091.Error, 1))
		err = errors.Join(run(s, ch), ch.Qos(0, 0, false), conn.Close())
		if reason := <-closed; reason != nil {
			return reason
		}
		return err
	}}
}

// withMostChannels opens them and closes their connection. Given arguments, many have an exclusive queue.
func (s *stage) withMostChannels(arguments amqp091.Table) error {
	conn, err := amqp091.Dial("amqp://" + s.AMQPAddr())
	s.must(err)
	for n := 0; n < min(2047, 2*many()) && err == nil; n++ {
		var ch *amqp091.Channel
		ch, err = conn.Channel()
		if err == nil && arguments != nil {
			_, err = ch.QueueDeclare("", false, false, true, false, arguments)
		}
	}
	return errors.Join(err, conn.Close())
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

// amqpOpen logs in and opens a channel, without waiting for any answer.
func amqpOpen() []byte {
	return slices.Concat([]byte("AMQP\x00\x00\x09\x01"),
		amqpFrame(1, 0, "\x00\x0a\x00\x0b\x00\x00\x00\x00\x05PLAIN\x00\x00\x00\x0c\x00guest\x00guest\x00"),
		amqpFrame(1, 0, "\x00\x0a\x00\x1f\x00\x00\x00\x00\x00\x00\x00\x00"),
		amqpFrame(1, 0, "\x00\x0a\x00\x28\x01/\x00\x00"),
		amqpFrame(1, 1, "\x00\x14\x00\x0a\x00"))
}

// amqpPublish is for that channel, and for a queue that does not exist.
func amqpPublish(bytes int) []byte {
	header := binary.BigEndian.AppendUint64([]byte("\x00\x3c\x00\x00"), uint64(bytes))
	frames := slices.Concat(amqpFrame(1, 1, "\x00\x3c\x00\x28\x00\x00\x00\x07nowhere\x00"), amqpFrame(2, 1, string(header)+"\x00\x00"))
	for piece := range slices.Chunk(make([]byte, bytes), 64<<10) {
		frames = append(frames, amqpFrame(3, 1, string(piece))...)
	}
	return frames
}

func amqpConsume(queue string) []byte {
	return slices.Concat(amqpOpen(), amqpFrame(1, 1, "\x00\x3c\x00\x14\x00\x00"+string(rune(len(queue)))+queue+"\x00\x00\x00\x00\x00\x00"))
}
