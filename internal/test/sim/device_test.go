package sim

import (
	"context"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/broker/mqttsession"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

const sessionQueue = "mqtt:d"

// session is what the model of a queue has if it is a device's. Its slices are
// never changed in place. The turn of each of its deliveries is the delivery number.
type session struct {
	// visit is that of the connection that has it, or 0.
	visit               int
	leftAt              time.Time
	ends                time.Time // zero for later than any run lasts
	will                *will
	willRetry           time.Time
	deliverySeqs        int
	received, releasing []int64
}

func (d *session) expired(now time.Time) bool { return !d.ends.IsZero() && !d.ends.After(now) }

// device is the connection of the one MQTT client, which a restart ends.
type device struct {
	*mqttsession.Session
	space string
	visit int
	will  *will
	out   []api.Receipt
}

func (d *device) take(r *reply) func(*api.Delivery) {
	return func(got *api.Delivery) {
		d.out, r.ids = append(d.out, got.Receipt), append(r.ids, got.ID)
		r.numbers = append(r.numbers, int64(numberOf(&got.Record)), int64(mqttsession.DeliverySeqOf(got.Receipt)))
	}
}

func (r *reply) deliver(e *entry) {
	r.messages, r.numbers = append(r.messages, e.message), append(r.numbers, int64(e.number), int64(e.turn))
}

// useDevice has the device do one thing, of those that it can.
func (s *simulation) useDevice() {
	var q *queue
	if s.device.Session != nil {
		q = s.worlds[0].space(s.device.space).queue(sessionQueue)
	}
	now := s.broker.Now()
	switch {
	case q == nil || s.oneIn(10):
		s.connectDevice()
	case len(q.config.Filters) == 0 || s.oneIn(8):
		s.subscribeDevice(q)
	case s.oneIn(12):
		s.disconnectDevice()
	case s.oneIn(2) && slices.ContainsFunc(q.list(api.StatePending), func(e *entry) bool { return !e.expired(now) }):
		s.pullToDevice()
	case s.oneIn(2):
		s.advanceDevice(q)
	default:
		s.publishFromDevice()
	}
}

func (s *simulation) connectDevice() {
	s.visits++
	d := device{space: pick(s, s.spaces...), visit: s.visits}
	d.will = s.newWill(d.space)
	o := mqttsession.Options{Clean: s.oneIn(6), Expiry: 7 * 24 * time.Hour, Will: d.will.forBroker()}
	s.logf("the device connects, clean: %v, with a will: %v", o.Clean, o.Will != nil)
	s.call(d.space, func(ctx context.Context, _ api.Broker) (r reply) {
		id, err := s.broker.Login(ctx, auth.Credentials{Client: "d"})
		var resumed mqttsession.Resumption
		if err == nil {
			d.Session, resumed, err = s.mqtt.Client(s.broker.NewSession(id), d.space, machine.StopNever).Connect(ctx, o)
		}
		if err != nil {
			return refusal(err)
		}
		r.numbers = slices.Concat([]int64{bit(resumed.Present)}, widen(resumed.Received), []int64{-1}, widen(resumed.Releasing))
		if err := d.Resend(resumed, d.take(&r)); err != nil {
			r = refusal(api.ErrOutcomeUnknown.Withf("%v", err)) // the connection was made
		}
		s.device = d
		return r
	}, func(w *world) reply { return w.connect(d, o.Clean) })
}

func widen[T uint16 | mqttsession.DeliverySeq](numbers []T) (wide []int64) {
	for _, n := range numbers {
		wide = append(wide, int64(n))
	}
	return wide
}

// mqttConfig has the settings of a session or a shared subscription.
func mqttConfig(filters ...string) api.QueueConfig {
	c := setting.Queue.Defaults()
	c.Syntax, c.Lease, c.MaxAttempts, c.KeepCompleted = api.SyntaxMQTT, 100*365*24*time.Hour, api.None, api.None
	c.Filters = filters
	return c
}

func (w *world) connect(d device, clean bool) (r reply) {
	w.publishWillBeforeConnect(d.space, clean)
	w.promise()
	sp := w.ensureSpace(d.space)
	q := sp.queue(sessionQueue)
	present := q != nil && !clean && !q.session.expired(w.now)
	if !present {
		sp.queues, q = without(sp.queues, q), &queue{name: sessionQueue, config: mqttConfig()}
		sp.queues = append(sp.queues, q)
	}
	q.session.visit, q.session.ends, q.session.will, q.session.willRetry = d.visit, time.Time{}, d.will, time.Time{}
	r.numbers = slices.Concat([]int64{bit(present)}, q.session.received, []int64{-1}, q.session.releasing)
	for _, e := range q.leases() {
		r.deliver(e)
	}
	return r
}

// callDevice is [simulation.call] for the device's session.
func (s *simulation) callDevice(do func(context.Context, *device) reply, expect func(*world, *queue) reply) {
	d := s.device
	s.call(d.space, func(ctx context.Context, _ api.Broker) reply { return do(ctx, &s.device) }, func(w *world) reply {
		if q := w.space(d.space).queue(sessionQueue); q != nil && q.session.visit == d.visit {
			return expect(w, q)
		}
		return refusal(api.ErrNotFound)
	})
}

func (s *simulation) disconnectDevice() {
	expiry := pick(s, 0, 2*time.Second, time.Minute, time.Minute)
	keepWill := !s.oneIn(3)
	s.logf("the device leaves for up to %v, keeping its will: %v", expiry, keepWill)
	s.callDevice(func(_ context.Context, d *device) reply {
		_, err := d.Disconnect(expiry, keepWill)
		return refusal(err)
	}, func(w *world, q *queue) reply {
		w.promise()
		q.session.visit, q.session.leftAt, q.session.ends = 0, w.now, w.now.Add(expiry)
		if !keepWill {
			q.session.will = nil
		}
		for sp, other := range w.allQueues {
			if other == q && expiry == 0 && q.session.will == nil {
				sp.queues = without(sp.queues, q)
			}
		}
		return reply{}
	})
	s.device = device{}
}

func (s *simulation) subscribeDevice(known *queue) {
	change := mqttsession.SubscriptionChange{Remove: s.oneIn(4)}
	change.Filter = pick(s, "#", "a/#", "x/#", "a/abc")
	change.QoS = 1 // the model has no bound for QoS 0
	// Behind a long backlog, retained messages would wait for later ticks.
	change.SendRetained = !change.Remove && len(known.entries) < 200
	s.logf("the device subscribes %+v", change)
	space := s.device.space
	s.callDevice(func(ctx context.Context, d *device) reply {
		_, err := d.Subscribe(ctx, []mqttsession.SubscriptionChange{change})
		return refusal(err)
	}, func(w *world, q *queue) reply {
		w.promise()
		if filters := slices.Clone(q.config.Filters); change.Remove {
			q.config.Filters = without(filters, change.Filter)
		} else if !slices.Contains(filters, change.Filter) {
			q.config.Filters = slices.Concat(filters, []string{change.Filter})
		}
		if sp := w.space(space); change.SendRetained {
			for _, r := range sp.retainedFor(change.Filter, w.now) {
				w.store(sp, r.copyAt(w.now), []*queue{q}, new(result))
			}
		}
		return reply{}
	})
}

// copyAt returns the one copy that every subscribe is given, with the time that it has left.
func (r retained) copyAt(now time.Time) *message {
	if r.copied == nil {
		c := *r.message
		c.Message = api.Message{
			Queue: sessionQueue, Topic: r.Topic, Value: r.Value, Headers: r.Headers, From: r.From, Timestamp: r.Timestamp,
			ReplyTo: r.ReplyTo, CorrelationID: r.CorrelationID,
		}
		r.copied = &c
	}
	if !r.expires.IsZero() {
		r.copied.TTL = r.expires.Sub(now)
	}
	return r.copied
}

func (s *simulation) pullToDevice() {
	limit := pick(s, 1, 3, maxPull)
	s.logf("the device is sent up to %d", limit)
	s.callDevice(func(ctx context.Context, d *device) (r reply) {
		err := d.Pull(ctx, limit, d.take(&r))
		if s.isCut() {
			err = api.ErrOutcomeUnknown.Withf("%v", err) // the reading may have failed, for some of the messages or all
		}
		r.err = err
		return r
	}, func(w *world, q *queue) (r reply) {
		w.promise()
		for e := q.next(); e != nil && len(r.messages) < limit; e = q.next() {
			if e.expired(w.now) {
				q.remove(e, &q.counts.Expired)
				continue
			}
			e.enter(api.StateActive, "")
			e.attempts, e.consumer, e.until, e.turn = e.attempts+1, "mqtt", w.now.Add(q.config.Lease), q.session.deliverySeqs
			q.session.deliverySeqs++
			r.deliver(e)
		}
		return r
	})
}

// advanceDevice takes some flows of each kind one step further.
func (s *simulation) advanceDevice(known *queue) {
	p := mqttsession.Progress{Released: []uint16{uint16(1 + s.IntN(3))}}
	for _, deliverySeq := range known.session.releasing {
		if s.oneIn(2) {
			p.Finished = append(p.Finished, mqttsession.DeliverySeq(deliverySeq))
		}
	}
	var acked, received []int64
	s.device.out = slices.DeleteFunc(s.device.out, func(r api.Receipt) bool {
		switch deliverySeq := int64(mqttsession.DeliverySeqOf(r)); s.IntN(3) {
		case 0:
			return false
		case 1:
			p.Completed, acked = append(p.Completed, r), append(acked, deliverySeq)
		default:
			p.Received, acked, received = append(p.Received, r), append(acked, deliverySeq), append(received, deliverySeq)
		}
		return true
	})
	s.logf("the device acknowledges %v, has %v, finishes %v and releases %v", acked, received, p.Finished, p.Released)
	s.callDevice(func(ctx context.Context, d *device) reply { return published(d.Advance(&p).Wait(ctx)) }, func(w *world, q *queue) reply {
		w.promise()
		for _, e := range q.leases() {
			if slices.Contains(acked, int64(e.turn)) {
				q.settleOne(w.now, e, &settlement{Settlement: broker.Settlement{Verb: broker.Complete}})
			}
		}
		d := &q.session
		d.received = without(slices.Clone(d.received), int64(p.Released[0]))
		d.releasing = slices.DeleteFunc(slices.Concat(d.releasing, received), func(t int64) bool { return slices.Contains(p.Finished, mqttsession.DeliverySeq(t)) })
		return reply{}
	})
}

func (s *simulation) publishFromDevice() {
	space, id := s.device.space, uint16(1+s.IntN(3))
	batch := s.newMessages(space)[:1]
	s.logf("the device publishes %v as packet %d", batch, id)
	s.callDevice(func(ctx context.Context, d *device) reply {
		outcomes := d.Publish(ctx, envelopes(batch), []uint16{id})
		if _, err := outcomes.Decided.Wait(ctx); err != nil {
			return refusal(err)
		}
		got, err := outcomes.Of(0)
		if err != nil {
			return refusal(err)
		}
		return published([]api.PublishResult{*got}, nil)
	}, func(w *world, q *queue) reply {
		results, err := w.publish(space, batch)
		if d := &q.session; err == nil {
			d.received = slices.Compact(slices.Sorted(slices.Values(append(slices.Clip(d.received), int64(id)))))
		}
		return replyOf(results, err)
	})
}
