package inspect

import (
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// A rate is measured over at least shortestWindow, and while rankings keep coming over one or two of usualWindow.
	shortestWindow = time.Second
	usualWindow    = 5 * time.Second
	// meterLife is how long counters are kept for a next ranking.
	meterLife = time.Minute
)

// counter has the totals of a queue or a group.
type counter struct {
	name                string
	received, completed int64
}

// counters are those that were not zero at some time, sorted by name.
type counters struct {
	at   time.Time
	list []counter
}

// meters gives rates to all queues and groups, where the history has only the busiest.
// It remembers what rankings have read, so it costs nothing while nobody asks.
type meters struct {
	mu sync.Mutex
	of map[meterName]*meter
}

type meterName struct{ namespace, kind string }

type meter struct{ older, newer counters }

// note takes the counters of now, and returns those to measure from.
func (all *meters) note(name meterName, now counters) counters {
	all.mu.Lock()
	defer all.mu.Unlock()
	m := all.of[name]
	switch {
	case len(now.list) == 0 && m == nil: // so that names of namespaces that do not exist take no memory
		return counters{at: now.at.Add(-shortestWindow)}
	case m == nil:
		m = &meter{now, now}
	case now.at.Sub(m.newer.at) >= usualWindow:
		m = &meter{m.newer, now}
	default:
		return m.older
	}
	all.of[name] = m
	all.expire(name, now.at)
	return m.older
}

// expire forgets a meter unless a later ranking renews it. The timer holds only the time, and so keeps no counters alive.
func (all *meters) expire(name meterName, noted time.Time) {
	time.AfterFunc(meterLife, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if m := all.of[name]; m != nil && m.newer.at.Equal(noted) {
			delete(all.of, name)
		}
	})
}

// gain returns how far a counter has come since. One that has fallen is of something that was made anew, or reset.
func (c counters) gain(now counter) (received, completed int64) {
	if now.received+now.completed == 0 {
		return 0, 0
	}
	var then counter
	if i, found := slices.BinarySearchFunc(c.list, now.name, func(c counter, name string) int { return strings.Compare(c.name, name) }); found {
		then = c.list[i]
	}
	return max(0, now.received-then.received), max(0, now.completed-then.completed)
}
