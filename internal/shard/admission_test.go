package shard

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/internal/machine"
)

func TestANamespacePutsLittleWorkInFrontOfAnother(t *testing.T) {
	for _, c := range []struct {
		name         string
		visits, want int
	}{
		{"small publishes", 1, 3 * maxEntryCalls},
		{"publishes to many queues", machine.MaxReferences / 100, 300},
		{"publishes that each fill an entry", 100 * machine.MaxReferences, 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n := openTenants(t, 1, 1, inMemory(nil))[0]
				propose := func(namespace string) (*Call, error) {
					ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
					defer cancel()
					op := &machine.PublishOp{Namespace: machine.NamespaceRef{Name: namespace, Limit: 10}}
					return n.ProposeMessages(ctx, op, 0, c.visits, nil)
				}
				applying := n.committer.(*localCommitter).applying
				applying <- struct{}{}
				proposed := 0
				for _, err := propose("busy"); err == nil && proposed <= c.want; _, err = propose("busy") {
					proposed++
				}
				last, err := propose("bystander")
				<-applying
				check(t, err)
				<-last.Done()
				if proposed != c.want || len(n.admission.of) > 0 {
					t.Errorf("%d were proposed, want %d, and %d namespaces are still listed", proposed, c.want, len(n.admission.of))
				}
			})
		})
	}
}

func TestTheLargestPublishesRunAloneAndInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var a admission
		first, err := a.admit(t.Context(), "busy", workOf(1, 1))
		check(t, err)
		admitted := make(chan int, 3)
		for i, messages := range []int{250_000, 1, 250_000} {
			go func() {
				ticket, _ := a.admit(t.Context(), "busy", workOf(messages, 1)) // only the context can fail it
				admitted <- i
				ticket.release()
			}()
			synctest.Wait()
		}
		if len(admitted) > 0 {
			t.Error("a publish has run beside one of the largest, or has passed it")
		}
		first.release()
		if order := []int{<-admitted, <-admitted, <-admitted}; !slices.IsSorted(order) {
			t.Errorf("they were admitted as %v", order)
		}
	})
}
