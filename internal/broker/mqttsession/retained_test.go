package mqttsession

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// These are those of the table of retained messages.
const maxInlineBytes, maxForgottenRetained = 1 << 10, 1024

func openBroker(t *testing.T, o broker.Options) *broker.Broker {
	b, err := broker.Open(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.Close() })
	return b
}

func retainAll(t *testing.T, in api.Broker, messages ...api.Message) {
	for i := range messages {
		messages[i].Retain = true
	}
	if _, err := in.PublishBatch(t.Context(), messages); err != nil {
		t.Fatal(err)
	}
}

func searchAll(t *testing.T, b *broker.Broker, filter string) (found map[string]string, steps int) {
	found = map[string]string{}
	for search := (RetainedSearch{Filter: filter}); !search.Done; steps++ {
		records, err := New(b).Client(b.NewSession(b.Auth().Owner()), "", StopAlways).Retained(t.Context(), &search)
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range records {
			found[r.Topic] += string(r.Value)
		}
	}
	return found, steps
}

func TestASearchFindsWhatMatchingEachTopicWould(t *testing.T) {
	b, random := openBroker(t, broker.Options{Memory: true}), rand.New(rand.NewPCG(1, 2))
	name := func(levels ...string) string {
		parts := make([]string, 1+random.IntN(4))
		for i := range parts {
			parts[i] = levels[random.IntN(len(levels))]
		}
		return strings.Join(parts, "/")
	}
	levels := []string{"", "a", "a\x01", "a!", "ab", "b", "$", "$s", "%"}
	kept := map[string]string{}
	for i := range 3000 {
		if topic := name(levels...); topic != "" {
			value := strings.Repeat(fmt.Sprint(i), []int{0, 1, 1, maxInlineBytes}[i%4])
			retainAll(t, b.Namespace(""), api.Message{Topic: topic, Value: []byte(value)})
			kept[topic] = value
		}
	}
	retainAll(t, b.Namespace("other"), api.Message{Topic: "a/c", Value: []byte("x")})
	for range 500 {
		filter := name(slices.Concat(levels, []string{"+", "+", "+", "+", "#"})...)
		selector, err := route.Compile(route.Spec{Filters: []string{filter}, Syntax: api.SyntaxMQTT})
		if err != nil {
			continue
		}
		want := maps.Clone(kept)
		maps.DeleteFunc(want, func(topic, value string) bool { return value == "" || !selector.MatchesTopic(topic) })
		if got, _ := searchAll(t, b, filter); !maps.Equal(got, want) {
			t.Fatalf("%q finds %q, want %q", filter, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
		}
	}
}

func TestASearchStepsOverWhatCannotMatch(t *testing.T) {
	b := openBroker(t, broker.Options{Memory: true})
	var messages []api.Message
	for i := range 20_000 {
		messages = append(messages, api.Message{Topic: fmt.Sprintf("sites/%d/%d", i%10, i/10), Value: []byte("x")})
	}
	retainAll(t, b.Namespace(""), messages...)
	for filter, want := range map[string]int{"sites/+/7": 10, "+/3/999": 1, "sites/+": 0, "other/#": 0} {
		if got, steps := searchAll(t, b, filter); len(got) != want || steps != 1 {
			t.Errorf("%q finds %d in %d steps, want %d in one", filter, len(got), steps, want)
		}
	}
}

func TestRetainedMessagesLeaveNothingOnceExpiredOrTheirNamespaceIsDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := state.NewMemory(nil)
		b, large := openBroker(t, broker.Options{Memory: true, State: backend}), make([]byte, 2*maxInlineBytes)
		for i := range 2 * maxForgottenRetained {
			retainAll(t, b.Namespace("other"), api.Message{Topic: fmt.Sprint(i), Value: large, TTL: time.Duration(i%2) * 24 * time.Hour})
		}
		retainAll(t, b.Namespace(""), api.Message{Topic: "brief", Value: large, TTL: time.Minute},
			api.Message{Topic: "renewed", Value: large, TTL: time.Minute}, api.Message{Topic: "renewed", Value: []byte("x"), TTL: time.Hour})
		if err := b.Namespace("").DeleteNamespace(t.Context(), "other"); err != nil {
			t.Fatal(err)
		}
		time.Sleep(30 * time.Minute)
		if got, _ := searchAll(t, b, "#"); !maps.Equal(got, map[string]string{"renewed": "x"}) {
			t.Errorf("found %q", got)
		}
		time.Sleep(time.Hour)
		closed := b.Close()
		saved, err := state.Open(backend)
		if err := errors.Join(closed, err); err != nil {
			t.Fatal(err)
		}
		for _, table := range []state.Table{state.Retained, state.RetainedBodies, state.RetainedExpiry} {
			if key, _, left := saved.Seek(table.Key(), table.Key()); left {
				t.Errorf("key %q is left", key)
			}
		}
	})
}

func TestTheLargestValueIsRetainedThroughARestart(t *testing.T) {
	o := broker.Options{Dir: t.TempDir()}
	b := openBroker(t, o)
	value := bytes.Repeat([]byte("0123456789abcdef"), b.Limits().ValueBytes/16)
	retainAll(t, b.Namespace(""), api.Message{Topic: "a", Value: value}, api.Message{Topic: "b", Value: value})
	if err := b.Close(); err != nil {
		t.Fatal(err)
	}
	if got, steps := searchAll(t, openBroker(t, o), "+"); got["a"] != string(value) || got["b"] != string(value) || steps < 2 {
		t.Errorf("found %d and %d bytes in %d steps", len(got["a"]), len(got["b"]), steps)
	}
}
