package mqtt

import (
	"bytes"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/test/capped"
)

func TestBadConnectsAreRefused(t *testing.T) {
	inVersions(t, func(r *rig) {
		level := int(r.version)
		start := func(flags int) parts { return parts{"MQTT", level, flags, u16(0), props{}, "d"} }
		for _, c := range []struct {
			packet parts
			v4, v5 int
		}{
			{pingreq, -1, -1},
			{parts{0x10, "HTTP", level, 2, u16(0), props{}, "d"}, -1, -1},
			{parts{0x10, "MQIsdp", 4, 2, u16(0), "d"}, 1, 1},
			{parts{0x10, "MQTT", 6, 2, u16(0), "d"}, 1, 1},
			{parts{0x11, start(2)}, -1, 0x81},
			{parts{0x10, start(3)}, -1, 0x81},
			{parts{0x10, start(2), 0}, -1, 0x81},
			{parts{0x10, start(0x0A)}, -1, 0x81},
			{parts{0x10, start(0x22)}, -1, 0x81},
			{parts{0x10, start(0x1E), props{}, "w", "x"}, -1, 0x81},
			{parts{0x10, start(0x06)}, -1, 0x81},
			{parts{0x10, start(0x82)}, -1, 0x81},
			{parts{0x10, start(0x06), props{}, "w/#", "x"}, -1, 0x90},
			{parts{0x10, "MQTT", level, 2, u16(0), props{}, "a\x00"}, -1, 0x81},
			{parts{0x10, "MQTT", level, 2, u16(0), props{}, "\xed\xa0\x80"}, -1, 0x81},
			{parts{0x10, "MQTT", level, 2, u16(0), props{}, strings.Repeat("d", 196)}, 2, 0x85},
		} {
			r.dial().send(c.packet, publish(retain, "t", 0, "x")).expectRefusal(c.v4, c.v5)
		}
		r.clean("e").subscribe("#", 0)
	})
	inVersions(t, func(r *rig) {
		r.dial().hello(hello{keep: true}).expectRefusal(2, 0)
		r.dial().hello(hello{id: "d", flags: 0x40}).expectRefusal(-1, 0)
	}, 4)
	inVersions(t, func(r *rig) {
		for reason, all := range map[int][]props{
			0x81: {{0x23, u16(1)}, {0x7F, 1}, {0x11, 1}},
			0x82: {{0x21, u16(0)}, {0x27, u32(0)}, {0x17, 2}, {0x19, 2}, {0x22, u16(1), 0x22, u16(1)}, {0x16, "data"}},
			0x8C: {{0x15, "SCRAM-SHA-1"}},
		} {
			for _, list := range all {
				r.dial().hello(hello{id: "d", props: list}).expectRefusal(0, reason)
			}
		}
	}, 5)
}

func TestBadPacketsEndTheirConnectionAlone(t *testing.T) {
	inVersions(t, func(r *rig) {
		watcher := r.clean("watcher").subscribe("#", 0)
		cases := map[byte][]parts{
			0x81: {
				{0x00}, {0xC1}, {0xC0, 0}, {0xE1}, {0x60, u16(1)}, {0x41, u16(1)}, {0x40, 1}, {0x80, u16(1), props{}, "t", 0},
				{0xA0, u16(1), props{}, "t"}, {0x82, u16(1), props{}, "t"}, {0x82, u16(1), props{}, "t", 0x40},
				publish(6, "t", 1, ""), publish(dup, "t", 0, ""), publish(0, "t\x00", 0, ""), publish(0, "\xff", 0, ""), {0x30, u16(9), 0x74},
			},
			0x82: {
				{0x10, "MQTT", int(r.version), 2, u16(0), props{}, "d"}, {0x20, 0, 0}, {0x90, u16(1), 0}, pingresp, {0xF0},
				publish(qos1, "t", 0, ""), publish(0, "", 0, ""), puback(0), {0x82, u16(1), props{}}, {0xA2, u16(1), props{}},
				{0x82, u16(0), props{}, "t", 0}, {0x82, u16(1), props{}, "", 0}, {0x82, u16(1), props{}, "t", 3},
			},
			0x90: {publish(0, "t/+", 0, ""), publish(qos1, "#", 1, "")},
		}
		if r.version == 5 {
			cases[0x94] = []parts{publish(0, "t", 0, "", 0x23, u16(0)), publish(0, "t", 0, "", 0x23, u16(maxAliases+1))}
			cases[0x81] = append(cases[0x81], publish(0, "t", 0, "", 0x11, u32(1)), parts{0x30, "t", 0x80, 0})
			cases[0x82] = append(cases[0x82],
				publish(0, "", 0, "", 0x23, u16(1)), publish(0, "t", 0, "", 0x0B, 1), publish(0, "t", 0, "", 0x08, "a/#"),
				publish(0, "t", 0, "", 0x03, "a", 0x03, "b"), parts{0x82, u16(1), props{0x0B, 0}, "t", 0}, parts{0x82, u16(1), props{}, "t", 0x30},
				parts{0x82, u16(1), props{}, "$share/g/t", 4}, parts{0x40, u16(1), 0x01}, parts{0xE0, 0, props{0x11, u32(5)}})
		} else {
			cases[0x82] = append(cases[0x82], parts{0x82, u16(1), "a/#/b", 0}, parts{0x82, u16(1), "t", 4})
		}
		for reason, packets := range cases {
			for _, bad := range packets {
				r.clean("d").send(publish(0, "before", 0, "x"), bad, publish(0, "after", 0, "x")).expectEnd(reason)
				watcher.expect(publish(0, "before", 0, "x"))
			}
		}
		for reason, header := range map[byte]string{0x81: "\x30\xff\xff\xff\xff\x01", 0x95: "\x30\xff\xff\xff\x7f"} {
			p := r.clean("d")
			p.write([]byte(header))
			p.expectEnd(reason)
		}
	})
}

func TestConnackTellsWhatTheServerHasDecided(t *testing.T) {
	inVersions(t, func(r *rig) {
		r.door.MaxKeepAlive, r.options.SessionDefaults.Expiry = time.Minute, 7*24*time.Hour
		r.restart()
		limits := parts{0x21, u16(receiveMaximum), 0x22, u16(maxAliases), 0x27, u32(r.server.maxPacket)}
		r.dial().hello(hello{id: "a", keepAlive: 60}).expect(parts{0x20, 0, 0, props{limits}})
		r.dial().hello(hello{id: "b", props: props{0x11, u32(1<<32 - 1)}}).
			expect(parts{0x20, 0, 0, props{0x13, u16(60), 0x11, u32(7 * 24 * 3600), limits}})
		first, second := r.dial().hello(hello{}).take(), r.dial().hello(hello{}).take()
		if !bytes.Contains(first[0], []byte("\x12\x00\x17auto")) || bytes.Equal(first[0], second[0]) {
			r.t.Errorf("two clients without an id were told %q and %q", first, second)
		}
	}, 5)
}

func TestNoAnswerIsPastTheClientsMaximumPacketSize(t *testing.T) {
	inVersions(t, func(r *rig) {
		r.dial().hello(hello{id: "d", props: props{0x27, u32(4)}}).expectRefusal(0, -1)
		r.dial().hello(hello{props: props{0x27, u32(30)}}).expectRefusal(0, 0x95)

		tiny := hello{id: "d", keep: true, props: props{0x11, u32(60), 0x27, u32(7)}}
		p := r.connect(tiny, false).send(parts{0x82, u16(1), props{}, "a", 0, "b", 0}).expect(parts{0x90, u16(1), props{}, 0, 0})
		p.send(parts{0x82, u16(2), props{}, "c", 0, "d", 0, "e", 0}).expectEnd(0x95)
		r.connect(tiny, true).send(parts{0xA2, u16(1), props{}, "a", "b", "c"}).expectEnd(0x95)
		r.connect(tiny, true).send(parts{0xA2, u16(1), props{}, "a", "c"}).expect(parts{0xB0, u16(1), props{}, 0, 0x11})
	}, 5)
}

func TestSilenceEndsAConnection(t *testing.T) {
	inVersions(t, func(r *rig) {
		watcher := r.clean("watcher").subscribe("will", 0)
		mute, p := r.dial(), r.connect(hello{id: "d", keepAlive: 10, will: parts{props{}, "will", "gone"}}, false)
		for range 3 {
			time.Sleep(14 * time.Second)
			p.send(pingreq).expect(pingresp)
		}
		time.Sleep(15 * time.Second)
		p.expectEnd(0x8D)
		mute.expectRefusal(-1, -1)
		watcher.expect(publish(0, "will", 0, "gone"))
	})
}

func TestAClientThatStopsReadingIsCutOffAndDelaysNobody(t *testing.T) {
	inVersions(t, func(r *rig) {
		watcher := r.clean("watcher").subscribe("#", 0)
		r.dialDeaf().hello(hello{id: "deaf", keepAlive: 10, will: parts{props{}, "will", "gone"}})
		r.clean("p").send(publish(0, "t", 0, "x"))
		watcher.expect(publish(0, "t", 0, "x"))
		time.Sleep(17 * time.Second)
		watcher.expect(publish(0, "will", 0, "gone"))
	})
}

func TestTheNewestConnectionHasTheClientID(t *testing.T) {
	inVersions(t, func(r *rig) {
		watcher := r.clean("watcher").subscribe("will", 0)
		first := r.connect(hello{id: "d", keep: true, will: parts{props{}, "will", "first"}}, false).subscribe("t", 1)
		r.publish("t", "1")
		first.expect(publish(qos1, "t", 1, "1"))
		second := r.connect(hello{id: "d", keep: true}, true).expect(publish(qos1|dup, "t", 1, "1"))
		first.expectEnd(0x8E)
		watcher.expect(publish(0, "will", 0, "first"))
		r.publish("t", "2")
		second.expect(publish(qos1, "t", 2, "2"))
		r.clean("d").expect()
		second.expectEnd(0x8E)
		r.wantNoQueue("mqtt:d")
	})
}

func TestOnlyADisconnectWithdrawsAWill(t *testing.T) {
	for _, keep := range []bool{false, true} {
		inVersions(t, func(r *rig) {
			watcher := r.clean("watcher").subscribe("will", 2)
			h := hello{id: "d", keep: keep, flags: 0x28, will: parts{props{0x03, "text/plain", 0x26, "k", "v"}, "will", "gone"}}
			r.connect(h, false).send(disconnect).closes()
			watcher.expect()
			r.connect(h, keep).drop()
			watcher.expect(publish(qos1, "will", 1, "gone", 0x03, "text/plain", 0x26, "k", "v"))
			r.clean("late").subscribe("will", 0, publish(retain, "will", 0, "gone", 0x03, "text/plain", 0x26, "k", "v"))
			if r.version == 5 {
				r.connect(h, keep).send(parts{0xE0, 0x04}).closes()
				watcher.expect(publish(qos1, "will", 2, "gone", 0x03, "text/plain", 0x26, "k", "v"))
			}
		})
	}
}

func TestAWillWaitsForRoom(t *testing.T) {
	for _, keep := range []bool{false, true} {
		inVersions(t, func(r *rig) {
			must(r.CreateQueue(r.ctx, "wills", api.QueueConfig{Filters: []string{"will"}, MaxMessages: 1}))
			r.publish("will", "fills it")
			r.connect(hello{id: "d", keep: keep, will: parts{props{}, "will", "gone"}}, false).drop()
			time.Sleep(2 * time.Hour)
			r.kill()
			q := must(r.Queue(r.ctx, "wills"))
			ok(q.Complete(r.ctx, must(q.Pull(r.ctx, api.PullOptions{}))[0].Receipt))
			time.Sleep(time.Minute + time.Second)
			if got := r.values("wills", 1); len(got) != 1 || got[0] != "gone" {
				r.t.Errorf("the queue has %q", got)
			}
			r.wantNoQueue("mqtt:d")
		}, 5)
	}
}

func TestADelayedWillWaitsForItsDelayOrTheEndOfItsSession(t *testing.T) {
	inVersions(t, func(r *rig) {
		must(r.CreateQueue(r.ctx, "wills", api.QueueConfig{Filters: []string{"will"}}))
		wills := int64(0)
		after := func(d time.Duration, more int64) {
			r.t.Helper()
			time.Sleep(d)
			wills += more
			r.wantCounts("wills", api.Counts{Pending: wills})
		}
		h := hello{id: "d", keep: true, will: parts{props{0x18, u32(60)}, "will", "gone"}}
		r.connect(h, false).drop()
		after(59*time.Second, 0)
		r.connect(h, true)
		after(time.Minute, 0)
		r.kill()
		after(59*time.Second, 0)
		after(2*time.Second, 1)
		r.kill()
		after(2*time.Minute, 0)

		r.connect(h, true).drop()
		r.clean("d").drop()
		after(0, 1)
		h.props = props{0x11, u32(10)}
		r.connect(h, false).drop()
		after(11*time.Second, 1)
		r.wantNoQueue("mqtt:d")
	}, 5)
}

// halfCloser is a pipe that, like TCP, can still be read once writing has ended.
type halfCloser struct{ net.Conn }

func (halfCloser) CloseWrite() error { return nil }

func TestAClientThatIsBehindCanAnswerItsWayToTheDisconnect(t *testing.T) {
	inVersions(t, func(r *rig) {
		ours, theirs := net.Pipe()
		go r.server.Run(func() { r.server.serveSocket(halfCloser{theirs}) })
		p := &peer{t: r.t, version: r.version, socket: ours}
		go p.listen()
		p.hello(hello{id: "d"}).send(pingresp)
		start := time.Now()
		for err := error(nil); err == nil && time.Since(start) < time.Minute; time.Sleep(50 * time.Millisecond) {
			_, err = ours.Write(p.packet(pubrel(1)))
		}
		if heard := time.Since(start).Truncate(time.Second); heard != lingerTime {
			r.t.Errorf("the client could send for %v, want %v", heard, lingerTime)
		}
	})
}

func TestShutdownTellsClientsWhy(t *testing.T) {
	inVersions(t, func(r *rig) {
		p := r.clean("d").subscribe("t", 1)
		r.restart()
		p.expectEnd(0x8B)
	})
}

func TestADeepWillIsJudgedByARecursiveSchema(t *testing.T) {
	capped.To(t, 128<<20)
	inVersions(t, func(r *rig) {
		deep := func(leaf string) string {
			return strings.Repeat(`{"k":3,"c":`, 30) + leaf + strings.Repeat("}", 30)
		}
		watcher := r.clean("watcher").subscribe("will", 0)
		valid := r.connect(hello{id: "valid", will: parts{props{}, "will", deep(`{"k":1}`)}}, false)
		invalid := r.connect(hello{id: "invalid", keep: true, will: parts{props{}, "will", deep(`{"k":4}`)}}, false)
		kind := `{"properties":{"k":{"const":%d},"c":{"$ref":"#"}}}`
		must(r.Schemas().Register(r.ctx, "will", fmt.Sprintf(`{"oneOf":[`+kind+","+kind+","+kind+`]}`, 1, 2, 3)))
		ok(r.Schemas().SetConfig(r.ctx, "will", api.SchemaConfig{Validate: true}))
		invalid.drop()
		valid.drop()
		r.settle()
		watcher.expect(publish(0, "will", 0, raw(deep(`{"k":1}`))))
	})
}
