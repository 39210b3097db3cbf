package group

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func join(g *Group, id string, topics map[string]int) api.Membership {
	return g.Join(noon, Applicant{ID: id, Topics: topics, Session: 30 * time.Second})
}

func heartbeat(t *testing.T, g *Group, id string) api.Membership {
	t.Helper()
	m, err := g.Heartbeat(noon, id)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestJoinFencesTheOthersUntilTheirHeartbeat(t *testing.T) {
	g := New("g", 41)
	a := join(g, "a", map[string]int{"t": 4})
	b := join(g, "b", map[string]int{"t": 4})
	if a.Generation != 42 || b.Generation != 43 || !reflect.DeepEqual(b.Assignment["t"], []int{2, 3}) {
		t.Fatalf("a is %+v and b is %+v", a, b)
	}
	first := api.Offsets{"t": {0: 5}}
	wantError(t, g.Admit(noon, "a", a.Generation, first), api.ErrStaleGeneration)
	wantError(t, g.Admit(noon, "a", b.Generation, first), api.ErrStaleGeneration)
	a = heartbeat(t, g, "a")
	wantError(t, g.Admit(noon, "a", a.Generation, first), nil)
	wantError(t, g.Admit(noon, "a", a.Generation, api.Offsets{"t": {0: 5, 2: 1}}), api.ErrInvalid)
	wantError(t, g.Admit(noon, "c", a.Generation, first), api.ErrUnknownMember)
}

func TestSilentMemberExpiresAtItsDeadline(t *testing.T) {
	g := New("g", 0)
	join(g, "a", map[string]int{"t": 2})
	b := join(g, "b", map[string]int{"t": 2})
	wantError(t, g.Admit(noon.Add(10*time.Second), "b", b.Generation, nil), nil)

	deadline := g.Deadline()
	if deadline != noon.Add(30*time.Second) || g.Expire(deadline.Add(-1)) || !g.Expire(deadline) {
		t.Fatalf("the deadline was %v, and the members are %v", deadline, g.Members())
	}
	wantError(t, g.Leave("a"), api.ErrUnknownMember)
	if got := g.Deadline(); got != noon.Add(40*time.Second) {
		t.Errorf("after a commit, b's deadline is %v", got)
	}
	if got := heartbeat(t, g, "b").Assignment["t"]; len(got) != 2 {
		t.Errorf("b has %v", got)
	}
	wantError(t, g.Leave("b"), nil)
	if !g.Deadline().IsZero() || g.Subscribes("t") {
		t.Error("an empty group still has a deadline or a topic")
	}
}

func TestClaimEndsWhenItsPartitionChangesHands(t *testing.T) {
	g := New("g", 0)
	join(g, "a", map[string]int{"t": 2})
	start := g.Claims("a")
	join(g, "b", map[string]int{"t": 2})
	wantError(t, g.Leave("b"), nil)
	if !g.Serve("a", start[0]) || g.Serve("a", start[1]) {
		t.Error("only the partition that stayed should be served by its old claim")
	}
	if got := g.Claims("a"); got[0].Index != 1 || got[1] != start[0] {
		t.Errorf("got %+v, want partition 1 and then the first claim on partition 0", got)
	}
}

func TestGrowingDealsOnlyTheNewPartitions(t *testing.T) {
	g := New("g", 0)
	join(g, "a", map[string]int{"t": 2})
	join(g, "b", map[string]int{"t": 2})
	if g.Grow("t", 2) || g.Grow("other", 9) || !g.Grow("t", 4) {
		t.Fatal("only more partitions of a topic that is read should count")
	}
	a, b := heartbeat(t, g, "a"), heartbeat(t, g, "b")
	if a.Generation != 3 || !reflect.DeepEqual([][]int{a.Assignment["t"], b.Assignment["t"]}, [][]int{{0, 2}, {1, 3}}) {
		t.Errorf("a is %+v and b is %+v", a, b)
	}
}

func TestDeletedTopicTakesItsReadersWithIt(t *testing.T) {
	g := New("g", 0)
	join(g, "a", map[string]int{"t": 2, "u": 2})
	join(g, "b", map[string]int{"u": 2})
	if !g.DropTopic("t") || g.DropTopic("t") {
		t.Fatal("the first drop alone should change the group")
	}
	_, err := g.Heartbeat(noon, "a")
	wantError(t, err, api.ErrUnknownMember)
	if got := heartbeat(t, g, "b").Assignment; !reflect.DeepEqual(got, map[string][]int{"u": {0, 1}}) {
		t.Errorf("b has %v", got)
	}
}
