package broker

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/delivery/live"
	"github.com/fanlog/fanlog/internal/machine"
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
			return b.Guard(b.auth.Owner(), name).propose(t.Context(), []api.Message{m}, RequestID{}, nil, true, nil)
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

func TestALargePublishReachesSubscriptionsOffTheCommitPath(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, err := Open(Options{Memory: true})
		if err != nil {
			t.Fatal(err)
		}
		defer b.Close()
		guard := b.Guard(b.auth.Owner(), "busy")
		buffer, err := guard.openSubscription(t.Context(), api.SubscribeConfig{Filters: []string{"#"}, BufferBytes: 16 << 20}, func() {})
		if err != nil {
			t.Fatal(err)
		}
		defer buffer.Close()
		messages := make([]api.Message, maxQuickRecords+2)
		for i := range messages {
			messages[i] = api.Message{Topic: "t", Value: []byte(strconv.Itoa(i))}
		}
		large, last := messages[:maxQuickRecords+1], messages[maxQuickRecords+1:]
		results, err := guard.propose(t.Context(), large, RequestID{}, nil, true, nil).Wait(t.Context())
		if err != nil || results[maxQuickRecords].Subscribers != 1 || buffer.Len() != len(large) {
			t.Fatalf("the publish was answered before it was delivered: %v", err)
		}

		applied := machine.Published{Results: results}
		rest := b.announce("busy", &applied, 0)
		if rest == nil {
			t.Fatal("the commit path has delivered it")
		}
		stuck := make(chan struct{})
		rest(func() { <-stuck })
		guard.propose(t.Context(), large, RequestID{}, nil, true, nil)
		guard.propose(t.Context(), last, RequestID{}, nil, true, nil)
		synctest.Wait()
		close(stuck)
		for _, m := range slices.Concat(large, large, last) {
			if r, err := buffer.Next(t.Context()); err != nil || !bytes.Equal(r.Value, m.Value) {
				t.Fatalf("message %s: got %q, %v", m.Value, r.Value, err)
			}
		}
	})
}
