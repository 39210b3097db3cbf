package route

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/selector"
)

func TestBatchAgreesWithMatchingEachMessage(t *testing.T) {
	var batch Batch[int] // reused, as it is meant to be
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		var index Index[int]
		var specs []Spec
		var selectors []*Selector
		for id := range 1 + r.IntN(60) {
			spec, _ := randomSpec(r)
			for spec.Syntax == SyntaxGlob {
				spec, _ = randomSpec(r)
			}
			if id > 0 && r.IntN(2) == 0 {
				spec = specs[r.IntN(id)]
			}
			if r.IntN(4) == 0 {
				spec.MatchHeaders, spec.ExcludeFrom = api.HeaderMatch{"h": {strconv.Itoa(r.IntN(2))}}, []string{"", "me"}[r.IntN(2)]
			}
			s, _ := Compile(spec)
			specs, selectors = append(specs, spec), append(selectors, s)
			index.Add(s, id)
		}
		batch.Reset(&index)
		want := map[int][]int32{}
		for place := range int32(1 + r.IntN(200)) {
			if id := r.IntN(20 * len(specs)); id < len(specs) {
				batch.AddTo(place, id)
				want[id] = append(want[id], place)
				continue
			}
			topic := randomPath(r, "a", "ab", "b", "", "$s")
			headers, from := api.Headers{{Key: "h", Value: strconv.Itoa(r.IntN(2))}}, []string{"", "me"}[r.IntN(2)]
			m := selector.Message{Headers: headers, From: from}
			batch.Add(place, topic, func() selector.Message { return m })
			if matches := len(index.Match(topic, nil)); matches > index.Reach() {
				t.Fatalf("seed %d: %q matches %d subscribers, past the reach of %d", seed, topic, matches, index.Reach())
			}
			for _, id := range index.Match(topic, nil) {
				if selectors[id].Admits(&m) {
					want[id] = append(want[id], place)
				}
			}
		}
		got := map[int][]int32{}
		audiences, _ := batch.Audiences(1 << 30)
		for _, a := range audiences {
			for _, id := range a.Subscribers {
				got[id] = append(got[id], a.Places...) // so that one who comes twice shows
			}
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

func TestReachOfAFleetIsOneDevice(t *testing.T) {
	var index Index[int]
	var selectors []*Selector
	for id := range 100 {
		s, _ := Compile(Spec{Filters: []string{"devices/" + strconv.Itoa(id) + "/#"}})
		selectors = append(selectors, s)
		index.Add(s, id)
	}
	with := index.Reach()
	for id, s := range selectors {
		index.Remove(s, id)
	}
	if with != 1 || index.Reach() != 0 {
		t.Fatalf("the reach is %d, and %d once all have gone", with, index.Reach())
	}
}

func TestBatchCostFollowsDistinctFiltersAndNotSubscribers(t *testing.T) {
	var index Index[int]
	for id := range 1000 {
		s, _ := Compile(Spec{Filters: []string{"orders/#", "own/" + strconv.Itoa(id), "!orders/test/#"}, ExcludeFrom: "me"})
		index.Add(s, id)
	}
	var batch Batch[int]
	batch.Reset(&index)
	for place := range int32(10_000) {
		batch.Add(place, "orders/"+strconv.Itoa(int(place)), func() selector.Message { return selector.Message{} })
	}
	audiences, _ := batch.Audiences(10_000)
	if len(audiences) != 1 || len(audiences[0].Subscribers) != 1000 || !slices.IsSorted(audiences[0].Places) || batch.Comparisons != 20_000 {
		t.Fatalf("%d audiences took %d comparisons", len(audiences), batch.Comparisons)
	}
}

func TestSubscribersWithTheSameWhereShareItsWorkWhichHasALimit(t *testing.T) {
	comparisons := func(where func(id int) string, limit int) int {
		var index Index[int]
		for id := range 1000 {
			s, _ := Compile(Spec{Filters: []string{"a"}, Where: where(id)})
			index.Add(s, id)
		}
		var batch Batch[int]
		batch.Reset(&index)
		batch.Limit = limit
		batch.Add(0, "a", func() selector.Message { return selector.Message{Key: make([]byte, 100*selector.BytesInStep)} })
		return batch.Comparisons
	}
	same, own := func(int) string { return "$key = 'x'" }, func(id int) string { return "$key = '" + strconv.Itoa(id) + "'" }
	if shared, apart, cut := comparisons(same, 0), comparisons(own, 0), comparisons(own, 5000); shared != 103 || apart != 103_000 || cut <= 5000 || cut > 5101 {
		t.Errorf("%d comparisons if shared, %d if not, and %d within a limit", shared, apart, cut)
	}
}

func TestAFleetsBatchIsWarmedAndAllocatesNothing(t *testing.T) {
	const devices, messages = 2 * minWarmNodes, 2000
	var index Index[int]
	var topics []string
	for id := range devices {
		device := "fleet/" + strconv.Itoa(id)
		s, _ := Compile(Spec{Filters: []string{device + []string{"/#", "/state"}[id%2]}})
		index.Add(s, id)
		topics = append(topics, device+"/state")
	}
	var batch Batch[int]
	routeAll := func() {
		batch.Reset(&index)
		for place, topic := range topics[:messages] {
			if !batch.IsCold() {
				t.Fatalf("message %d is not worth warming", place)
			}
			if place%WarmBatch == 0 {
				batch.Warm(topics[place:][:WarmBatch])
				batch.Warm([]string{"", "/", "fleet", "fleet//", "fleet/none/state"})
			}
			batch.Add(int32(place), topic, nil)
		}
		if audiences, _ := batch.Audiences(messages); len(audiences) != messages {
			t.Fatalf("%d devices get a message, and not %d", len(audiences), messages)
		}
	}
	routeAll()
	if allocations := testing.AllocsPerRun(3, routeAll); allocations > messages/100 {
		t.Errorf("a batch takes %v allocations", allocations)
	}
}
