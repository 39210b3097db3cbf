package route

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fanlog/fanlog/api"
)

// matchWords is the definition of a topic exchange's patterns.
func matchWords(pattern, words []string) bool {
	switch {
	case len(pattern) == 0:
		return len(words) == 0
	case pattern[0] == "#":
		return matchWords(pattern[1:], words) || (len(words) > 0 && matchWords(pattern, words[1:]))
	}
	return len(words) > 0 && (pattern[0] == "*" || pattern[0] == words[0]) && matchWords(pattern[1:], words[1:])
}

func TestBindingsMatchAsTheirPatternsSay(t *testing.T) {
	keys := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "", "*", "#", "+", "a/b", "$"}), 0, 5), func(words []string) string { return strings.Join(words, ".") })
	words := func(key string) []string {
		if key == "" {
			return nil
		}
		return strings.Split(key, ".")
	}
	rapid.Check(t, func(t *rapid.T) {
		var index Index[int]
		var want []int
		key := keys.Draw(t, "key")
		for i, pattern := range rapid.SliceOfN(keys, 1, 30).Draw(t, "patterns") {
			selector, _ := CompileBinding(api.ExchangeTopic, pattern, nil)
			index.Add(selector, i)
			if matchWords(words(pattern), words(key)) {
				want = append(want, i)
			}
		}
		if got := slices.Sorted(slices.Values(index.Admitted(KeyPath(key), nil, nil))); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestAnyRoutingKeyHasAValidTopicThatGivesItBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		exchange := rapid.SampledFrom([]string{"", api.TopicExchange, "a/b%2F"}).Draw(t, "exchange")
		key := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{".", "/", "\x00", "\xff", "\uf7ff", "é", "$", "a"})).Draw(t, "key"), "")
		topic := ExchangeTopic(exchange, key)
		if gotExchange, gotKey := RoutingOf(topic); gotExchange != exchange || gotKey != key || checkText("topic", topic) != nil {
			t.Fatalf("topic %q gives %q and %q", topic, gotExchange, gotKey)
		}
	})
}
