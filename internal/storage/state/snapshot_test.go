package state

import (
	"maps"
	"testing"
)

func TestALiveSnapshotKeepsItsMomentThroughCommitsAndMerges(t *testing.T) {
	s, err := Open(NewMemory(nil))
	if err != nil {
		t.Fatal(err)
	}
	s.limits.budget = 1 // so that each commit merges the one before
	put := func(value string, keys ...string) {
		for _, key := range keys {
			s.Put([]byte(key), []byte(value))
		}
	}
	commit := func() {
		if err := s.Freeze().Commit(); err != nil {
			t.Fatal(err)
		}
	}
	put("main", "a", "b", "c", "d", "e")
	commit()
	put("overlay", "b")
	commit()
	put("frozen", "c")
	s.Freeze()
	put("dirty", "d")
	s.Delete([]byte("e"))

	snapshot := s.LiveSnapshot()
	defer snapshot.Close()
	for range 3 {
		put("later", "a", "b", "c", "d", "e", "f")
		commit()
	}
	got := map[string]string{}
	for key, value := range snapshot.Scan(nil, nil) {
		got[string(key)] = string(value)
	}
	if want := map[string]string{"a": "main", "b": "overlay", "c": "frozen", "d": "dirty"}; !maps.Equal(got, want) {
		t.Errorf("the snapshot has %v, want %v", got, want)
	}
}
