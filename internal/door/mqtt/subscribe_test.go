package mqtt

import (
	"fmt"
	"testing"

	"github.com/fanlog/fanlog/api"
)

func TestOverlappingFiltersDeliverOneCopy(t *testing.T) {
	kinds(t, func(r *rig, p *peer) {
		p.send(parts{0x82, u16(1), props{0x0B, 5}, "a/b", 0}, parts{0x82, u16(2), props{0x0B, 6}, "a/+", 1, "x", 2})
		p.expect(parts{0x90, u16(1), props{}, 0}, parts{0x90, u16(2), props{}, 1, 2}).subscribe("#", 0)
		r.publish("a/b", "1")
		r.publish("$SYS/a", "not by a leading wildcard")
		p.expect(publish(qos1, "a/b", 1, "1", 0x0B, 5, 0x0B, 6))
	})
}

func TestSubscribingAgainReplacesAndUnsubscribingEnds(t *testing.T) {
	kinds(t, func(r *rig, p *peer) {
		p.subscribe("t", 2).subscribe("t", 0)
		r.publish("t", "1")
		p.expect(publish(qos0, "t", 0, "1")).send(parts{0xA2, u16(3), props{}, "t", "+"})
		if r.version == 5 {
			p.expect(parts{0xB0, u16(3), props{}, 0, 0x11})
		} else {
			p.expect(parts{0xB0, u16(3)})
		}
		r.publish("t", "2")
		p.expect()
	})
}

func TestUnsubscribingRefusesAFilterThatIsNotValid(t *testing.T) {
	inVersions(t, func(r *rig) {
		p := r.connect(hello{id: "d", props: props{0x17, 0}}, false).subscribe("t", 0)
		p.send(parts{0xA2, u16(1), props{}, "a/#/b", "t", "a+", "u"})
		if r.version == 5 {
			p.expect(parts{0xB0, u16(1), props{}, 0x8F, 0, 0x8F, 0x11})
		} else {
			p.expectEnd(0)
		}
	})
}

func TestAnotherBrokersPrefixIsRefusedAndTheConnectionGoesOn(t *testing.T) {
	inVersions(t, func(r *rig) {
		p, refusal := r.connect(hello{id: "d", props: props{0x17, 0}}, false), 0x80
		if r.version == 5 {
			refusal = 0x8F
		}
		p.send(parts{0x82, u16(1), props{}, "$queue/t", 0, "t", 0})
		p.expect(parts{0x90, u16(1), props{}, refusal, 0})
	})
}

func TestEachFilterHasItsOwnAnswer(t *testing.T) {
	inVersions(t, func(r *rig) {
		r.options.Limits.Filters = 5
		r.restart()
		p := r.connect(hello{id: "d", props: props{0x11, u32(60), 0x17, 0}}, false)
		p.send(parts{0x82, u16(1), props{}, "a#", 0, "a", 1, "$share/g", 0, "$share/+/t", 0, "$share//t", 0}).
			expect(parts{0x90, u16(1), props{}, 0x8F, 1, 0x8F, 0x8F, 0x8F})
		p.send(parts{0x82, u16(2), props{}, "b", 0, "c", 0, "d", 0, "e", 0, "f", 0}).expect(parts{0x90, u16(2), props{}, 0, 0, 0, 0, 0x97})
	}, 5)
}

func TestSubscriptionOptions(t *testing.T) {
	const noLocal, asPublished, ifNew, never = 0x04, 0x08, 0x10, 0x20
	kinds(t, func(r *rig, p *peer) {
		p.subscribe("own", noLocal).send(publish(0, "own", 0, "1")).expect()
		r.publish("own", "2")
		p.expect(publish(0, "own", 0, "2"))

		p.subscribe("plain", 0).subscribe("flagged", asPublished)
		r.retain("plain", "3")
		r.retain("flagged", "4")
		kept := publish(retain, "flagged", 0, "4")
		p.expect(publish(0, "plain", 0, "3"), kept)
		p.subscribe("flagged", ifNew).subscribe("flagged/#", ifNew, kept).subscribe("+", never).subscribe("flagged", 0, kept)
	}, 5)
}

func TestTheLastRetainedMessageOfEachTopicGreetsSubscribers(t *testing.T) {
	kinds(t, func(r *rig, p *peer) {
		p.send(publish(retain, "a/1", 0, "old"), publish(retain|qos1, "a/1", 1, "new"), publish(0, "a/1", 0, "not kept"),
			publish(retain, "a/2", 0, "removed"), publish(retain, "a/2", 0, ""), publish(retain, "a/3", 0, "low")).expect(puback(1))
		p.subscribe("a/+", 2, publish(retain|qos1, "a/1", 1, "new"), publish(retain, "a/3", 0, "low"))
		r.kill()
		r.clean("e").subscribe("#", 0, publish(retain, "a/1", 0, "new"), publish(retain, "a/3", 0, "low"))
	})
}

func TestMoreRetainedMessagesThanASessionHoldsAllArrive(t *testing.T) {
	inVersions(t, func(r *rig) {
		r.options.SessionDefaults.MaxMessages = 100
		r.restart()
		var messages []api.Message
		var want []parts
		for i := range 3000 {
			topic := fmt.Sprintf("a/%04d", i)
			messages, want = append(messages, api.Message{Topic: topic, Value: []byte("x"), Retain: true}), append(want, publish(retain, topic, 0, "x"))
		}
		must(r.PublishBatch(r.ctx, messages))
		r.clean("e").subscribe("a/#", 0, want...)
		p := r.connect(hello{id: "d", keep: true}, false).send(parts{0x82, u16(1), props{}, "a/#", 0})
		r.settle()
		p.expect(append([]parts{{0x90, u16(1), props{}, 0}}, want...)...)
	})
}
