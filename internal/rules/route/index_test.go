package route

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fanlog/fanlog/api"
)

// naiveMatch states the rules a second time, as regular expressions and
// recursion, and shares no code with the package.
func naiveMatch(spec Spec, topic string) bool {
	matched := false
	for _, f := range spec.Filters {
		if (spec.Syntax == api.SyntaxAuto || spec.Syntax == api.SyntaxSMF) && f[0] == '!' {
			if naiveFilter(spec.Syntax, f[1:], topic) {
				return false
			}
		} else if naiveFilter(spec.Syntax, f, topic) {
			matched = true
		}
	}
	return matched
}

func naiveFilter(syntax api.Syntax, f, topic string) bool {
	switch syntax {
	case api.SyntaxExact:
		return f == topic
	case api.SyntaxPrefix:
		return f == topic || f[len(f)-1] == '*' && strings.HasPrefix(topic, f[:len(f)-1])
	case SyntaxGlob: // without classes and escapes, which the listed cases cover
		expr := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(f))
		return regexp.MustCompile("(?s)^" + expr + "$").MatchString(topic)
	}
	return naiveLevels(syntax != api.SyntaxMQTT, syntax != api.SyntaxSMF, topic[0] != '$', strings.Split(f, "/"), strings.Split(topic, "/"))
}

func naiveLevels(smf, mqtt, wild bool, f, topic []string) bool {
	switch {
	case len(f) == 0:
		return len(topic) == 0
	case mqtt && len(f) == 1 && f[0] == "#":
		return wild
	case len(topic) == 0:
		return false
	case smf && len(f) == 1 && f[0] == ">":
		return wild
	}
	ok := f[0] == topic[0]
	if smf && f[0] == "*" || mqtt && f[0] == "+" {
		ok = wild
	} else if start, cut := strings.CutSuffix(f[0], "*"); smf && cut {
		ok = strings.HasPrefix(topic[0], start)
	}
	return ok && naiveLevels(smf, mqtt, true, f[1:], topic[1:])
}

var syntaxes = []api.Syntax{api.SyntaxAuto, api.SyntaxSMF, api.SyntaxMQTT, api.SyntaxPrefix, api.SyntaxExact, SyntaxGlob}

func randomPath(r *rand.Rand, levels ...string) string {
	for {
		parts := make([]string, 1+r.IntN(4))
		for i := range parts {
			parts[i] = levels[r.IntN(len(levels))]
		}
		if path := strings.Join(parts, "/"); path != "" {
			return path
		}
	}
}

func randomSpec(r *rand.Rand) (Spec, *Selector) {
	for {
		spec := Spec{Syntax: syntaxes[r.IntN(len(syntaxes))], AllowGlob: true}
		for range 1 + r.IntN(3) {
			f := randomPath(r, "a", "a", "ab", "b", "", "$s", "*", "*", "+", ">", "#", "a*", "ab*", "$*", "?")
			if r.IntN(6) == 0 {
				f = "!" + f
			}
			spec.Filters = append(spec.Filters, f)
		}
		if s, err := Compile(spec); err == nil {
			return spec, s
		}
	}
}

func TestIndexAgreesWithANaiveMatcher(t *testing.T) {
	type subscriber struct {
		spec     Spec
		selector *Selector
		id       int
	}
	for seed := range uint64(10) {
		r := rand.New(rand.NewPCG(seed, 0))
		var index Index[int]
		var model []subscriber
		for id := 0; id < 400 || len(model) > 0; id++ {
			if id < 400 && (len(model) == 0 || r.IntN(3) > 0) {
				spec, s := randomSpec(r)
				if len(model) > 0 && r.IntN(3) == 0 { // builds a crowd on one filter
					spec, s = model[0].spec, model[0].selector
				}
				model = append(model, subscriber{spec, s, id})
				index.Add(s, id)
				index.Add(s, id)
			} else {
				i := r.IntN(len(model))
				index.Remove(model[i].selector, model[i].id)
				index.Remove(model[i].selector, model[i].id)
				model = slices.Delete(model, i, i+1)
			}
			topic := randomPath(r, "a", "a", "ab", "abc", "b", "", "$s", "*", ">", "+")
			var want []int
			for _, m := range model {
				matches := naiveMatch(m.spec, topic)
				if matches {
					want = append(want, m.id)
				}
				if m.selector.MatchesTopic(topic) != matches {
					t.Fatalf("seed %d: %+v on %q: want %v", seed, m.spec, topic, matches)
				}
			}
			if got := slices.Sorted(slices.Values(index.Match(topic, nil))); !slices.Equal(got, want) || index.Len() != len(model) {
				t.Fatalf("seed %d: %q matched %v of %d, want %v of %d", seed, topic, got, index.Len(), want, len(model))
			}
		}
		if tr := &index.trie; tr.table.size+len(tr.topicPrefixes)+len(tr.levelPrefixes) != 0 {
			t.Fatalf("seed %d: the empty index keeps %+v", seed, tr)
		}
	}
}

func FuzzIndex(f *testing.F) {
	for _, c := range append(readCases(f, "filters.tsv"), readCases(f, "globs.tsv")...) {
		f.Add(uint8(slices.Index(syntaxes, c.syntax)), c.filter, "a/*/c", c.topic)
	}
	f.Fuzz(func(t *testing.T, syntax uint8, first, second, topic string) {
		spec := Spec{Syntax: syntaxes[int(syntax)%len(syntaxes)], Filters: []string{first, second}, AllowGlob: true}
		s, err := Compile(spec)
		if err != nil || CheckTopic(topic, limits) != nil {
			return
		}
		want := s.MatchesTopic(topic)
		if spec.Syntax != SyntaxGlob && want != naiveMatch(spec, topic) {
			t.Fatalf("the selector says %v", want)
		}
		var index Index[int]
		index.Add(s, 1)
		if got := index.Match(topic, nil); len(got) > 1 || (len(got) == 1) != want {
			t.Fatalf("the index gives %v, the selector %v", got, want)
		}
		index.Remove(s, 1)
		if index.trie.table.size != 0 {
			t.Fatalf("%d nodes are left", index.trie.table.size)
		}
	})
}

func TestConcurrentMatchesEachFindOverlappingFiltersOnce(t *testing.T) {
	var index Index[int]
	s := compile(t, api.SyntaxAuto, "a/b", "a/*", "#")
	for i := range 10_000 {
		index.Add(s, i)
	}
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 5 {
				got := index.Match("a/b", nil)
				if n := len(got); n != 10_000 || len(slices.Compact(slices.Sorted(slices.Values(got)))) != n {
					t.Errorf("%d matches, want 10000 distinct", n)
				}
			}
		})
	}
	wg.Wait()
}

func TestMatchDoesNotAllocate(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector makes pools forget")
	}
	var index Index[int]
	for i := range 1000 {
		index.Add(compile(t, api.SyntaxAuto, "a/b/c", "a/*/c", "a/b*/#", "!a/x/>"), i)
		index.Add(compile(t, api.SyntaxPrefix, "a/*"), i)
		index.Add(compile(t, SyntaxGlob, "a/[a-c]*"), i)
	}
	into := make([]int, 0, 3000)
	if n := testing.AllocsPerRun(20, func() { into = index.Match("a/b/c", into[:0]) }); n != 0 || len(into) != 3000 {
		t.Errorf("%v allocations for %d matches, want 0 for 3000", n, len(into))
	}
}

// fleet returns filters of several shapes, each for one of n devices.
func fleet(t testing.TB, n int) []*Selector {
	shapes := []string{"site%d/dev%d/temp/now", "site%d/dev%d/*/now", "site%d/dev%d/>", "site%d/*/temp/max%d", "site%d/dev%d/te*/#"}
	selectors := make([]*Selector, n)
	for i := range selectors {
		selectors[i] = compile(t, api.SyntaxAuto, fmt.Sprintf(shapes[i/100%len(shapes)], i%100, i))
	}
	return selectors
}

func heapBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestIndexIsSmallAndRemovalFreesIt(t *testing.T) {
	const n, kept = 100_000, 100
	for name, selectors := range map[string][]*Selector{
		"distinct filters": fleet(t, n),
		"one filter":       slices.Repeat([]*Selector{compile(t, api.SyntaxAuto, "a/#")}, n),
	} {
		var index Index[int]
		before := heapBytes()
		for i, s := range selectors {
			index.Add(s, i)
		}
		each := (heapBytes() - before) / n
		for i, s := range selectors[kept:] {
			index.Remove(s, kept+i)
		}
		left := heapBytes() - before
		t.Logf("%s: %d bytes each, and %d left", name, each, left)
		if each > 150 || left > 1000*kept || index.Len() != kept {
			t.Errorf("%s: want at most 150 bytes each, and little left for %d subscribers", name, index.Len())
		}
		runtime.KeepAlive(selectors)
	}
}

func BenchmarkMatch(b *testing.B) {
	const n = 100_000
	run := func(name string, selector func(i int) *Selector, topics int, topic func(i int) string) {
		b.Run(name, func(b *testing.B) {
			var index Index[int]
			for i := range n {
				index.Add(selector(i), i)
			}
			names := make([]string, topics)
			for i := range names {
				names[i] = topic(i * 7919 % topics)
			}
			var into []int
			matches := 0
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				into = index.Match(names[i%topics], into[:0])
				matches += len(into)
			}
			b.ReportMetric(float64(matches)/float64(b.N), "matches/op")
		})
	}
	devices := fleet(b, n)
	run("mixed", func(i int) *Selector { return devices[i] }, 10*n, func(i int) string {
		return fmt.Sprintf("site%d/dev%d/temp/%s", i%100, i%n, strings.Fields("now min max a b c d e f g")[i/n])
	})
	run("prefixes", func(i int) *Selector { return compile(b, api.SyntaxPrefix, fmt.Sprintf("room:%d:*", i)) },
		10*n, func(i int) string { return fmt.Sprintf("room:%d:%d", i%n, i) })
	run("all match", func(int) *Selector { return compile(b, api.SyntaxAuto, "a/*") }, 1, func(int) string { return "a/b" })
	run("all match twice", func(int) *Selector { return compile(b, api.SyntaxAuto, "a/*", "#") }, 1, func(int) string { return "a/b" })
}
