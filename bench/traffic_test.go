package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/bench/contestant"
)

// firstBatch is as a reader of everything would get it.
func firstBatch(w workload) (batch []contestant.Received) {
	for _, m := range newSource(w, 1).next() {
		batch = append(batch, contestant.Received{Topic: m.Topic, Key: m.Key, Value: m.Value})
	}
	return batch
}

func TestMixedTrafficHasEveryTopicKeyAndSizeInNoOrder(t *testing.T) {
	w := mixed()
	w.batch = 200_000
	topics, keys, sizes := map[string]bool{}, map[string]bool{}, map[int]bool{}
	bytes, repeats, last := 0, 0, ""
	for _, m := range firstBatch(w) {
		topics[m.Topic], keys[string(m.Key)], sizes[len(m.Value)] = true, true, true
		bytes += len(m.Value)
		if m.Topic == last {
			repeats++
		}
		last = m.Topic
	}
	if len(topics) != 40 || len(keys) != 10_000 || len(sizes) != 225 || !sizes[16] || !sizes[240] {
		t.Errorf("there are %d topics, %d keys and %d sizes", len(topics), len(keys), len(sizes))
	}
	if mean := (bytes + w.batch/2) / w.batch; mean != valueSize {
		t.Errorf("the mean size is %d", mean)
	}
	if byChance := w.batch / 40; repeats < byChance*9/10 || repeats > byChance*11/10 {
		t.Errorf("%d messages have the topic of the one before, and by chance %d would", repeats, byChance)
	}
}

func TestFaultyMixedDeliveryFailsItsCheck(t *testing.T) {
	type batch = []contestant.Received
	w := mixed()
	w.Narrow = true
	all := firstBatch(w)
	eu := slices.DeleteFunc(slices.Clone(all), func(m contestant.Received) bool { return !strings.HasPrefix(m.Topic, "bench/eu/") })
	first := all[0]
	backwards := slices.Clone(all)
	slices.Reverse(backwards)

	for name, c := range map[string]struct {
		verify   check
		messages batch
		want     string
	}{
		"whole":             {w.checkFor(0), all, ""},
		"lost":              {w.checkFor(0), all[1:], "message 1 in place of 0"},
		"repeated":          {w.checkFor(0), batch{first, first}, "message 0 in place of 1"},
		"another topic":     {w.checkFor(0), batch{{Topic: "bench", Key: first.Key, Value: first.Value}}, "the topic"},
		"no key":            {w.checkFor(0), batch{{Topic: first.Topic, Value: first.Value}}, "the key"},
		"cut short":         {w.checkFor(0), batch{{Topic: first.Topic, Key: first.Key, Value: first.Value[:9]}}, "9 bytes"},
		"narrow":            {w.checkFor(1), eu, ""},
		"narrow, lost":      {w.checkFor(1), eu[1:], "in place of"},
		"narrow, unwanted":  {w.checkFor(1), all, "does not want"},
		"by key, with gaps": {w.traffic.inKeyOrder(w.publishers), eu, ""},
		"by key, backwards": {w.traffic.inKeyOrder(w.publishers), backwards, "after message"},
		"jobs, backwards":   {w.traffic.once(w.publishers), backwards, ""},
		"jobs, repeated":    {w.traffic.once(w.publishers), batch{first, first}, "twice"},
	} {
		t.Run(name, func(t *testing.T) {
			var err error
			for i := 0; i < len(c.messages) && err == nil; i++ {
				err = c.verify(c.messages[i])
			}
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

// BenchmarkTraffic shows what making and checking a message adds to a row.
func BenchmarkTraffic(b *testing.B) {
	for name, w := range map[string]workload{"mixed": mixed(), "uniform": mixed().uniform()} {
		b.Run(name, func(b *testing.B) {
			source, verify := newSource(w, 0), w.newCheck()
			for b.Loop() {
				for _, m := range source.next() {
					if err := verify(contestant.Received{Topic: m.Topic, Key: m.Key, Value: m.Value}); err != nil {
						b.Fatal(err)
					}
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(source.made), "ns/message")
		})
	}
}
