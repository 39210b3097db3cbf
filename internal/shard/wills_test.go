package shard

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/fanlog/fanlog/internal/machine"
)

func TestASlowWillHoldsUpOnlyTheWillsOfItsNamespace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate, published := make(chan struct{}), make(chan string, 3)
		w := wills{spawn: func(work func()) { go work() }, done: func([]*queueUse) {}, waiting: map[string][]dueWill{}}
		w.publish = func(_ context.Context, batch []machine.DueWill, _ bool) error {
			for _, will := range batch {
				if will.Client == "slow" {
					<-gate
				}
				published <- will.Client
			}
			return nil
		}
		for _, will := range []machine.DueWill{{Namespace: "a", Client: "slow"}, {Namespace: "a", Client: "next"}, {Namespace: "b", Client: "other"}} {
			w.add(t.Context(), []dueWill{{DueWill: will}})
			synctest.Wait()
		}
		close(gate)
		if got := []string{<-published, <-published, <-published}; !slices.Equal(got, []string{"other", "slow", "next"}) {
			t.Errorf("the wills come as %q", got)
		}
	})
}
