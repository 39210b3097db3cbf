package route

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAmendedSubscriberMatchesLikeOneCompiledWhole(t *testing.T) {
	filters := []string{"a", "a/b", "a/*", "a/+", "a/#", "+/b", "*/b", "a/b*", "a/*/c", "a/+/c"}
	rng := rand.New(rand.NewPCG(1, 2))
	var index Index[int]
	var held [3][]string
	var selectors [3]*Selector
	for i := range selectors {
		selectors[i], _ = Compile(Spec{})
	}
	for range 2000 {
		i, text := rng.IntN(len(held)), filters[rng.IntN(len(filters))]
		at, change := slices.Index(held[i], text), index.AddFilter
		if has := index.Has(selectors[i], i, text); has != (at >= 0) || has != slices.Contains(index.Holders(text), i) {
			t.Fatalf("with %q, Has(%q) is %v and Holders is %v", held[i], text, has, index.Holders(text))
		}
		if at < 0 {
			held[i] = append(held[i], text)
		} else {
			held[i], change = slices.Delete(held[i], at, at+1), index.RemoveFilter
		}
		if err := change(selectors[i], i, text); err != nil {
			t.Fatal(err)
		}
		whole, _ := Compile(Spec{Filters: held[i]})
		for _, topic := range []string{"a", "a/b", "a/bb", "x/b", "a/x/c"} {
			got := slices.DeleteFunc(index.Match(topic, nil), func(other int) bool { return other != i })
			if len(got) > 1 || (len(got) == 1) != whole.MatchesTopic(topic) {
				t.Fatalf("with %q, %q matches %d times", held[i], topic, len(got))
			}
		}
	}
}

func TestAmendingLeavesExclusionsAlone(t *testing.T) {
	var index Index[int]
	s, _ := Compile(Spec{Filters: []string{"a/#", "!a/b"}})
	index.Add(s, 1)
	if index.AddFilter(s, 1, "!a/c") == nil || index.RemoveFilter(s, 1, "a/#") == nil || len(index.Match("a/c", nil)) != 1 {
		t.Fatal("a change that only all of the filters together can make went through")
	}
}
