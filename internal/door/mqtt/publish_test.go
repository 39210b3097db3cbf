package mqtt

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func TestAMessageArrivesAtTheLowerOfTheTwoQoS(t *testing.T) {
	kinds(t, func(r *rig, p *peer) {
		p.subscribe("2", 2).subscribe("1", 1).subscribe("0", 0)
		sender := r.clean("sender")
		sender.send(publish(qos2, "2", 7, "a")).expect(pubrec(7)).send(pubrel(7)).expect(pubcomp(7))
		p.expect(publish(qos2, "2", 1, "a")).send(pubrec(1)).expect(pubrel(1)).send(pubcomp(1)).expect()
		sender.send(publish(qos2, "1", 7, "b"), publish(qos1|dup, "2", 8, "c"), publish(qos1, "0", 9, "d"), publish(qos0, "2", 0, ""))
		sender.expect(pubrec(7), puback(8), puback(9))
		p.expect(publish(qos1, "1", 2, "b"), publish(qos1, "2", 3, "c"), publish(qos0, "0", 0, "d"), publish(qos0, "2", 0, ""))
	})
}

func TestARepeatOfQoS2IsAnsweredAndNotPublished(t *testing.T) {
	kinds(t, func(r *rig, p *peer) {
		watcher := r.clean("watcher").subscribe("t", 0)
		p.send(publish(qos2, "t", 1, "a"), publish(qos2|dup, "t", 1, "a"), pubrel(1), publish(qos2, "t", 1, "b"))
		p.expect(pubrec(1), pubrec(1), pubcomp(1), pubrec(1))
		watcher.expect(publish(0, "t", 0, "a"), publish(0, "t", 0, "b"))
		p.send(pubrel(2))
		if r.version == 5 {
			p.expect(parts{0x70, u16(2), 0x92})
		} else {
			p.expect(pubcomp(2))
		}
	})
}

func TestPacketsMayArriveInAnyPieces(t *testing.T) {
	kinds(t, func(_ *rig, p *peer) {
		p.subscribe("t", 0)
		small, large := publish(0, "t", 0, "x"), publish(0, "t", 0, raw(strings.Repeat("0123456789", 100_000)))
		for _, b := range p.packet(small) {
			p.write([]byte{b})
		}
		p.expect(small)
		want := []parts{large}
		for i := range 5000 {
			want = append(want, publish(0, "t", 0, raw(fmt.Sprint(i))))
		}
		p.send(append(want, large)...).expect(append(want, large)...)
	})
}

func TestARefusalIsNeverASuccessAndFailsNoNeighbour(t *testing.T) {
	kinds(t, func(r *rig, p *peer) {
		must(r.CreateQueue(r.ctx, "full", api.QueueConfig{Filters: []string{"full"}, MaxMessages: 1}))
		must(r.CreateQueue(r.ctx, "roomy", api.QueueConfig{Filters: []string{"roomy"}}))
		r.publish("full", "x")
		p.send(publish(qos1, "roomy", 1, "a"), publish(qos2, "full", 2, "b"), publish(qos2, "roomy", 3, "c"))
		r.wantCounts("roomy", api.Counts{Pending: 2})
		got := p.take()
		if len(got) != 3 || !bytes.HasPrefix(bodyOf(got[1]), []byte{0, 2, 0x97}) || !bytes.Contains(got[1], []byte(`"full" is full`)) {
			r.t.Fatalf("got %q", got)
		}
		p.send(publish(qos2, "roomy", 2, "the id is free")).expect(pubrec(2))
		r.wantCounts("roomy", api.Counts{Pending: 3})
		p.send(publish(qos0, "full", 0, "d")).expectEnd(0x97)
		r.connect(hello{id: "terse", props: props{0x17, 0}}, false).send(publish(qos1, "full", 1, "e")).expect(parts{0x40, u16(1), 0x97})
	}, 5)
}

func TestPipelinedPublishesShareACommit(t *testing.T) {
	inVersions(t, func(r *rig) {
		must(r.CreateQueue(r.ctx, "q", api.QueueConfig{Filters: []string{"t"}}))
		p := r.clean("d")
		var packets, acks []parts
		for id := range u16(2000) {
			packets, acks = append(packets, publish(qos1, "t", id+1, "x")), append(acks, puback(id+1))
		}
		before := r.disk.Steps()
		p.send(packets...).expect(acks...)
		if steps := r.disk.Steps() - before; steps > 40 {
			r.t.Errorf("2000 publishes took %d operations of the disk", steps)
		}
	})
}

func TestPropertiesReachSubscribersUnchanged(t *testing.T) {
	kinds(t, func(r *rig, p *peer) {
		p.subscribe("t", 0)
		others := must(r.Subscribe(r.ctx, api.SubscribeConfig{Filters: []string{"t"}}))
		all := publish(0, "t", 0, "x", 0x02, u32(60), 0x01, 1, 0x03, "a/b", 0x08, "reply", 0x09, "\x00\xff", 0x26, "k", "1", 0x26, "a", "", 0x26, "k", "2")
		nameless := publish(0, "t", 0, "x", 0x26, "k", "1", 0x26, "", "2", 0x26, "k", "3")
		p.send(all, nameless).expect(all, nameless)
		if got := must(others.Next(r.ctx)); fmt.Sprint(got.From, got.Headers) != "d[{k 1} {a } {k 2}]" || got.ReplyTo != "reply" || got.CorrelationID != "\x00\xff" {
			r.t.Errorf("another door got %+v", got)
		}
		must(r.Publish(r.ctx, api.Message{Topic: "t", Headers: api.Headers{{Key: "binary", Value: "\xff"}, {Key: "k", Value: "v"}}}))
		p.expect(publish(0, "t", 0, "", 0x26, "k", "v"))
	}, 5)
}

func TestTopicAliasesWorkBothWays(t *testing.T) {
	inVersions(t, func(r *rig) {
		p := r.connect(hello{id: "d", props: props{0x22, u16(1)}}, false).subscribe("+", 0)
		p.send(publish(0, "a", 0, "1", 0x23, u16(9)), publish(0, "", 0, "2", 0x23, u16(9)), publish(0, "b", 0, "3", 0x23, u16(9)), publish(0, "", 0, "4", 0x23, u16(9)))
		p.expect(publish(0, "a", 0, "1", 0x23, u16(1)), publish(0, "", 0, "2", 0x23, u16(1)), publish(0, "b", 0, "3"), publish(0, "b", 0, "4"))
	}, 5)
}

func TestReceiveMaximumHoldsBothWays(t *testing.T) {
	for _, expiry := range []u32{0, 60} {
		inVersions(t, func(r *rig) {
			p := r.connect(hello{id: "d", props: props{0x11, expiry, 0x21, u16(2)}}, false).subscribe("t", 2)
			for _, value := range []string{"1", "2", "3", "4"} {
				r.publish("t", value)
			}
			p.expect(publish(qos2, "t", 1, "1"), publish(qos2, "t", 2, "2")).send(pingreq).expect(pingresp)
			p.send(pubrec(1)).expect(pubrel(1)).send(pubcomp(1)).expect(publish(qos2, "t", 3, "3"))
			p.send(parts{0x50, u16(2), 0x80}).expect(publish(qos2, "t", 4, "4"))

			var packets []parts
			for id := range u16(receiveMaximum) {
				packets = append(packets, publish(qos2, "u", id+1, ""))
			}
			if got := p.send(packets...).take(); len(got) != receiveMaximum {
				r.t.Fatalf("got %d answers", len(got))
			}
			p.send(publish(qos1, "u", receiveMaximum+1, "")).expectEnd(0x93)
		}, 5)
	}
}

func TestWhatAClientCannotTakeStaysFailedInItsQueue(t *testing.T) {
	inVersions(t, func(r *rig) {
		p := r.connect(hello{id: "d", props: props{0x11, u32(60), 0x27, u32(30)}}, false).subscribe("#", 1)
		r.publish("t", strings.Repeat("x", 23))
		r.publish("c++", "x")
		r.publish("t", strings.Repeat("x", 22))
		p.expect(publish(qos1, "t", 3, raw(strings.Repeat("x", 22))))
		r.wantCounts("mqtt:d", api.Counts{Active: 1, Failed: 2})
	}, 5)
}

func TestMessagesAgeWhileTheyWait(t *testing.T) {
	inVersions(t, func(r *rig) {
		r.connect(hello{id: "d", keep: true}, false).subscribe("t/+", 1).drop()
		r.clean("p").send(publish(qos1|retain, "t/1", 1, "x", 0x02, u32(5)), publish(qos1|retain, "t/2", 2, "x", 0x02, u32(60))).expect(puback(1), puback(2))
		time.Sleep(10 * time.Second)
		p := r.connect(hello{id: "d", keep: true}, true).expect(publish(qos1, "t/2", 1, "x", 0x02, u32(50)))
		p.subscribe("t/#", 0, publish(retain, "t/2", 0, "x", 0x02, u32(50)))
		r.clean("e").subscribe("t/#", 0, publish(retain, "t/2", 0, "x", 0x02, u32(50)))
	}, 5)
}

func TestMessagesAgeBehindAFullWindow(t *testing.T) {
	for _, expiry := range []u32{0, 60} {
		inVersions(t, func(r *rig) {
			p := r.connect(hello{id: "d", props: props{0x11, expiry, 0x21, u16(1)}}, false).subscribe("t/+", 1)
			r.clean("p").send(publish(qos1|retain, "t/1", 1, "x"), publish(qos1|retain, "t/2", 2, "x", 0x02, u32(5)),
				publish(qos1|retain, "t/3", 3, "x", 0x02, u32(15)), publish(qos1|retain, "t/4", 4, "x", 0x02, u32(60))).take()
			p.expect(publish(qos1, "t/1", 1, "x"))
			time.Sleep(10 * time.Second)
			p.send(puback(1)).expect(publish(qos1, "t/3", 2, "x", 0x02, u32(5)))
			p.send(puback(2)).expect(publish(qos1, "t/4", 3, "x", 0x02, u32(50))).send(puback(3))

			p.subscribe("t/+", 1, publish(qos1|retain, "t/1", 4, "x"))
			time.Sleep(10 * time.Second)
			p.send(puback(4)).expect(publish(qos1|retain, "t/4", 5, "x", 0x02, u32(40)))
		}, 5)
	}
}

func TestAMessageThatHasBeenSentDoesNotExpire(t *testing.T) {
	inVersions(t, func(r *rig) {
		p := r.connect(kept, false).subscribe("t", 2)
		r.clean("p").send(publish(qos2, "t", 1, "x", 0x02, u32(5))).expect(pubrec(1))
		p.expect(publish(qos2, "t", 1, "x", 0x02, u32(5))).drop()
		time.Sleep(time.Minute)
		r.connect(kept, true).expect(publish(qos2|dup, "t", 1, "x", 0x02, u32(0)))
	}, 5)
}

func TestABurstWaitsForACleanSessionAndAnOverflowIsNotSilent(t *testing.T) {
	inVersions(t, func(r *rig) {
		p := r.connect(hello{id: "d", props: props{0x21, u16(1)}}, false).subscribe("t", 1)
		value := strings.Repeat("x", 1<<20)
		for range 80 {
			r.publish("t", value)
		}
		r.publish("t", "would fit, but follows the gap")
		got := 0
		for sent := p.take(); len(sent) == 1; sent = p.take() {
			if len(sent[0]) < len(value) {
				r.t.Errorf("the client got %q", sent[0])
			}
			got++
			p.send(puback(u16(got)))
		}
		p.expectEnd(0x97)
		if got < 60 {
			r.t.Errorf("only %d messages were kept", got)
		}
	}, 5)
}
