package mqtt

import (
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/test/capped"
)

const group = "$share/g/t/#"

func TestMembersDivideAGroupsMessages(t *testing.T) {
	inVersions(t, func(r *rig) {
		r.retain("t", "not for shared subscriptions")
		a, b, other := r.clean("a").subscribe(group, 1), r.clean("b").subscribe(group, 0), r.clean("c").subscribe("$share/h/t", 0)
		r.clean("p").send(publish(qos1, "t", 1, "1"), publish(qos1, "t", 2, "2")).take()
		a.expect(publish(qos1, "t", 1, "1"))
		b.expect(publish(qos0, "t", 0, "2"))
		other.expect(publish(0, "t", 0, "1"), publish(0, "t", 0, "2"))
		a.drop()
		b.expect(publish(qos0, "t", 0, "1"))
		r.wantCounts(group, api.Counts{})
	})
}

func TestTheBacklogBelongsToTheGroup(t *testing.T) {
	inVersions(t, func(r *rig) {
		p := r.connect(kept, false).subscribe(group, 1)
		r.publish("t", "1")
		p.expect(publish(qos1, "t", storedIDs+1, "1"))
		r.kill()
		r.publish("t", "2")
		r.wantCounts("mqtt:d", api.Counts{})
		e := r.clean("e").subscribe(group, 1, publish(qos1, "t", 1, "1"), publish(qos1, "t", 2, "2"))
		e.send(puback(1), parts{0xA2, u16(1), props{}, group}, puback(2)).take()
		r.publish("t", "3")
		r.wantCounts(group, api.Counts{Pending: 1})
		r.connect(kept, true).expect(publish(qos1, "t", storedIDs+1, "3")).send(parts{0xA2, u16(1), props{}, group}, puback(storedIDs+1)).take()
		r.settle()
		r.wantNoQueue(group)
	})
}

func TestTheBacklogOutlastsTheLastUnsubscribeAndStopsGrowing(t *testing.T) {
	inVersions(t, func(r *rig) {
		unsubscribe := parts{0xA2, u16(1), props{}, group}
		a := r.clean("a").subscribe(group, 1)
		r.publish("t", "1")
		a.send(unsubscribe).take()
		a.drop()
		r.publish("t", "for nobody")
		r.kill()
		r.wantCounts(group, api.Counts{Pending: 1})
		b := r.clean("b").subscribe(group, 1, publish(qos1, "t", 1, "1"))
		r.publish("t", "2")
		b.expect(publish(qos1, "t", 2, "2")).send(puback(1), puback(2)).take()
		r.settle()
		r.wantCounts(group, api.Counts{})
		b.send(unsubscribe).take()
		r.wantNoQueue(group)
	})
}

func TestAGroupOfQoS0EndsWithItsMembers(t *testing.T) {
	inVersions(t, func(r *rig) {
		r.clean("a").subscribe(group, 0).drop()
		r.wantNoQueue(group)
		r.clean("a").subscribe(group, 1).drop()
		r.clean("a").subscribe(group, 0).drop()
		r.wantCounts(group, api.Counts{})
	})
}

func TestASharedMessageOfQoS2StaysWithItsMember(t *testing.T) {
	inVersions(t, func(r *rig) {
		p := r.connect(kept, false).subscribe(group, 2)
		r.publish("t", "1")
		p.expect(publish(qos2, "t", 1, "1"))
		r.kill()
		e := r.clean("e").subscribe(group, 2)
		r.publish("t", "2")
		e.expect(publish(qos2, "t", 1, "2")).drop()
		r.connect(kept, true).expect(publish(qos2|dup, "t", 1, "1"))
		r.wantCounts(group, api.Counts{Failed: 1})
	})
}

func TestAMemberWithAFullSessionTakesItsTurnOnceThereIsRoom(t *testing.T) {
	inVersions(t, func(r *rig) {
		r.options.SessionDefaults = broker.SessionDefaults{MaxMessages: 1, Overflow: api.OverflowReject}
		r.restart()
		p := r.connect(kept, false).subscribe(group, 2)
		r.publish("t", "1")
		p.expect(publish(qos2, "t", 1, "1"))
		r.publish("t", "2")
		p.expect()
		r.wantCounts(group, api.Counts{Pending: 1})
		if got := p.send(pubrec(1)).take(); len(got) != 2 {
			r.t.Errorf("got %q, want a PUBREL and the second message", got)
		}
		r.wantCounts(group, api.Counts{})
	})
}

func TestASharedMessageOfQoS2IsNotJudgedAgain(t *testing.T) {
	capped.To(t, 128<<20)
	for name, tighten := range map[string]func(*rig){
		"schema": func(r *rig) {
			must(r.Schemas().Register(r.ctx, "t", `{"type":"object"}`))
			ok(r.Schemas().SetConfig(r.ctx, "t", api.SchemaConfig{Validate: true}))
		},
		"limit": func(r *rig) {
			r.options.Limits.ValueBytes = 4
			r.restart()
		},
		"reserve": func(r *rig) {
			r.options.MinFree = 1 << 62
			r.restart()
		},
	} {
		t.Run(name, func(t *testing.T) {
			inVersions(t, func(r *rig) {
				r.connect(kept, false).subscribe(group, 2).drop()
				r.publish("t", "earlier")
				tighten(r)
				if _, err := r.Publish(r.ctx, api.Message{Topic: "t", Value: []byte("earlier")}); err == nil {
					r.t.Fatal("the same message is still accepted")
				}
				r.connect(kept, true).expect(publish(qos2, "t", 1, "earlier"))
				r.wantCounts(group, api.Counts{})
			})
		})
	}
}
