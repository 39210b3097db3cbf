package group

import (
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fanlog/fanlog/api"
)

// circle is a group of Kafka members with a clock. Sessions last 10 s, and barriers 60 s.
type circle struct {
	*Group
	now time.Time
}

func newCircle() *circle { return &circle{New("g", 0), time.Unix(1000, 0)} }

func (g *circle) join(p KafkaMember, protocols ...string) error {
	c := Candidate{KafkaMember: p, Kind: "consumer", Topics: []string{"t"}, Session: 10 * time.Second, RebalanceTimeout: time.Minute}
	for _, name := range protocols {
		c.Protocols = append(c.Protocols, Protocol{name, []byte(p.ID + name)})
	}
	if g.byID[p.ID] == nil {
		if err := g.Invite(g.now, p.ID, c.Session, 100); err != nil {
			return err
		}
	}
	return g.KafkaJoin(g.now, c)
}

func (g *circle) wait(seconds int) {
	g.now = g.now.Add(time.Duration(seconds) * time.Second)
	g.Expire(g.now)
}

func is(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

var ana, bo, cy = KafkaMember{ID: "ana"}, KafkaMember{ID: "bo"}, KafkaMember{ID: "cy"}

func TestKafkaMembersPassBothBarriers(t *testing.T) {
	g := newCircle()
	is(t, g.join(ana, "range", "sticky"), nil)
	is(t, g.AdmitKafkaCommit(g.now, ana, 1), ErrRebalancing)
	is(t, g.join(bo, "only mine", "sticky", "range"), nil)
	is(t, g.join(cy, "only mine"), ErrMismatch)
	is(t, g.join(cy, "sticky", "range"), nil)
	is(t, g.KafkaHeartbeat(g.now, ana, 1), ErrRebalancing)
	is(t, g.AdmitKafkaCommit(g.now, ana, 1), nil)
	if round, _ := g.Round(bo); round != nil {
		t.Fatalf("%+v has begun without the first member", round)
	}

	is(t, g.join(ana, "range", "sticky"), nil)
	led, _ := g.Round(ana)
	followed, _ := g.Round(bo)
	if !reflect.DeepEqual(followed, &Round{2, "bo", "ana", "sticky", nil}) || string(led.Members[1].Metadata) != "bosticky" {
		t.Fatalf("got %+v and %+v", led, followed)
	}
	is(t, g.AdmitKafkaCommit(g.now, ana, 1), api.ErrStaleGeneration)
	if _, dealt, _ := g.Sync(g.now, bo, 2, map[string]Share{"bo": {Opaque: []byte("all")}}); dealt {
		t.Fatal("a follower has dealt")
	}
	_, _, err := g.Sync(g.now, ana, 2, map[string]Share{"bo": {[]byte("some"), map[string][]int{"t": {2, 0}, "other": {1}}}})
	is(t, err, nil)
	share, _, _ := g.Sync(g.now, bo, 2, nil)
	if got := fmt.Sprint(string(share), g.Members()[1].Assignment); got != "somemap[t:[0 2]]" {
		t.Fatalf("got %s", got)
	}
}

func TestBarriersDropThoseWhoAreLateAndNotThoseWhoWait(t *testing.T) {
	g := newCircle()
	is(t, g.join(ana, "range"), nil)
	is(t, g.join(bo, "range"), nil)
	is(t, g.join(cy, "range"), nil)
	for range 12 {
		is(t, g.KafkaHeartbeat(g.now, ana, 1), ErrRebalancing)
		g.wait(5)
	}
	is(t, g.KafkaHeartbeat(g.now, ana, 1), api.ErrUnknownMember)

	// Now the leader is heard, but never deals.
	_, _, err := g.Sync(g.now, cy, 2, nil)
	is(t, err, nil)
	for range 12 {
		is(t, g.KafkaHeartbeat(g.now, bo, 2), nil)
		g.wait(5)
	}
	is(t, g.KafkaHeartbeat(g.now, bo, 2), api.ErrUnknownMember)
	_, _, err = g.Sync(g.now, cy, 2, nil)
	is(t, err, ErrRebalancing)
	g.wait(10)
	is(t, g.CheckJoin(), nil)
}

func TestInvitationsAreBoundedAndRunOut(t *testing.T) {
	g := newCircle()
	is(t, g.Invite(g.now, "ana", time.Second, 1), nil)
	is(t, g.Invite(g.now, "bo", time.Second, 1), ErrFull)
	g.wait(1)
	is(t, g.KafkaJoin(g.now, Candidate{KafkaMember: ana}), api.ErrUnknownMember)
	is(t, g.Invite(g.now, "bo", time.Second, 1), nil)
}

func TestKafkaMembersNeverGetStuck(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := newCircle()
		members := rapid.SampledFrom([]KafkaMember{ana, bo, {"cy", "c"}, {"cy again", "c"}})
		protocols := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 0, 3)
		var newest int64
		t.Repeat(map[string]func(*rapid.T){
			"join":      func(t *rapid.T) { _ = g.join(members.Draw(t, "member"), protocols.Draw(t, "protocols")...) },
			"sync":      func(t *rapid.T) { _, _, _ = g.Sync(g.now, members.Draw(t, "member"), g.generation, nil) },
			"heartbeat": func(t *rapid.T) { _ = g.KafkaHeartbeat(g.now, members.Draw(t, "member"), g.generation) },
			"leave":     func(t *rapid.T) { _ = g.KafkaLeave(members.Draw(t, "member")) },
			"wait":      func(t *rapid.T) { g.wait(rapid.IntRange(0, 30).Draw(t, "seconds")) },
			"": func(t *rapid.T) {
				if g.generation < newest || len(g.byID) != len(g.members) || (g.barrier == nil) != (g.Len() == 0) || g.Subscribes("t") != (g.Len() > 0) {
					t.Fatalf("after generation %d: %+v", newest, g.Group)
				}
				newest = g.generation
				for _, m := range g.members {
					if m.round == nil && (!m.arrived || g.Phase() != Joining) {
						t.Fatalf("%s waits at no barrier", m.id)
					}
				}
			},
		})
		for range 4 {
			g.wait(11)
		}
		if g.Len() > 0 {
			t.Fatalf("silent members stay: %+v", g.Members())
		}
	})
}
