package mqtt

import (
	"fmt"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

var kept = hello{id: "d", keep: true}

func TestADeviceThatWasOfflineThroughAKillGetsEverythingInOrder(t *testing.T) {
	inVersions(t, func(r *rig) {
		p := r.connect(kept, false).subscribe("t/#", 1)
		r.publish("t/a", "acknowledged")
		r.publish("t/a", "unacknowledged")
		p.expect(publish(qos1, "t/a", 1, "acknowledged"), publish(qos1, "t/a", 2, "unacknowledged")).send(puback(1)).drop()
		want := []parts{publish(qos1|dup, "t/a", 2, "unacknowledged")}
		sender := r.clean("sender")
		for i := range u16(100) {
			sender.send(publish(qos1, "t/b", 1, raw(fmt.Sprint(i)))).expect(puback(1))
			want = append(want, publish(qos1, "t/b", 3+i, raw(fmt.Sprint(i))))
		}
		r.kill()
		time.Sleep(50 * time.Minute)
		r.restart()
		r.wantCounts("mqtt:d", api.Counts{Active: 1, Pending: 100})
		r.connect(kept, true).expect(want...)
	})
}

// Each step is one packet of the flow. The client does what the standard asks
// after a reconnect, whichever of them it saw last.
func TestQoS2ToADeviceIsExactlyOnceWhereverTheBrokerIsKilled(t *testing.T) {
	for steps := range 12 {
		inVersions(t, func(r *rig) {
			p := r.connect(kept, false).subscribe("t", 2)
			r.publish("t", "x")
			deliveries, held := 0, false
			converse := func() {
				for packets := p.take(); len(packets) > 0; packets = p.take() {
					switch string(packets[0]) {
					case string(p.packet(publish(qos2, "t", 1, "x"))), string(p.packet(publish(qos2|dup, "t", 1, "x"))):
						if !held {
							deliveries++
						}
						held = true
						p.send(pubrec(1))
					case string(p.packet(pubrel(1))):
						held = false
						p.send(pubcomp(1))
					default:
						if packets[0][0] != 0xE0 {
							r.t.Fatalf("got %q", packets)
						}
					}
				}
			}
			r.disk.CutAfter(steps)
			converse()
			r.kill()
			p = r.connect(kept, true)
			converse()
			r.wantCounts("mqtt:d", api.Counts{})
			if deliveries != 1 || held {
				r.t.Errorf("after a cut at step %d: %d deliveries, and the id is held: %v", steps, deliveries, held)
			}
			r.kill()
			r.connect(kept, true).expect()
		})
	}
}

func TestQoS2ResumesAtEachPacket(t *testing.T) {
	inVersions(t, func(r *rig) {
		again := func() *peer {
			r.kill()
			return r.connect(kept, true)
		}
		r.connect(kept, false).subscribe("t", 2).drop()
		r.publish("t", "x")
		again().expect(publish(qos2, "t", 1, "x"))
		again().expect(publish(qos2|dup, "t", 1, "x")).send(pubrec(1)).expect(pubrel(1))
		again().expect(pubrel(1)).send(pubcomp(1)).expect()

		must(r.CreateQueue(r.ctx, "q", api.QueueConfig{Filters: []string{"u"}}))
		again().expect().send(publish(qos2, "u", 5, "1")).expect(pubrec(5))
		again().send(publish(qos2|dup, "u", 5, "1")).expect(pubrec(5))
		again().send(pubrel(5)).expect(pubcomp(5))
		r.wantCounts("q", api.Counts{Pending: 1})
		again().send(publish(qos2, "u", 5, "2")).expect(pubrec(5))
		r.wantCounts("q", api.Counts{Pending: 2})
	})
}

func TestQoS2FromADeviceIsExactlyOnceWhereverTheBrokerIsKilled(t *testing.T) {
	for steps := range 16 {
		inVersions(t, func(r *rig) {
			must(r.CreateQueue(r.ctx, "q", api.QueueConfig{Filters: []string{"t"}}))
			// Both messages have one id, so a release that is lost would swallow the second.
			script := []parts{publish(qos2, "t", 1, "a"), pubrel(1), publish(qos2, "t", 1, "b"), pubrel(1)}
			converse := func(p *peer) {
				for len(script) > 0 {
					if got := p.send(script[0]).take(); len(got) == 0 || got[0][0] == 0xE0 {
						return
					}
					script = script[1:]
				}
			}
			p := r.connect(kept, false)
			r.disk.CutAfter(steps)
			converse(p)
			r.kill()
			converse(r.connect(kept, true))
			got := must(must(r.Queue(r.ctx, "q")).Pull(r.ctx, api.PullOptions{Limit: 9}))
			if len(got) != 2 || string(got[0].Value)+string(got[1].Value) != "ab" {
				r.t.Errorf("after a cut at step %d the queue has %+v", steps, got)
			}
		})
	}
}

func TestADeliveryIsSentAgainAsItWasWhateverHasBecomeOfItsSubscription(t *testing.T) {
	inVersions(t, func(r *rig) {
		r.retain("r", "kept")
		p := r.connect(kept, false).subscribe("a", 2).subscribe("b", 2).subscribe("r", 1, publish(qos1|retain, "r", 1, "kept"))
		r.publish("a", "1")
		r.publish("b", "2")
		p.expect(publish(qos2, "a", 2, "1"), publish(qos2, "b", 3, "2")).subscribe("a", 1).send(parts{0xA2, u16(1), props{}, "b"}).take()
		r.publish("a", "3")
		p.expect(publish(qos1, "a", 4, "3"))
		r.restart()
		r.connect(kept, true).expect(publish(qos1|retain|dup, "r", 1, "kept"),
			publish(qos2|dup, "a", 2, "1"), publish(qos2|dup, "b", 3, "2"), publish(qos1|dup, "a", 4, "3"))
	})
}

func TestAPacketIDIsNotUsedWhileItIsOut(t *testing.T) {
	inVersions(t, func(r *rig) {
		p := r.connect(kept, false).subscribe("slow", 1).subscribe("fast", 0)
		r.publish("slow", "first")
		messages := make([]api.Message, storedIDs)
		for i := range messages {
			messages[i].Topic = "fast"
		}
		messages[storedIDs-1] = api.Message{Topic: "slow", Value: []byte("second")}
		must(r.PublishBatch(r.ctx, messages))
		if got := p.take(); len(got) != storedIDs {
			r.t.Fatalf("got %d messages", len(got))
		}
		p.send(puback(1)).expect(publish(qos1, "slow", 1, "second"))
	}, 4)
}

func TestASessionExpiresOnlyWhileItIsOffline(t *testing.T) {
	inVersions(t, func(r *rig) {
		r.options.SessionDefaults.Expiry = time.Hour
		r.restart()
		p := r.connect(kept, false)
		time.Sleep(2 * time.Hour)
		p.drop()
		time.Sleep(59 * time.Minute)
		r.connect(kept, true).drop()
		time.Sleep(61 * time.Minute)
		r.wantNoQueue("mqtt:d")
		p = r.connect(kept, false)
		if r.version == 5 {
			p.send(parts{0xE0, 0, props{0x11, u32(0)}}).closes()
			r.connect(kept, false).drop()
			r.connect(hello{id: "d", keep: true, props: props{}}, true).drop()
			r.wantNoQueue("mqtt:d")
		}
	})
}

func TestASessionDropsItsOldestIfTheOperatorSaysSo(t *testing.T) {
	inVersions(t, func(r *rig) {
		r.options.SessionDefaults.MaxMessages, r.options.SessionDefaults.Overflow = 2, api.OverflowDropOldest
		r.restart()
		r.connect(kept, false).subscribe("t", 1).drop()
		for i := range 5 {
			r.publish("t", fmt.Sprint(i))
		}
		r.wantCounts("mqtt:d", api.Counts{Pending: 2, Dropped: 3})
		r.connect(kept, true).expect(publish(qos1, "t", 1, "3"), publish(qos1, "t", 2, "4"))
	})
}

func TestASessionIsAQueueLikeAnyOther(t *testing.T) {
	inVersions(t, func(r *rig) {
		p := r.connect(kept, false)
		must(r.Publish(r.ctx, api.Message{Queue: "mqtt:d", Topic: "hello", Value: []byte("x")}))
		p.expect(publish(qos1, "hello", 1, "x"))
		ok(r.DeleteQueue(r.ctx, "mqtt:d", api.DeleteQueueOptions{}))
		p.expectEnd(0x98)
		must(r.CreateQueue(r.ctx, "mqtt:d", api.QueueConfig{}))
		r.dial().hello(kept).expectRefusal(2, 0x85)
		r.clean("d")
		r.wantCounts("mqtt:d", api.Counts{})
	})
}
