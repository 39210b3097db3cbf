package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/route"
)

func TestOnlyCheapMatchingIsDoneAtOnce(t *testing.T) {
	var h Hub
	b, _ := subscribe(t, &h, 0, "#")
	var cancels []func()
	for i := range 100 {
		spec := route.Spec{Filters: []string{fmt.Sprintf("*/user-%d/*", i)}, Syntax: route.SyntaxGlob, AllowGlob: true}
		cancels = append(cancels, h.Subscribe("ns", compile(t, spec), b))
	}
	if h.TryDeliver("ns", on("a/user-7/b"), nil, nil) || b.Len() != 0 {
		t.Error("100 globs were matched at once")
	}
	for _, cancel := range slices.Concat(cancels, cancels) {
		cancel()
	}
	if !h.TryDeliver("ns", on("a/user-7/b"), nil, nil) || b.Len() != 1 {
		t.Error("one filter was not matched at once")
	}
}

func TestABacklogKeepsItsOrderAndHoldsUpOnlyItsNamespace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var h Hub
		b, _ := subscribe(t, &h, 2*maxBacklogBytes, "#")
		h.Subscribe("other", compile(t, route.Spec{Filters: []string{"#"}}), NewBuffer(0, nil))
		stuck, counts := make(chan struct{}), []int{0}
		h.DeliverLater("ns", on("1"), nil, nil, func() { <-stuck })
		h.DeliverLater("ns", []api.Record{{Topic: "2", Value: make([]byte, maxBacklogBytes)}}, nil, counts, func() {})
		if h.TryDeliver("ns", on("early"), nil, nil) || !h.TryDeliver("other", on("a"), nil, nil) {
			t.Error("want only the namespace with the backlog to be put off")
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if other, own := h.AwaitRoom(ctx, "other"), h.AwaitRoom(ctx, "ns"); other != nil || !errors.Is(own, context.DeadlineExceeded) {
			t.Errorf("got %v and %v, want only the second to wait", other, own)
		}
		close(stuck)
		if err := h.AwaitRoom(t.Context(), "ns"); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		got := make([]*api.Record, 3)
		if !h.TryDeliver("ns", on("3"), nil, nil) || b.Take(got[:1])+b.Take(got[1:2])+b.Take(got[2:]) != 3 || got[0].Topic+got[1].Topic+got[2].Topic != "123" || counts[0] != 1 {
			t.Errorf("want three records in order, and the second counted once, not %d times", counts[0])
		}
	})
}
