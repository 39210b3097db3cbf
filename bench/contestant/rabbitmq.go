package contestant

import (
	"context"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// RabbitQuorum and RabbitClassic are one node of RabbitMQ, with either type of queue.
var (
	RabbitQuorum = &Contestant{
		Name:       "rabbitmq-quorum",
		Durability: "fsync, then ack",
		Method: "Quorum queues on a fanout exchange, and the narrower ones on a topic exchange that is bound to it. Through amqp091-go: persistent messages, " +
			"confirms awaited after each batch, a prefetch of 2,000 and one multiple ack for each batch, which nothing answers. " +
			"The topic is the routing key, and the key goes in front of the value.",
		locate: findRabbit,
		driver: rabbitDriver{queueArguments: quorumQueues},
	}
	RabbitClassic = &Contestant{
		Name:       "rabbitmq-classic",
		Durability: "written or consumed, then ack",
		Method:     "As rabbitmq-quorum, with durable classic queues of version 2.",
		locate:     findRabbit,
		driver:     rabbitDriver{queueArguments: classicQueues},
	}
)

var (
	quorumQueues  = amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum}
	classicQueues = amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeClassic, amqp.QueueVersionArg: 2}
)

const (
	// A fanout exchange spares RabbitMQ the matching for queues that want everything.
	wideExchange, narrowExchange = "amq.fanout", "amq.topic"
	// rabbitPrefetch lets one batch arrive while the one before is acknowledged.
	rabbitPrefetch = 2000
)

type rabbitDriver struct {
	queueArguments amqp.Table
	lean           bool // see leanAMQPConn
}

func (d rabbitDriver) dial(ctx context.Context, address string) (Conn, error) {
	conn, err := amqp.DialConfig("amqp://"+address, amqp.Config{Heartbeat: Patience, Dial: amqp.DefaultDial(Patience)})
	if err != nil {
		return nil, err
	}
	channel, err := conn.Channel()
	if err == nil {
		err = channel.Confirm(false)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	c := &rabbitConn{rabbitDriver: d, conn: conn, channel: channel}
	if d.lean {
		return dialLean(ctx, address, c)
	}
	return c, nil
}

type rabbitConn struct {
	rabbitDriver
	conn     *amqp.Connection
	channel  *amqp.Channel
	bodies   bodyBuffer
	confirms []*amqp.DeferredConfirmation
}

func (c *rabbitConn) Close() { _ = c.conn.CloseDeadline(time.Now().Add(time.Second)) }

func (c *rabbitConn) Declare(_ context.Context, l Layout) error {
	for n := range l.AllReaders() {
		if _, err := c.channel.QueueDeclare(l.ReaderName(n), true, false, false, false, c.queueArguments); err != nil {
			return err
		}
		exchange := wideExchange
		if l.IsNarrow(n) {
			exchange = narrowExchange
		}
		if err := c.channel.QueueBind(l.ReaderName(n), l.filter(n, ".", "*", "#"), exchange, false, nil); err != nil {
			return err
		}
	}
	if !l.Narrow {
		return nil
	}
	return c.channel.ExchangeBind(narrowExchange, "", wideExchange, false, nil)
}

func (c *rabbitConn) Publish(ctx context.Context, l Layout, messages []Message) error {
	c.bodies.reset()
	c.confirms = c.confirms[:0]
	for _, m := range messages {
		publishing := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: c.bodies.pack(l, m)}
		confirm, err := c.channel.PublishWithDeferredConfirm(wideExchange, l.subject(m), false, false, publishing)
		if err != nil {
			return err
		}
		c.confirms = append(c.confirms, confirm)
	}
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	for _, confirm := range c.confirms {
		accepted, err := confirm.WaitContext(ctx)
		if err != nil {
			return err
		}
		if !accepted {
			return errors.New("a publish was not confirmed")
		}
	}
	return nil
}

func (c *rabbitConn) Stored(_ context.Context, l Layout) (int64, error) {
	q, err := c.channel.QueueDeclarePassive(l.ReaderName(0), true, false, false, false, c.queueArguments)
	return int64(q.Messages), err
}

func (c *rabbitConn) Reader(_ context.Context, l Layout, n int) (Reader, error) {
	if err := c.channel.Qos(rabbitPrefetch, 0, false); err != nil {
		return nil, err
	}
	deliveries, err := c.channel.Consume(l.ReaderName(n), "", false, false, false, false, nil)
	return func(ctx context.Context, limit int, see func(Received)) (func() error, error) {
		ctx, cancel := context.WithTimeout(ctx, Patience)
		defer cancel()
		var last uint64
		for range limit {
			select {
			case d, open := <-deliveries:
				if !open {
					return nil, amqp.ErrClosed
				}
				see(l.unpack(d.RoutingKey, d.Body))
				last = d.DeliveryTag
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		return func() error { return c.channel.Ack(last, true) }, nil
	}, err
}
