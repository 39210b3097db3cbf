package broker

import (
	"fmt"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/delivery/live"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/test/capped"
)

func TestCostlyMatchingHoldsUpNoOtherNamespace(t *testing.T) {
	capped.To(t, 128<<20)
	synctest.Test(t, func(t *testing.T) {
		check := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		b, err := Open(Options{Memory: true})
		check(err)
		defer b.Close()
		buffer := live.NewBuffer(0, nil)
		for i := range 10_000 {
			selector, err := route.Compile(route.Spec{Filters: []string{fmt.Sprintf("*/user-%d/*", i)}, Syntax: route.SyntaxGlob, AllowGlob: true})
			check(err)
			b.live.Subscribe("busy", selector, buffer)
		}
		publish := func(name string, i int) *Pending {
			m := api.Message{Topic: fmt.Sprintf("a/user-%d/b", i), Value: []byte(strconv.Itoa(i))}
			return b.Guard(b.auth.Owner(), name).propose(t.Context(), []api.Message{m}, RequestID{}, nil, true, plain)
		}
		stuck := make(chan struct{})
		b.live.DeliverLater("busy", nil, nil, nil, func() { <-stuck })
		var waiting []*Pending
		for i := range 20 {
			waiting = append(waiting, publish("busy", i))
		}
		_, err = publish("bystander", 0).Wait(t.Context())
		check(err)
		if buffer.Len() > 0 || waiting[0].Ready() {
			t.Error("a publish was matched or answered on the commit path")
		}
		close(stuck)
		for i, pending := range waiting {
			results, err := pending.Wait(t.Context())
			check(err)
			r, err := buffer.Next(t.Context())
			check(err)
			if results[0].Subscribers != 1 || string(r.Value) != strconv.Itoa(i) {
				t.Errorf("message %d: got %q, for %d subscribers", i, r.Value, results[0].Subscribers)
			}
		}
	})
}
