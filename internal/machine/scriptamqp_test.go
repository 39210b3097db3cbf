package machine_test

import (
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
)

func createExchange(_ *driver, c *command) machine.Op {
	return &machine.CreateExchangeOp{Name: c.word(), Namespace: c.namespace(), Config: api.ExchangeConfig{
		Type: api.ExchangeType(c.text("type")), Alternate: c.text("alternate"), AutoDelete: c.flag("auto-delete"),
	}}
}

func deleteExchange(_ *driver, c *command) machine.Op {
	return &machine.DeleteExchangeOp{Name: c.word(), Namespace: c.namespace().Name, IfUnused: c.flag("if-unused")}
}

// bind reads the source, and then a queue or an exchange.
func bind(add bool) func(*driver, *command) machine.Op {
	return func(_ *driver, c *command) machine.Op {
		binding := machine.Binding{Source: c.word(), Queue: c.text("queue"), Exchange: c.text("exchange"), Key: c.text("key")}
		return &machine.BindOp{Namespace: c.namespace(), Binding: binding, Add: add, Limit: c.numberOr("limit", 100)}
	}
}

func declareQueue(_ *driver, c *command) machine.Op {
	op := &machine.DeclareQueueOp{Declaration: machine.Declaration{Owner: uint64(c.number("owner"))}}
	op.Name, op.Namespace, op.Config = c.word(), c.namespace(), queueConfig(c, api.QueueConfig{Kind: api.KindClassic})
	return op
}

func dropQueue(d *driver, c *command) machine.Op {
	return &machine.DropQueueOp{Queue: d.queueID(c, c.word()), IfEmpty: c.flag("if-empty")}
}

func hold(d *driver, c *command) machine.Op {
	name := c.word()
	c.report = func(r *machine.Result) { d.notePulled(name, r.Pulled) }
	return &machine.PullOp{Queue: d.queueID(c, name), Consumer: "channel", Limit: c.numberOr("limit", 100), Terms: queue.Terms{Held: true}}
}

// transact reads a queue and the messages to ack or to reject, and then those to publish.
func transact(d *driver, c *command) machine.Op {
	name, op := c.word(), &machine.TransactionOp{Answered: true}
	for i, verb := range []queue.Verb{queue.Complete, queue.Reject} {
		if messages := c.list(strings.Fields("ack reject")[i]); messages != nil {
			settlement := queue.Settlement{Verb: verb, Receipts: d.ranges(c, name, messages)}
			op.Settlements = append(op.Settlements, machine.QueueSettlement{Queue: d.queueID(c, name), Settlement: settlement})
		}
	}
	if c.lines != nil {
		op.Publish = d.publish(c)
	}
	return op
}
