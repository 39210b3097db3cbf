package clustertest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// report sums up what has happened to all clusters. Nothing in it fails the test.
type report struct {
	mu        sync.Mutex
	counts    map[string]int
	failovers map[string][]time.Duration
}

func newReport() *report {
	return &report{counts: map[string]int{}, failovers: map[string][]time.Duration{}}
}

func (r *report) count(what string, n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[what] += n
}

func (r *report) failover(cause string, took time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failovers[cause] = append(r.failovers[cause], took.Round(10*time.Millisecond))
}

func (r *report) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var text strings.Builder
	for _, what := range slices.Sorted(maps.Keys(r.counts)) {
		fmt.Fprintf(&text, "\n%8d  %s", r.counts[what], what)
	}
	text.WriteString("\nwrites resume after the leader is lost by:")
	for _, cause := range slices.Sorted(maps.Keys(r.failovers)) {
		times := slices.Sorted(slices.Values(r.failovers[cause]))
		fmt.Fprintf(&text, "\n%8d  %-24s median %-6v longest %v", len(times), cause, times[len(times)/2], times[len(times)-1])
	}
	return text.String()
}
