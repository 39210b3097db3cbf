package mqtt

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func TestVersion31IsServedByItsOwnRules(t *testing.T) {
	inVersions(t, func(r *rig) {
		// It sets DUP on whatever it sends again, and is not told that a session is present.
		r.connect(kept, false).send(parts{0x82 | dup, u16(1), "t", 2}).expect(parts{0x90, u16(1), 2}).drop()
		p := r.connect(hello{id: "p", flags: 0x80 | 0x08}, false) // flags for a user and a will that do not follow
		p.send(publish(qos2, "t", 1, "x"), parts{0x62 | dup, u16(1)}).expect(pubrec(1), pubcomp(1))
		r.connect(kept, false).expect(publish(qos2, "t", 1, "x"))
		r.dial().hello(hello{}).expectRefusal(2, 0)
	}, 3)
}

func TestABridgeIsNotSentItsOwnMessagesAndIsToldOfRetain(t *testing.T) {
	for _, keep := range []bool{false, true} {
		inVersions(t, func(r *rig) {
			p := r.connect(hello{id: "b", keep: keep, bridge: true}, false).subscribe("#", 0)
			p.send(publish(retain, "own", 0, "x")).expect()
			r.retain("other", "y")
			p.expect(publish(retain, "other", 0, "y"))
		}, 3, 4)
	}
}

func TestRefusalsAreLoggedWithoutAFlood(t *testing.T) {
	inVersions(t, func(r *rig) {
		book := r.logged()
		refuse := func(name string) { r.dial().send(parts{0x10, "MQTT", 6, 2, u16(0), 0, name}).expectRefusal(1, 1) }
		refuse("future")
		refuse("future")
		if book.count("refused a connection", "client=future", "level 6") != 1 {
			r.t.Errorf("the log has %s", &book.text)
		}
		for i := range 200 {
			refuse(fmt.Sprint(i))
		}
		time.Sleep(time.Minute)
		refuse("later")
		if book.count("refused a connection") != 61 || book.count("client=later", "lines_left_out=141") != 1 {
			r.t.Errorf("the log has %s", &book.text)
		}
	}, 4)
}

var uncarried = []string{"a\tb", "a\nb", "\x7f", "é\u0085", "\ufdd0", "\uffff", "\U0001fffe"}

func TestATopicThatMQTTCannotCarryHoldsNothingUp(t *testing.T) {
	for _, filter := range []string{"t/#", group} {
		kinds(t, func(r *rig, p *peer) {
			p.subscribe(filter, 0)
			for _, text := range append(uncarried, "+", "a#") {
				r.retain("t/"+text, "x")
			}
			r.retain("t/é", "x")
			p.expect(publish(0, "t/é", 0, "x"))
			r.connect(hello{id: "late"}, false).subscribe("t/#", 0, publish(retain, "t/é", 0, "x"))
			r.connect(hello{id: "later", keep: true}, false).subscribe("t/#", 0, publish(retain, "t/é", 0, "x"))
			r.wantCounts("mqtt:later", api.Counts{Failed: 9})
		})
	}
}

func TestAPropertyThatMQTTCannotCarryIsLeftOut(t *testing.T) {
	kinds(t, func(r *rig, p *peer) {
		p.subscribe("t", 0)
		for _, text := range uncarried {
			p.send(publish(0, "t", 0, "x", 0x03, text, 0x08, text, 0x09, text, 0x26, text, "v", 0x26, "k", text, 0x26, "k", "é"))
			p.expect(publish(0, "t", 0, "x", 0x09, text, 0x26, "k", "é"))
			p.send(publish(0, "t", 0, "x", 0x26, "", text, 0x26, "k", "v")).expect(publish(0, "t", 0, "x", 0x26, "k", "v"))
		}
		r.options.Limits.HeaderBytes = 1 << 20
		r.restart()
		p = r.clean("e").subscribe("t", 0)
		must(r.Publish(r.ctx, api.Message{Topic: "t", Headers: api.Headers{{Key: "long", Value: strings.Repeat("x", 1<<16)}, {Key: "nul", Value: "\x00"}}}))
		p.expect(publish(0, "t", 0, ""))
	}, 5)
}
