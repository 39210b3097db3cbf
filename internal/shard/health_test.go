package shard

import (
	"testing"
	"time"
)

func TestADurationCountsWithinItsOwnBound(t *testing.T) {
	var s Stopwatch
	for _, d := range []time.Duration{0, firstBound, firstBound + 1, 4 * firstBound, time.Hour} {
		s.Note(d)
	}
	l := s.Read()
	if l.Count != 5 || l.Within[firstBound] != 2 || l.Within[2*firstBound] != 3 || l.Within[4*firstBound] != 4 || l.Within[firstBound<<(boundsCount-1)] != 4 {
		t.Errorf("got %+v", l)
	}
}
