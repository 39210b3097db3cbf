package mqtt

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/envelope"
)

const day = 24 * time.Hour

// forGood asks for a session that never expires.
var forGood = hello{id: "d", keep: true, props: props{0x11, u32(1<<32 - 1)}}

// offline runs a test with a session, and then with a shared subscription, whose
// client has subscribed to "t/#" at that QoS and gone.
func offline(t *testing.T, defaults broker.SessionDefaults, qos int, test func(r *rig, queue string)) {
	for queue, filter := range map[string]string{"mqtt:d": "t/#", group: group} {
		inVersions(t, func(r *rig) {
			r.options.SessionDefaults = defaults
			r.restart()
			r.connect(forGood, false).subscribe(filter, qos).drop()
			test(r, queue)
		}, 4)
	}
}

// burst publishes numbered messages as an MQTT client would.
func (r *rig) burst(topic string, qos uint8, count int) {
	messages := make([]api.Message, count)
	for i := range messages {
		messages[i] = api.Message{Topic: topic, Value: fmt.Appendf(nil, "%06d", i), Envelope: envelope.New(qos, nil)}
	}
	for batch := range slices.Chunk(messages, 10_000) {
		must(r.PublishBatch(r.ctx, batch))
	}
}

func (r *rig) values(queue string, limit int) (values []string) {
	for _, m := range must(must(r.Queue(r.ctx, queue)).Browse(r.ctx, api.BrowseOptions{Limit: limit})).Messages {
		values = append(values, string(m.Value))
	}
	return values
}

func TestAnOfflineSessionKeepsAll(t *testing.T) {
	offline(t, broker.SessionDefaults{}, 1, func(r *rig, queue string) {
		r.burst("t/a", 1, 100_005)
		r.wantCounts(queue, api.Counts{Pending: 100_005})
	})
}

func TestQoS0PushesNothingOut(t *testing.T) {
	for _, defaults := range []broker.SessionDefaults{{}, {MaxMessages: 2}, {MaxMessages: 2, Overflow: api.OverflowDropOldest}} {
		offline(t, defaults, 1, func(r *rig, queue string) {
			r.publish("t/command", "first")
			r.burst("t/tick", 0, 500)
			r.publish("t/command", "second")
			r.kill()
			r.burst("t/tick", 0, 100_000)
			r.restart()
			r.wantCounts(queue, api.Counts{Pending: 1002, Dropped: 99_500})
			if got := r.values(queue, 3); fmt.Sprint(got) != "[first second 099000]" {
				r.t.Errorf("%s starts with %q", queue, got)
			}
			got := r.connect(forGood, true).take()
			if len(got) != 1002 || !strings.HasSuffix(string(got[0]), "first") || !strings.HasSuffix(string(got[1001]), "099999") {
				r.t.Errorf("the client got %d messages from %s", len(got), queue)
			}
		})
	}
}

func TestAFullSessionRefusesAllButQoS0(t *testing.T) {
	offline(t, broker.SessionDefaults{MaxMessages: 1}, 1, func(r *rig, queue string) {
		r.publish("t/a", "fits")
		if _, err := r.Publish(r.ctx, api.Message{Topic: "t/a"}); !errors.Is(err, api.ErrQueueFull) {
			r.t.Errorf("a publish to the full %s gave %v", queue, err)
		}
		r.clean("p").send(publish(qos0, "t/a", 0, "tick"), pingreq).expect(pingresp)
		r.wantCounts(queue, api.Counts{Pending: 2})
	})
}

func TestASubscriptionOfQoS0RefusesNothing(t *testing.T) {
	offline(t, broker.SessionDefaults{MaxMessages: 1}, 0, func(r *rig, queue string) {
		r.burst("t/a", 1, 1500)
		r.wantCounts(queue, api.Counts{Pending: 1000, Dropped: 500})
	})
	inVersions(t, func(r *rig) {
		r.connect(forGood, false).subscribe("t/#", 0).subscribe("t/command", 1).drop()
		must(r.PublishBatch(r.ctx, []api.Message{{Topic: "t/tick"}, {Topic: "t/command", Value: []byte("command")}, {Topic: "t/tick"}}))
		r.burst("t/tick", 1, 1000)
		if got := r.values("mqtt:d", 2); fmt.Sprint(got) != "[command 000000]" {
			r.t.Errorf("the session starts with %q", got)
		}
	})
}

func TestABurstOfQoS0WaitsWhileItsClientIsConnected(t *testing.T) {
	for queue, filter := range map[string]string{"mqtt:d": "t/#", group: group} {
		inVersions(t, func(r *rig) {
			p := r.connect(hello{id: "d", props: props{0x11, u32(60), 0x21, u16(1)}}, false).subscribe(filter, 1)
			r.publish("t", "fills the window")
			p.take()
			r.burst("t", 0, 5000)
			r.wantCounts(queue, api.Counts{Active: 1, Pending: 5000})
			r.kill()
			r.settle()
			if dropped := must(must(r.Queue(r.ctx, queue)).Info(r.ctx)).Counts.Dropped; dropped != 4000 {
				r.t.Errorf("%s has dropped %d once offline", queue, dropped)
			}
		}, 5)
	}
}

func TestASessionLastsAsItsClientAsksAndIsNamedOnceAbandoned(t *testing.T) {
	offline(t, broker.SessionDefaults{}, 1, func(r *rig, queue string) {
		r.publish("t", "x")
		for _, kind := range []api.ConcernKind{api.ConcernUnconsumed, api.ConcernAbandoned} {
			got := must(r.Status(r.ctx)).Attention
			if len(got) != 1 || got[0].Kind != kind || strings.HasSuffix(got[0].Detail, "fanlog queue delete '"+queue+"'") != (kind == api.ConcernAbandoned) {
				r.t.Errorf("the status has %+v, want %s", got, kind)
			}
			time.Sleep(4 * day)
			r.restart()
		}
		if m := must(r.server.broker.Metrics(r.ctx, 1)); !m.Queues[0].Abandoned {
			r.t.Errorf("the metrics have %+v", m.Queues)
		}
		if got := r.connect(forGood, true).take(); len(got) != 1 {
			r.t.Errorf("after eight days the client got %q", got)
		}
	})
}

func TestASessionThatFillsIsNotAbandonedInAShortAbsence(t *testing.T) {
	offline(t, broker.SessionDefaults{MaxMessages: 5}, 1, func(r *rig, _ string) {
		r.publish("t", "x")
		for _, kind := range []api.ConcernKind{api.ConcernUnconsumed, api.ConcernAbandoned} {
			if got := must(r.Status(r.ctx)).Attention; len(got) != 1 || got[0].Kind != kind {
				r.t.Errorf("the status has %+v, want %s", got, kind)
			}
			time.Sleep(5 * time.Minute)
		}
	})
}

func TestTheOperatorsCapHoldsForStoredSessionsUntilItIsLifted(t *testing.T) {
	offline(t, broker.SessionDefaults{Expiry: time.Hour}, 1, func(r *rig, queue string) {
		r.publish("t", "x")
		r.options.SessionDefaults.Expiry = 0
		r.restart()
		time.Sleep(2 * time.Hour)
		r.options.SessionDefaults.Expiry = time.Hour
		book := r.logged()
		time.Sleep(59 * time.Minute)
		r.wantCounts(queue, api.Counts{Pending: 1})
		time.Sleep(2 * time.Minute)
		r.wantNoQueue(queue)
		deleted := must(r.server.broker.Metrics(r.ctx, 1)).Deleted
		if book.count("WARN", "deleted", queue, "1h0m0s", "messages=1") != 1 || deleted.Sessions != 1 || deleted.Unfinished != 1 {
			r.t.Errorf("counted %+v, and logged %s", deleted, &book.text)
		}
	})
}

func TestWhatTheBrokerDeletesIsLoggedAndCountedOnce(t *testing.T) {
	inVersions(t, func(r *rig) {
		book := r.logged()
		must(r.CreateQueue(r.ctx, "q", api.QueueConfig{Filters: []string{"t"}, ExpiresAfter: time.Minute}))
		must(r.CreateTopic(r.ctx, "t", api.TopicConfig{Retention: time.Minute}))
		r.connect(kept, false).subscribe("t", 1).drop()
		r.clean("e").subscribe(group, 0).drop()
		must(r.Publish(r.ctx, api.Message{Topic: "t", Value: []byte("x"), Retain: true, TTL: 2 * time.Hour}))
		time.Sleep(3 * time.Hour)
		want := shard.Deleted{Sessions: 1, Shares: 1, Queues: 1, Unfinished: 2, PastRetention: 1, Retained: 1}
		if got := must(r.server.broker.Metrics(r.ctx, 1)).Deleted; got != want {
			r.t.Errorf("counted %+v, want %+v", got, want)
		}
		r.kill()
		for _, part := range []string{"queue=q ", "queue=mqtt:d", "queue=" + group, "past_retention=1", "retained_and_expired=1"} {
			if book.count("deleted", part) != 1 {
				r.t.Errorf("want one line with %s in %s", part, &book.text)
			}
		}
	}, 5)
}

func TestTheUpgradeLiftsTheOldDefaultsAlone(t *testing.T) {
	inVersions(t, func(r *rig) {
		r.inFormat1(broker.SessionDefaults{Expiry: 7 * day, MaxMessages: 100_000, Overflow: api.OverflowDropOldest})
		r.connect(forGood, false).subscribe("t", 1).subscribe(group, 1).drop()
		r.options.SessionDefaults = broker.SessionDefaults{Expiry: day, MaxMessages: 5, Overflow: api.OverflowDropOldest}
		r.restart()
		r.connect(hello{id: "chosen", keep: true}, false).drop()
		r.burst("t", 0, 1200)
		r.kill()

		r.options.Format, r.options.SessionDefaults = 0, broker.SessionDefaults{}
		r.restart()
		if c := must(must(r.Queue(r.ctx, "mqtt:chosen")).Info(r.ctx)).Config; c.MaxMessages != 5 || c.Overflow != api.OverflowDropOldest {
			r.t.Errorf("bounds that were chosen have become %+v", c)
		}
		r.burst("t", 1, 100_000)
		r.kill()
		time.Sleep(8 * day)
		r.wantNoQueue("mqtt:chosen")
		r.wantCounts("mqtt:d", api.Counts{Pending: 101_200})
		r.wantCounts(group, api.Counts{Pending: 101_200})
	}, 4)
}

func TestAMemberOfQoS2TakesNoMoreThanItsSessionHolds(t *testing.T) {
	inVersions(t, func(r *rig) {
		r.connect(kept, false).subscribe(group, 2).drop()
		ok(must(r.Queue(r.ctx, "mqtt:d")).Alter(r.ctx, func(c *api.QueueConfig) error {
			c.MaxMessages = 1
			return nil
		}))
		r.publish("t", "1")
		r.publish("t", "2")
		p := r.connect(kept, true).expect(publish(qos2, "t", 1, "1")).send(pubrec(1))
		r.settle()
		p.expect(pubrel(1), publish(qos2, "t", 2, "2"))
	})
}
