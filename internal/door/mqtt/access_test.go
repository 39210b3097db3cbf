package mqtt

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/door/mqtt/packet"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// withUsers makes ann and bob, who may use the topics under their names and client ids.
func (r *rig) withUsers() (ann, bob hello) {
	r.allow("$user/#", "clients/$client")
	accounts := r.Accounts()
	ok(accounts.CreateUsers(r.ctx, api.UserConfig{Name: "ann", Role: "device"}, api.UserConfig{Name: "bob", Role: "device"}))
	login := func(user string) hello {
		token := must(accounts.CreateToken(r.ctx, user, ""))
		return hello{id: "d", keep: true, props: props{0x11, u32(3600), 0x17, 0}, user: user, password: token.Secret}
	}
	return login("ann"), login("bob")
}

func (r *rig) allow(filters ...string) {
	ok(r.Accounts().SetRole(r.ctx, "device", api.RoleConfig{Publish: api.Rule{Except: filters}, Subscribe: api.Rule{Except: filters}, Groups: []string{"$share/g"}}))
}

// attempt is one way to use a type of packet on ann's topics.
type attempt struct {
	will, packet parts
	// What it does for a client that has the right.
	reads, writes bool
}

var attempts = map[packet.Type][]attempt{
	packet.TypeConnect: {{will: parts{props{}, "ann/y", "x"}, packet: pingreq, writes: true}},
	packet.TypePublish: {
		{packet: publish(qos0, "ann/y", 0, "x"), writes: true},
		{packet: publish(qos1, "ann/y", 1, "x"), writes: true},
		{packet: publish(qos2, "ann/y", 1, "x"), writes: true},
		{packet: publish(qos1|retain, "ann/y", 1, "x"), writes: true},
		{packet: publish(qos1, "ann/y", 1, "x", 0x23, u16(1)), writes: true}, // with an alias
	},
	packet.TypeSubscribe: {
		{packet: parts{0x82, u16(1), props{}, "ann/live", 0}, reads: true},
		{packet: parts{0x82, u16(1), props{}, "ann/retained", 1}, reads: true},
		{packet: parts{0x82, u16(1), props{}, "ann/#", 2}, reads: true},
		{packet: parts{0x82, u16(1), props{}, "$share/g/ann/live", 0}, reads: true},
	},
	packet.TypeUnsubscribe: {{packet: parts{0xA2, u16(1), props{}, "ann/#"}}},
	packet.TypePuback:      {{packet: puback(1)}},
	packet.TypePubrec:      {{packet: pubrec(1)}},
	packet.TypePubrel:      {{packet: pubrel(1)}},
	packet.TypePubcomp:     {{packet: pubcomp(1)}},
	packet.TypePingreq:     {{packet: pingreq}},
	packet.TypeDisconnect:  {{packet: disconnect}},
	packet.TypeAuth:        {{packet: parts{0xF0}}},
	packet.TypeConnack:     {{packet: parts{0x20, 0, 0, props{}}}},
	packet.TypeSuback:      {{packet: parts{0x90, u16(1), props{}, 0}}},
	packet.TypeUnsuback:    {{packet: parts{0xB0, u16(1), props{}}}},
	packet.TypePingresp:    {{packet: pingresp}},
}

// try reports whether the client got one of ann's messages, and the user of each that it wrote.
func (r *rig) try(h hello, a attempt, witness api.Queue) (read bool, writers []string) {
	h.will = a.will
	p := r.dial().hello(h).send(a.packet)
	r.settle()
	r.publish("ann/live", "secret")
	read = bytes.Contains(bytes.Join(p.take(), nil), []byte("secret"))
	p.drop()
	r.settle()
	for _, d := range must(witness.Pull(r.ctx, api.PullOptions{Limit: 10})) {
		writers = append(writers, d.User)
		ok(witness.Complete(r.ctx, d.Receipt))
	}
	return read, writers
}

func TestEveryPacketIsHeldToTheRules(t *testing.T) {
	inVersions(t, func(r *rig) {
		ann, bob := r.withUsers()
		ok(r.Accounts().CreateUsers(r.ctx, api.UserConfig{Name: "root", Role: api.AdminRole}))
		root := hello{user: "root", password: must(r.Accounts().CreateToken(r.ctx, "root", "")).Secret}
		witness := must(r.CreateQueue(r.ctx, "witness", api.QueueConfig{Filters: []string{"ann/y"}}))
		r.retain("ann/retained", "secret")
		clients := 0
		tryAll := func(who hello, allowed bool) {
			for kind := packet.TypeConnect; kind <= 15; kind++ { // all that four bits can name
				if len(attempts[kind]) == 0 {
					r.t.Fatalf("%v is missing from the table", kind)
				}
				for i, a := range attempts[kind] {
					r.dial().send(a.packet).expectRefusal(-1, -1)
					for _, keep := range []bool{false, true} {
						clients++
						read, writers := r.try(hello{id: fmt.Sprint(clients), keep: keep, user: who.user, password: who.password}, a, witness)
						wrote := len(writers) > 0
						if read != (allowed && a.reads) || wrote != (allowed && a.writes) || (wrote && writers[0] != who.user) {
							r.t.Errorf("%v %d by %q, session kept %v: read %v, wrote as %q", kind, i, who.user, keep, read, writers)
						}
					}
				}
			}
		}
		tryAll(hello{}, false)
		public := api.Rule{Except: []string{"public/#"}}
		ok(r.Accounts().SetRole(r.ctx, api.AnonymousRole, api.RoleConfig{Publish: public, Subscribe: public}))
		tryAll(hello{}, false)
		tryAll(bob, false)
		tryAll(ann, true)
		tryAll(root, true)
	})
}

func TestOnlyItsOwnUserTakesOverAConnection(t *testing.T) {
	inVersions(t, func(r *rig) {
		ann, bob := r.withUsers()
		ann.keep, ann.props, bob.keep, bob.props = false, nil, false, nil
		ok(r.Accounts().SetRole(r.ctx, api.AnonymousRole, api.RoleConfig{}))
		nobodys := r.clean("d")
		first := r.connect(ann, false)
		nobodys.expectEnd(0x8E)
		r.dial().hello(bob).expectRefusal(5, 0x87)
		r.dial().hello(hello{id: "d"}).expectRefusal(5, 0x87)
		first.send(pingreq).expect(pingresp)
		second := r.connect(ann, false)
		first.expectEnd(0x8E)
		second.drop()
		r.connect(bob, false)
	})
}

func TestASharedMessageOfQoS2KeepsItsPublisher(t *testing.T) {
	inVersions(t, func(r *rig) {
		ann, bob := r.withUsers()
		r.allow("t")
		bob.id = "e"
		r.connect(ann, false).subscribe("$share/g/t", 2)
		r.connect(bob, false).send(publish(qos2, "t", 1, "x")).expect(pubrec(1))
		page := must(must(r.Queue(r.ctx, "mqtt:d")).Browse(r.ctx, api.BrowseOptions{State: api.StateActive}))
		if len(page.Messages) != 1 || page.Messages[0].User != "bob" {
			r.t.Fatalf("the member's queue has %+v", page.Messages)
		}
	})
}

func TestRepeatedFailuresAreToldToWait(t *testing.T) {
	inVersions(t, func(r *rig) {
		r.withUsers()
		wrong := hello{id: "d", user: "ann", password: strings.Repeat("x", access.MaxPasswordBytes+1)} // which takes no hash
		for range 10 {
			r.dial().hello(wrong).expectRefusal(4, 0x86)
		}
		r.dial().hello(wrong).expectRefusal(3, 0x88)
	})
}

func TestClientsAreHeldToTheirRoles(t *testing.T) {
	for _, keep := range []bool{false, true} {
		inVersions(t, func(r *rig) {
			ann, _ := r.withUsers()
			ann.keep = keep
			if !keep {
				ann.props = props{0x17, 0}
			}
			r.dial().hello(hello{id: "d"}).expectRefusal(5, 0x87)
			r.dial().hello(hello{id: "d", user: "ann", password: "wrong"}).expectRefusal(4, 0x86)
			wilful := ann
			wilful.will = parts{props{}, "bob/will", "x"}
			r.dial().hello(wilful).expectRefusal(5, 0x87)

			r.retain("bob/secret", "x")
			refused := map[byte]int{4: 0x80, 5: 0x87}[r.version]
			p := r.connect(ann, false).send(parts{0x82, u16(1), props{}, "#", 0, "bob/secret", 0, "$share/g/bob/#", 0, "clients/e", 0, "clients/d", 0, "ann/#", 0})
			p.expect(parts{0x90, u16(1), props{}, refused, refused, refused, refused, 0, 0})
			p.send(publish(0, "clients/d", 0, "x")).expect(publish(0, "clients/d", 0, "x"))
			p.send(publish(qos2, "bob/x", 1, "x"))
			if r.version == 5 {
				p.expect(parts{0x50, u16(1), 0x87})
			} else {
				p.expectEnd(0)
			}
		})
	}
}

func TestAnotherUserNeverGetsASession(t *testing.T) {
	inVersions(t, func(r *rig) {
		ann, bob := r.withUsers()
		p := r.connect(ann, false).subscribe("ann/#", 1)
		r.dial().hello(bob).expectRefusal(5, 0x87)
		r.publish("ann/x", "1")
		p.expect(publish(qos1, "ann/x", 1, "1"))
		ok(r.Accounts().DeleteUser(r.ctx, "ann"))
		p.expectEnd(0x87)
		r.connect(bob, false).expect()
	})
}

func TestTheFirstLoginAdoptsASessionWithinItsRights(t *testing.T) {
	inVersions(t, func(r *rig) {
		r.connect(kept, false).subscribe("ann/#", 1).subscribe("bob/#", 1).drop()
		r.publish("ann/x", "1")
		r.publish("bob/x", "not for ann")
		ann, bob := r.withUsers()
		r.connect(ann, true).expect(publish(qos1, "ann/x", 1, "1")).send(puback(1)).drop()
		r.kill()
		r.dial().hello(bob).expectRefusal(5, 0x87)
		r.publish("ann/x", "2")
		r.publish("bob/x", "nor this")
		r.wantCounts("mqtt:d", api.Counts{Pending: 1, Failed: 1})
	})
}

func TestALostRightEndsSubscriptionsBacklogsAndWills(t *testing.T) {
	inVersions(t, func(r *rig) {
		ann, _ := r.withUsers()
		must(r.CreateQueue(r.ctx, "wills", api.QueueConfig{Filters: []string{"ann/will"}}))
		ann.will = parts{props{}, "ann/will", "x"}
		p := r.connect(ann, false).subscribe("ann/x", 1).subscribe("clients/d", 1)
		r.publish("ann/x", "1")
		p.expect(publish(qos1, "ann/x", 1, "1"))
		r.allow("clients/$client")
		p.expectEnd(0x87)
		ann.will = nil
		p = r.connect(ann, true)
		r.publish("ann/x", "2")
		r.publish("clients/d", "3")
		p.expect(publish(qos1, "clients/d", 2, "3"))
		r.wantCounts("mqtt:d", api.Counts{Active: 1, Failed: 1})
		r.wantCounts("wills", api.Counts{})
	})
}

func TestAnAdminSeesAndClosesConnections(t *testing.T) {
	inVersions(t, func(r *rig) {
		ann, _ := r.withUsers()
		p := r.connect(ann, false)
		list := must(r.Accounts().Connections(r.ctx, api.Page{}))
		if len(list) != 1 || list[0].Door != "mqtt" || list[0].User != "ann" || list[0].Client != "d" {
			r.t.Fatalf("the connections are %+v", list)
		}
		ok(r.Accounts().CloseConnection(r.ctx, list[0].ID))
		p.expectEnd(0x98)
	})
}
