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

// circle is a group of peers with a clock. Sessions last 10 s, and barriers 60 s.
type circle struct {
	*Group
	now time.Time
}

func newCircle() *circle { return &circle{New("g", 0), time.Unix(1000, 0)} }

func (g *circle) enlist(p Peer, protocols ...string) error {
	c := Candidate{Peer: p, Kind: "consumer", Topics: []string{"t"}, Session: 10 * time.Second, Patience: time.Minute}
	for _, name := range protocols {
		c.Protocols = append(c.Protocols, Protocol{name, []byte(p.ID + name)})
	}
	if g.byID[p.ID] == nil {
		if err := g.Invite(g.now, p.ID, c.Session, 100); err != nil {
			return err
		}
	}
	return g.Enlist(g.now, c)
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

var ana, bo, cy = Peer{ID: "ana"}, Peer{ID: "bo"}, Peer{ID: "cy"}

func TestPeersPassBothBarriers(t *testing.T) {
	g := newCircle()
	is(t, g.enlist(ana, "range", "sticky"), nil)
	is(t, g.AdmitPeer(g.now, ana, 1), ErrRebalancing)
	is(t, g.enlist(bo, "only mine", "sticky", "range"), nil)
	is(t, g.enlist(cy, "only mine"), ErrMismatch)
	is(t, g.enlist(cy, "sticky", "range"), nil)
	is(t, g.Beat(g.now, ana, 1), ErrRebalancing)
	is(t, g.AdmitPeer(g.now, ana, 1), nil)
	if round, _ := g.Round(bo); round != nil {
		t.Fatalf("%+v has begun without the first peer", round)
	}

	is(t, g.enlist(ana, "range", "sticky"), nil)
	led, _ := g.Round(ana)
	followed, _ := g.Round(bo)
	if !reflect.DeepEqual(followed, &Round{2, "bo", "ana", "sticky", nil}) || string(led.Peers[1].Metadata) != "bosticky" {
		t.Fatalf("got %+v and %+v", led, followed)
	}
	is(t, g.AdmitPeer(g.now, ana, 1), api.ErrStaleGeneration)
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
	is(t, g.enlist(ana, "range"), nil)
	is(t, g.enlist(bo, "range"), nil)
	is(t, g.enlist(cy, "range"), nil)
	for range 12 {
		is(t, g.Beat(g.now, ana, 1), ErrRebalancing)
		g.wait(5)
	}
	is(t, g.Beat(g.now, ana, 1), api.ErrUnknownMember)

	// Now the leader is heard, but never deals.
	_, _, err := g.Sync(g.now, cy, 2, nil)
	is(t, err, nil)
	for range 12 {
		is(t, g.Beat(g.now, bo, 2), nil)
		g.wait(5)
	}
	is(t, g.Beat(g.now, bo, 2), api.ErrUnknownMember)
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
	is(t, g.Enlist(g.now, Candidate{Peer: ana}), api.ErrUnknownMember)
	is(t, g.Invite(g.now, "bo", time.Second, 1), nil)
}

func TestPeersNeverGetStuck(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := newCircle()
		peers := rapid.SampledFrom([]Peer{ana, bo, {"cy", "c"}, {"cy again", "c"}})
		protocols := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 0, 3)
		var newest int64
		t.Repeat(map[string]func(*rapid.T){
			"enlist":  func(t *rapid.T) { _ = g.enlist(peers.Draw(t, "peer"), protocols.Draw(t, "protocols")...) },
			"sync":    func(t *rapid.T) { _, _, _ = g.Sync(g.now, peers.Draw(t, "peer"), g.generation, nil) },
			"beat":    func(t *rapid.T) { _ = g.Beat(g.now, peers.Draw(t, "peer"), g.generation) },
			"dismiss": func(t *rapid.T) { _ = g.Dismiss(peers.Draw(t, "peer")) },
			"wait":    func(t *rapid.T) { g.wait(rapid.IntRange(0, 30).Draw(t, "seconds")) },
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
			t.Fatalf("silent peers stay: %+v", g.Members())
		}
	})
}
