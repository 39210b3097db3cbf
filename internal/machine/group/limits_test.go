package group

import (
	"fmt"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func topicsOf(count, partitions int) map[string]int {
	topics := map[string]int{}
	for n := range count {
		topics[fmt.Sprint(n)] = partitions
	}
	return topics
}

func TestAGroupOfManyTopicsIsDealtEvenly(t *testing.T) {
	const topics, partitions = 2000, 6
	g := New("g", 0)
	for n := range 3 {
		join(g, fmt.Sprint(n), topicsOf(topics, partitions))
	}
	if got := len(owners(t, g)); got != topics*partitions {
		t.Errorf("%d partitions have an owner", got)
	}
	for _, m := range g.members {
		if len(m.claims) != topics*partitions/3 {
			t.Errorf("member %s has %d partitions", m.id, len(m.claims))
		}
	}
}

func TestAGroupHasALimitOnItsPartitionsAndItsSubscriptions(t *testing.T) {
	wantError(t, New("g", 0).CheckRoom(Applicant{Topics: topicsOf(97, 1024)}), nil)
	wantError(t, New("g", 0).CheckRoom(Applicant{Topics: topicsOf(98, 1024)}), api.ErrTooLarge)

	g := newCircle()
	wide := Candidate{KafkaMember: ana, Kind: "consumer", Protocols: []Protocol{{Name: "range"}}, Session: time.Second}
	for n := range maxSubscriptions {
		wide.Topics = append(wide.Topics, fmt.Sprint(n))
	}
	is(t, g.Invite(g.now, ana.ID, time.Second, 9), nil)
	is(t, g.KafkaJoin(g.now, wide), nil)
	is(t, g.join(bo, "range"), ErrFull)
	is(t, g.KafkaLeave(ana), nil)
	is(t, g.join(bo, "range"), nil)
	if g.Subscribes("7") || !g.Subscribes("t") || g.Footprint() > 1000 {
		t.Errorf("the group has %d topics and %d bytes", len(g.partitions), g.Footprint())
	}
}
