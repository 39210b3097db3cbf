package machine_test

import (
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
)

// forward reads a queue and the messages to take from it. The lines under it are their copies.
func forward(d *driver, c *command) machine.Op {
	name := c.word()
	op := &machine.ForwardOp{Queue: d.queueID(c, name), Claims: d.claims(c, name), Into: c.text("into")}
	if c.lines != nil {
		op.Publish = d.publish(c)
	}
	return op
}

func keepDeadLetters(d *driver, c *command) machine.Op {
	name := c.word()
	return &machine.KeepDeadLettersOp{Queue: d.queueID(c, name), Claims: d.claims(c, name), Cause: c.text("cause")}
}

// claims finds the messages that a command names, where they stand before its entry.
func (d *driver) claims(c *command, queueName string) (claims []queue.Claim) {
	names, q := c.words(), d.machine.View().Of(d.queue(c, queueName))
	for cursor := new(queue.Cursor); ; {
		e, ok := q.Next(cursor, queue.AllStates, 1)
		if !ok {
			return claims
		}
		if slices.Contains(names, d.nameOf(e.Ref(0))) {
			claims = append(claims, e.Claim(0))
		}
	}
}

// setSchedule gives a schedule its next time or, without one, deletes it.
func setSchedule(d *driver, c *command) machine.Op {
	op := &machine.ScheduleOp{Namespace: c.namespace(), Name: c.word()}
	op.Version = d.machine.View().Schedule(d.machine.Catalog().Namespace(op.Namespace.Name), op.Name).Version
	if c.has("next") {
		op.To = &machine.Schedule{Next: origin.Add(c.duration("next")), Paused: c.flag("paused")}
		op.To.Message = api.Message{Topic: op.Name, Value: []byte{}, Partition: new(0)}
	}
	if c.lines != nil {
		op.Publish = d.publish(c)
	}
	return op
}

func showSchedules(d *driver, _ *command) {
	v := d.machine.View()
	printList(d, "due", v.DueSchedules(d.now, 10), func(s machine.ScheduleName) string { return s.Namespace + "/" + s.Name })
	if at := v.NextAlarm(); at != 0 {
		d.printf("the first is due at %v", clock(at))
	}
}
