package shard

import (
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/format"
)

func TestAFollowerForgetsADeletedGroupThatItHasLookedAt(t *testing.T) {
	s, err := Open(Options{Memory: true}) // it follows until it serves
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	apply := func(ops ...machine.Op) {
		t.Helper()
		if err := s.apply(&batch{Entry: machine.Entry{Index: s.machine.Applied() + 1, Ops: ops}}); err != nil {
			t.Fatal(err)
		}
	}
	apply(&machine.StartOp{Incarnation: 1, Format: format.Newest}, &machine.JoinGroupOp{Namespace: api.DefaultNamespace, Name: "g"})
	err = s.Read(t.Context(), func(v View) error {
		_, err := v.Group(v.Namespace(api.DefaultNamespace), "g")
		return err
	})
	if err != nil || len(s.groups.of) != 1 {
		t.Fatalf("%d groups are open: %v", len(s.groups.of), err)
	}
	apply(&machine.DeleteGroupOp{Namespace: api.DefaultNamespace, Name: "g"})
	if len(s.groups.of) != 0 {
		t.Errorf("%d groups are still open", len(s.groups.of))
	}
}
