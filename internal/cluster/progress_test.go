package cluster

import (
	"testing"

	"github.com/hashicorp/raft"
)

func TestOnlyVotersFreshAnswersConfirmALeader(t *testing.T) {
	members := []raft.Server{{ID: "leader"}, {ID: "b"}, {ID: "c"}, {ID: "learner", Suffrage: raft.Nonvoter}}
	const term, round = 3, 7
	for _, tc := range []struct {
		id          raft.ServerID
		term, round uint64
		want        bool
	}{
		{"b", term, round, true},
		{"b", term, round + 1, true},
		{"b", term, round - 1, false},
		{"b", term - 1, round, false},
		{"learner", term, round, false},
		{"removed", term, round, false},
	} {
		var p progress
		p.noteAck(tc.id, tc.term, tc.round)
		p.noteAck(tc.id, 1, 1) // an answer that comes late
		if got := p.confirms(members, "leader", term, round); got != tc.want {
			t.Errorf("%+v gives %v", tc, got)
		}
	}
}
