package clustertest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fanlog/fanlog/api"
)

// steadyLoad is the clients that work all through an upgrade.
type steadyLoad struct {
	*cluster
	jobs           *queueLoad
	crew, jobsCrew *crew
	// events go to a group, commands to a session that comes and goes, and readings to
	// one that stays away, as well as to a shared subscription.
	events, commands, readings, shared *ledger
	// firstEvent has a dedup id, and lease is held, from before the upgrade until after it.
	firstEvent api.Message
	lease      api.Receipt
}

func (c *cluster) startSteadyLoad() *steadyLoad {
	l := &steadyLoad{cluster: c, events: newLedger(), commands: newLedger(), readings: newLedger(), shared: newLedger()}
	device := loginOf("device")
	c.await("sessions", func() error {
		return errors.Join(c.subscribeAndLeave(device, "roaming", "commands/#", 1), c.subscribeAndLeave(device, "away", "readings/#", 1),
			c.subscribeAndLeave(device, "sharing", "$share/all/readings/#", 1))
	})
	l.firstEvent = api.Message{Topic: "events", DedupID: "first", Value: []byte("first")}
	_, err := c.admin.PublishBatch(c.t.Context(), []api.Message{l.firstEvent, {Topic: "held"}})
	must(c.t, err)
	l.lease = c.lease("held")

	c.log = c.startLogLoad()
	l.jobs = c.newQueueLoad(c.connect(2))
	l.jobsCrew = l.jobs.work(c.connect(1))
	l.crew = newCrew(c.t)
	l.crew.hire(50*time.Millisecond, l.publisher("events", l.events))
	l.crew.hire(50*time.Millisecond, l.publisher("commands/roaming", l.commands))
	l.crew.hire(100*time.Millisecond, l.consumeEvents)
	// A visit that a fault cuts short leaves its work to the next.
	l.crew.hire(100*time.Millisecond, func() {
		_ = c.visit(l.commands.receivingBy(keptSession(device, "roaming")), l.sendReadings)
	})
	return l
}

// lease pulls a queue's one message.
func (c *cluster) lease(name string) api.Receipt {
	q, err := c.admin.Queue(c.t.Context(), name)
	must(c.t, err)
	deliveries, err := q.Pull(c.t.Context(), api.PullOptions{Consumer: consumer, Wait: patience})
	if len(deliveries) != 1 {
		c.t.Fatalf("a pull from %s gives %d messages: %v", name, len(deliveries), err)
	}
	return deliveries[0].Receipt
}

// publisher sends each message twice, with a dedup id.
func (l *steadyLoad) publisher(topic string, to *ledger) func() {
	b := l.connect(1)
	return func() {
		value := fmt.Sprint(topic, " ", l.now())
		for _, repeated := range []bool{false, true} {
			result, err := b.Publish(l.t.Context(), api.Message{Topic: topic, Value: []byte(value), DedupID: value})
			if err != nil {
				l.failUnlessOver("a publish", err)
				return
			}
			if repeated && !result.Duplicate {
				l.t.Errorf("%q is stored twice", value)
			}
		}
		to.acknowledge(value)
	}
}

func (l *steadyLoad) sendReadings(m *mqttClient) error {
	value := fmt.Sprint("reading ", l.now())
	if err := errors.Join(m.publish("readings/tick", 0, "tick"), m.publish("readings/meter", 1, value)); err != nil {
		return err
	}
	l.readings.acknowledge(value)
	l.shared.acknowledge(value)
	return nil
}

// consumeEvents is a member of the group for a moment.
func (l *steadyLoad) consumeEvents() {
	ctx, cancel := context.WithTimeout(l.t.Context(), 300*time.Millisecond)
	defer cancel()
	options := api.JoinOptions{Topics: []string{"events"}, SessionTimeout: time.Second}
	err := l.admin.Group("readers").Consume(ctx, options, func(_ context.Context, r api.Record) error {
		l.events.receive(string(r.Value))
		return nil
	})
	if err != nil {
		l.note("a member of the group has ended with: %v", err)
	}
}

func (l *steadyLoad) waitWhile(do func()) {
	l.crew.waitWhile(func() { l.jobsCrew.waitWhile(func() { l.log.crew.waitWhile(do) }) })
}

// audit stops the load, and expects all that was acknowledged.
func (l *steadyLoad) audit() {
	l.crew.stop()
	l.jobsCrew.stop()
	l.log.audit()
	l.jobs.audit()
	device := loginOf("device")
	l.collect(device, "roaming", l.commands)
	l.collect(device, "away", l.readings)
	l.collect(device, "sharing", l.shared)
	l.await("the group to read each event", func() error {
		l.consumeEvents()
		return l.events.check()
	})
	l.expectDuplicate(l.firstEvent)
	l.complete("held", l.lease)
}

func (c *cluster) expectDuplicate(m api.Message) {
	result, err := c.admin.Publish(c.t.Context(), m)
	if !result.Duplicate {
		c.t.Errorf("the dedup id %q is forgotten: %+v, %v", m.DedupID, result, err)
	}
}

func (c *cluster) complete(name string, receipt api.Receipt) {
	q, err := c.admin.Queue(c.t.Context(), name)
	must(c.t, err)
	must(c.t, q.Complete(c.t.Context(), receipt))
}
