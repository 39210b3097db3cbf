package cli

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func TestANodeThatNamesNoFormatIsOfTheFirst(t *testing.T) {
	got := describeFormat(jsonform.ClusterStatus{Node: "a"})
	if want := "1, until the upgrade is finished on a at least"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// statusText has single spaces between its columns.
func statusText(t *testing.T, status jsonform.ClusterStatus) string {
	var text strings.Builder
	if err := (&output{stdout: &text}).show(nil, func(t *table) { describeCluster(t, status) }); err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(" +").ReplaceAllString(text.String(), " ")
}

func TestAStatusOfManyShardsListsThoseThatNeedALook(t *testing.T) {
	status := jsonform.ClusterStatus{Node: "a", Leader: "a", Format: 2, Members: []jsonform.ClusterMember{
		{ID: "a", Role: "leader", Replicas: 500, Leaders: 250, Bytes: 1 << 30, FreeBytes: 2 << 30}, {ID: "b", Role: "follower"},
	}}
	before := statusText(t, status)
	for id := range 500 {
		status.Shards = append(status.Shards, jsonform.ShardStatus{ID: id, Leader: "a", Replicas: []string{"a", "b"}, WantedReplicas: 2, Bytes: 1024})
		if id > 0 {
			status.Shards[id].Namespace = fmt.Sprint("n", id)
		} else if got := statusText(t, status); got != before {
			t.Errorf("shard 0 alone has changed the status to:\n%s", got)
		}
	}
	status.Members[0].Zone, status.Members[0].Draining = "west", true
	status.Shards[7].Moves = []jsonform.ShardMove{{From: "a", To: "c", CopiedBytes: 256, Bytes: 1024}}
	status.Shards[400].Problem, status.Shards[400].WantedReplicas = "it lacks a replica", 3
	got := statusText(t, status)
	for _, want := range []string{
		"shards 500, of 500KiB in all; 1 moving, 1 with a problem\n",
		"a - west leader, draining 500 250 1GiB 2GiB 0 - -\n",
		"PROBLEM\n400 n400 a a,b (wants 3) 1KiB - it lacks a replica\n7 n7 a a,b 1KiB a to c, 25% -\n498 of 500 shards are left out",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
}
