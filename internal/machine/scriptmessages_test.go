package machine_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table/dedup"
	"github.com/fanlog/fanlog/internal/storage/envelope"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// This file alone knows how operations carry messages, and how queues refer to them.

// message is a record with what a publish says of it.
type message struct {
	record.Record
	partition int
	required  bool
	// onward says that the partition is another slice's.
	onward bool
	// request is its own, in a merged publish.
	request dedup.RequestID
}

// readMessages reads lines of a topic and a value. The value "-" is empty, and count=3 makes m1, m2 and m3 of m.
func readMessages(lines []*command) (messages []message) {
	for _, c := range lines {
		name := strings.TrimPrefix(c.word(), "-")
		m := message{partition: c.number("partition"), required: c.flag("required"), Record: record.Record{
			Topic: c.name, Value: []byte(name),
			Queue: c.text("queue"), From: c.text("from"), User: c.text("user"), DedupID: c.text("dedup"),
			DeliverAfter: c.duration("delay"), TTL: c.duration("ttl"), Priority: uint8(c.number("priority")),
			Envelope: envelope.Of(&api.Message{Retain: c.flag("retain"), Envelope: envelope.New(uint8(c.numberOr("qos", 2)), nil)}),
		}}
		if c.has("client") {
			m.request = requestOf(c)
		}
		if c.has("onward") {
			m.onward, m.partition = true, c.number("onward")
		}
		if c.has("key") {
			m.Key = []byte(c.text("key"))
		}
		if c.has("due") {
			m.DeliverAt = origin.Add(c.duration("due"))
		}
		if header := c.list("header"); header != nil {
			m.Headers = api.Headers{{Key: header[0], Value: header[1]}}
		}
		if !c.has("count") {
			messages = append(messages, m)
		}
		for i := range c.number("count") {
			m.Value = []byte(name + strconv.Itoa(i+1))
			messages = append(messages, m)
		}
	}
	return messages
}

// publish makes the operation for the messages under a command.
func (d *driver) publish(c *command) *machine.PublishOp {
	return d.publishOf(c, readMessages(c.lines))
}

func requestOf(c *command) dedup.RequestID {
	return dedup.RequestID{ID: uint64(c.number("client")), Sequence: uint64(c.number("request")), Unanswered: uint64(c.number("unanswered"))}
}

func merge(d *driver, c *command) machine.Op {
	messages := readMessages(c.lines)
	op := &machine.MergedOp{PublishOp: *d.publishOf(c, messages)}
	for _, m := range messages {
		op.Requests = append(op.Requests, m.request)
	}
	return op
}

// publishOf also has the command report what became of each message.
func (d *driver) publishOf(c *command, messages []message) *machine.PublishOp {
	op := &machine.PublishOp{Namespace: c.namespace(), Count: len(messages), Ahead: c.duration("ahead")}
	if c.has("client") {
		op.Request = requestOf(c)
	}
	var builders []*record.Builder
	for place, m := range messages {
		var source record.Source
		if topic, created := d.machine.Catalog().Namespace(op.Namespace.Name).Storing(m.Topic); created && m.Queue == "" {
			source = topic.Source(m.partition)
		}
		if m.onward {
			source = record.Source{Log: machine.OnwardLog, Partition: uint32(m.partition)}
		}
		i := slices.IndexFunc(op.Parts, func(p machine.Part) bool { return p.Source == source })
		if i < 0 {
			i, op.Parts, builders = len(op.Parts), append(op.Parts, machine.Part{Source: source}), append(builders, new(record.Builder))
			builders[i].Start(nil)
		}
		m.Place = place
		builders[i].Add(&m.Record)
		if m.required {
			op.Required = append(op.Required, place)
		}
		if m.DedupID != "" {
			op.DedupWindow = dedupWindow
		}
		op.Retains = op.Retains || envelope.Retain(m.Envelope)
	}
	for i, builder := range builders {
		op.Parts[i].Body = builder.Finish(api.CompressionNone)
	}
	c.report = func(r *machine.Result) { d.printPublished(messages, r.Published) }
	return op
}

// delivery is a message's name with a prime for each time that the queue has handed it out before: a, a', and so on.
type delivery struct{ queue, name string }

type receipt struct {
	id  api.Receipt
	seq queue.DeliverySeq
}

// eachGranted visits the messages of a grant.
func eachGranted(grant queue.Grant, visit func(queue.Ref, queue.DeliverySeq)) {
	for i := range int(grant.Count) {
		visit(grant.Ref(i), grant.DeliverySeq+queue.DeliverySeq(i))
	}
}

// notePulled names each delivery, keeps its receipt, and prints it.
func (d *driver) notePulled(name string, pulled *machine.Pulled) {
	var lines []string
	for _, grant := range pulled.Grants {
		eachGranted(grant, func(ref queue.Ref, seq queue.DeliverySeq) {
			key := delivery{name, d.nameOf(ref)}
			for d.receipts[key] != (receipt{}) {
				key.name += "'"
			}
			d.receipts[key] = receipt{queue.Receipt(pulled.Queue, pulled.Epoch, seq), seq}
			lines = append(lines, fmt.Sprintf("%s: attempt %d", key.name, grant.Attempt))
		})
	}
	if lines == nil {
		lines = []string{"nothing"}
	}
	d.printLines(lines)
}

// eachQueued visits a queue's messages, state by state. Pending ones are in the order of delivery.
func eachQueued(q machine.QueueView, visit func(queue.Ref, api.Standing)) {
	var cursor queue.Cursor
	for {
		e, ok := q.Next(&cursor, queue.AllStates, 1)
		if !ok {
			return
		}
		visit(e.Ref(0), e.Standing())
	}
}

// inject makes the operation that gives a queue the messages of a span.
func (d *driver) inject(c *command, q machine.Queue, span machine.Span) *machine.InjectOp {
	op := &machine.InjectOp{Queue: q.ID(), Keyed: q.Settings().Order == api.OrderKey}
	for offset := span.Next; offset < span.End; offset++ {
		r := d.read(queue.Ref{Source: span.Source, Offset: offset})
		op.Runs = append(op.Runs, machine.Injected{Run: queue.Run{Source: span.Source, Offset: offset, Count: 1, Bytes: uint32(r.Size())}})
	}
	c.report = func(r *machine.Result) { d.printf("added %d", r.Number) }
	return op
}
