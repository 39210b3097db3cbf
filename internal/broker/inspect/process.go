package inspect

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/quota"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/shard"
)

// Process is the shards that one reading covers. They share their buffers and their disk.
type Process struct {
	Parts []Part
	// Connections counts those of all parts.
	Connections int
	Tally       *Tally
}

// Part is one shard of a process.
type Part struct {
	*Inspector
	Quotas quota.Counters
	Slice  slice.Slice
	// Serves returns the namespaces to report on, given those that its machine has.
	Serves func(stored []string) []string
}

// excuse drops the error of a shard that is closing, since the others' figures still count.
func (p *Process) excuse(err error) error {
	if len(p.Parts) > 1 && (errors.Is(err, api.ErrClosed) || errors.Is(err, api.ErrUnavailable)) {
		return nil
	}
	return err
}

// serverStatus sums up all parts.
func (p *Process) serverStatus() (sum api.ServerStatus, concerns []api.Concern, err error) {
	for i, part := range p.Parts {
		var s api.ServerStatus
		own, err := part.serverStatus(&s)
		switch {
		case err != nil && (i == 0 || p.excuse(err) != nil):
			return sum, nil, err
		case err != nil:
			continue
		case i == 0:
			sum = s
		default:
			sum.LogBytes, sum.JournalBytes, sum.StateBytes = sum.LogBytes+s.LogBytes, sum.JournalBytes+s.JournalBytes, sum.StateBytes+s.StateBytes
			sum.Published, sum.SubscriberDrops = sum.Published+s.Published, sum.SubscriberDrops+s.SubscriberDrops
		}
		if s.Started.Before(sum.Started) {
			sum.Started = s.Started
		}
		if slices.ContainsFunc(concerns, isOfDisk) {
			own = slices.DeleteFunc(own, isOfDisk)
		}
		concerns = append(concerns, own...)
	}
	sum.Connections = p.Connections
	return sum, concerns, nil
}

func isOfDisk(c api.Concern) bool { return c.Kind == api.ConcernDisk }

// Tally keeps a process's counters from falling when one of its shards closes, which Prometheus
// would take for a restart and a burst. Its zero value is ready.
type Tally struct {
	mu sync.Mutex
	// open has the last reading of each shard, under the channel that tells of its end.
	open   map[<-chan struct{}]*Metrics
	closed Metrics
}

// note takes a shard's reading, unless that has closed and so may be counted already.
func (t *Tally) note(done <-chan struct{}, reading *Metrics) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open == nil {
		t.open = map[<-chan struct{}]*Metrics{}
	}
	if !isClosed(done) {
		t.open[done] = reading
	}
}

func (t *Tally) addTo(m *Metrics) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for done, reading := range t.open {
		if isClosed(done) {
			t.closed.addCounters(reading)
			delete(t.open, done)
		} else {
			m.addCounters(reading)
		}
	}
	m.addCounters(&t.closed)
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func (m *Metrics) addCounters(o *Metrics) {
	m.Published += o.Published
	m.SubscriberDrops += o.SubscriberDrops
	m.Refused += o.Refused
	m.Requests += o.Requests
	m.Unanswered += o.Unanswered
	m.Quotas.Throttled += o.Quotas.Throttled
	m.Quotas.Refused += o.Quotas.Refused
	m.Deleted.Sessions += o.Deleted.Sessions
	m.Deleted.Shares += o.Deleted.Shares
	m.Deleted.Queues += o.Deleted.Queues
	m.Deleted.Unfinished += o.Deleted.Unfinished
	m.Deleted.PastRetention += o.Deleted.PastRetention
	m.Deleted.Retained += o.Deleted.Retained
	m.Integrity.Found += o.Integrity.Found
	m.Integrity.Mended += o.Integrity.Mended
	m.Integrity.Scrubs += o.Integrity.Scrubs
	for result, count := range o.Integrity.Comparisons {
		m.Integrity.Comparisons[result] += count
	}
	if m.PublishedByDoor == nil {
		m.PublishedByDoor = map[string]int64{}
	}
	for door, count := range o.PublishedByDoor {
		m.PublishedByDoor[door] += count
	}
	addLatencies(&m.Publishes, o.Publishes)
	addLatencies(&m.Syncs, o.Syncs)
}

func addLatencies(sum *shard.Latencies, l shard.Latencies) {
	sum.Count, sum.Sum = sum.Count+l.Count, sum.Sum+l.Sum
	if sum.Within == nil {
		sum.Within = map[time.Duration]uint64{}
	}
	for bound, count := range l.Within {
		sum.Within[bound] += count
	}
}
