package inspect

import (
	"strconv"
	"testing"
	"time"
)

var midnight = time.Date(2026, 1, 31, 0, 0, 0, 0, time.UTC)

func TestASeriesKeepsADayAtFallingResolution(t *testing.T) {
	s, end := newSeries(midnight, sample{}), midnight
	for n := int64(1); end.Sub(midnight) < 30*time.Hour; n++ {
		end = end.Add(SampleInterval)
		s.add(end.Add(-1), sample{received: 50 * n, backlog: 7})
	}
	for span, points := range map[time.Duration]int{time.Minute: 6, 15 * time.Minute: 90, time.Hour: 60, 24 * time.Hour: 144} {
		h := s.read(end, span)
		if len(h.Points) != points || !h.Points[0].Time.Equal(end.Add(-span)) {
			t.Fatalf("%v has %d points from %v", span, len(h.Points), h.Points[0].Time)
		}
		for _, p := range h.Points {
			if p.Received != 5 || p.Backlog != 7 {
				t.Fatalf("%v has %+v", span, p)
			}
		}
	}
	for _, p := range s.read(end.Add(48*time.Hour), 24*time.Hour).Points {
		if p.Received != 0 || p.Backlog != 7 {
			t.Fatalf("an idle day has %+v", p)
		}
	}
}

func TestTheBusiestGetTheSeries(t *testing.T) {
	r := roster{limit: 3, series: map[objectName]*series{}}
	for i, busiest := range []string{"999", "500"} {
		round := r.newRound()
		for n := range 1000 {
			name, totals := objectName{name: strconv.Itoa(n)}, sample{backlog: int64(n)}
			if name.name == busiest {
				totals.backlog = 1e6
			}
			round.offer(name, totals, false)
		}
		round.commit(midnight.Add(time.Duration(i) * SampleInterval))
		if len(r.series) != 3 || r.series[objectName{name: busiest}] == nil || r.series[objectName{name: "998"}] == nil {
			t.Fatalf("round %d keeps %v", i, r.series)
		}
	}
}
