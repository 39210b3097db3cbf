package cluster

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/internal/storage/format"
)

func TestANewNodeJoinsFoundsOrWaits(t *testing.T) {
	all := map[string]string{"a": "", "b": "", "c": ""}
	blank := func(id string) answer { return answer{handshake: handshake{Node: id, Peers: all}} }
	withData := func(id string) answer { return answer{handshake: handshake{Node: id, Peers: all, HasData: true}} }
	member := func(id, cluster string) answer {
		return answer{handshake: handshake{Node: id, Cluster: cluster, Applied: 7}}
	}
	down := answer{err: errors.New("down")}
	for _, tc := range []struct {
		me      string
		a, b, c answer
		want    string
	}{
		{"a", blank("a"), blank("b"), blank("c"), "founds"},
		{"b", blank("a"), blank("b"), blank("c"), `waits: node "a" is to found it`},
		{"a", blank("a"), blank("b"), withData("c"), `waits: node "c" is to found it`},
		{"c", blank("a"), blank("b"), withData("c"), "founds"},
		{"a", blank("a"), blank("b"), down, `waits: node "c": down`},
		{"a", blank("a"), blank("b"), answer{handshake: handshake{Node: "c", Peers: map[string]string{"c": ""}}}, "waits: node \"c\" lists other nodes"},
		{"a", withData("a"), blank("b"), withData("c"), "fails: nodes a and c each have data"},
		{"a", blank("a"), member("b", "x"), down, "joins x"},
		{"a", blank("a"), member("b", "x"), member("c", "y"), "waits: the peers are in different clusters"},
		{"a", withData("a"), blank("b"), member("c", "x"), `waits: node "c": node "a" has data of its own`},
		{"d", blank("a"), blank("b"), blank("c"), `waits: node "d" is not among its --peers`},
	} {
		answers := map[string]answer{"a": tc.a, "b": tc.b, "c": tc.c}
		plan, err := planFormation(handshake{Node: tc.me, HasData: answers[tc.me].HasData}, answers)
		got := fmt.Sprint("waits: ", plan.awaits)
		switch {
		case err != nil:
			got = fmt.Sprint("fails: ", err)
		case plan.cluster != "":
			got = "joins " + plan.cluster
		case plan.founds:
			got = "founds"
		}
		if !strings.HasPrefix(got, tc.want) {
			t.Errorf("%s %s, want that it %s", tc.me, got, tc.want)
		}
	}
}

func TestAnEmptyNodeJoinsOnlyOnceItKnowsTheTerm(t *testing.T) {
	three, five := []string{"a", "b", "c"}, []string{"a", "b", "c", "d", "e"}
	member := func(term uint64, voters []string) answer {
		return answer{handshake: handshake{Formats: [2]format.Version{1, 2}, Cluster: "x", Applied: 7, Term: term, Voters: voters}}
	}
	founding, recovering, down := member(1, three), member(9, three), answer{err: errors.New("down")}
	founding.Founding, recovering.Recovering = true, true
	for _, tc := range []struct {
		me      string
		answers map[string]answer
		want    string
	}{
		{"b", map[string]answer{"a": founding, "c": down}, "votes at once"},
		{"b", map[string]answer{"a": member(4, three), "c": member(5, three)}, "recovers in term 5"},
		{"b", map[string]answer{"a": member(4, three), "c": down}, "bring back c"},
		{"b", map[string]answer{"a": member(4, three), "c": recovering}, "bring back c"},
		{"b", map[string]answer{"a": down, "c": recovering}, "no node that has the data"},
		{"d", map[string]answer{"a": member(4, three), "b": member(3, three), "c": down}, "recovers in term 4"},
		{"b", map[string]answer{"a": member(4, five), "c": member(4, five), "d": member(6, five)}, "recovers in term 6"},
		{"b", map[string]answer{"a": member(4, five), "c": member(4, five)}, "bring back d or e"},
	} {
		f, err := planJoining(tc.me, "x", tc.answers)
		got := "votes at once"
		if err != nil {
			got = err.Error()
		} else if f.catchUp == unknownIndex {
			got = fmt.Sprint("recovers in term ", f.values[0].number)
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %q, want %q", tc.me, got, tc.want)
		}
	}
}
