package broker

import (
	"errors"
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
)

// meters count what no durable state tells. Each is touched once a call or
// once a sync, never once a message.
type meters struct {
	started            time.Time
	published, refused atomic.Int64
	publishes, syncs   stopwatch
	warned             atomic.Int64 // the minute of the last warning
}

// notePublish counts a publish that has been through the journal.
func (b *Broker) notePublish(op *publishOp, proposed time.Time, err error) {
	m := &b.meters
	if err != nil {
		m.refused.Add(int64(op.count))
		b.warnOfRefusal(op.space.name, err)
		return
	}
	accepted := len(op.results)
	for _, single := range op.singles {
		if single.results == nil {
			m.refused.Add(1)
		}
		accepted += len(single.results)
	}
	m.published.Add(int64(accepted))
	m.publishes.note(time.Since(proposed))
}

// warnOfRefusal logs, once a minute, a refusal that only an operator can cure.
func (b *Broker) warnOfRefusal(namespace string, err error) {
	if !errors.Is(err, api.ErrQueueFull) && !errors.Is(err, api.ErrDiskFull) {
		return
	}
	minute := time.Now().Unix() / 60
	if b.meters.warned.Swap(minute) != minute {
		b.logger.Warn("publishes are being refused", "namespace", namespace, "error", err)
	}
}

// syncJournal syncs the journal, and times it.
func (b *Broker) syncJournal() error {
	began := time.Now()
	err := b.watch.Do(HangTime, b.journal.Sync)
	b.meters.syncs.note(time.Since(began))
	return err
}

// The buckets of a stopwatch double from 50 µs to 13 s. One more takes the rest.
const (
	firstBound  = 50 * time.Microsecond
	boundsCount = 19
)

// stopwatch is a histogram of durations that needs no lock.
type stopwatch struct {
	buckets [boundsCount + 1]atomic.Uint64
	sum     atomic.Int64
}

func (s *stopwatch) note(d time.Duration) {
	s.buckets[min(bits.Len64(uint64(max(d-1, 0)/firstBound)), boundsCount)].Add(1)
	s.sum.Add(int64(d))
}

// Latencies is a histogram of durations.
type Latencies struct {
	Count uint64
	Sum   time.Duration
	// Within counts, for each bound, the durations that were no longer.
	Within map[time.Duration]uint64
}

func (s *stopwatch) read() Latencies {
	l := Latencies{Sum: time.Duration(s.sum.Load()), Within: make(map[time.Duration]uint64, boundsCount)}
	for i := range s.buckets {
		if l.Count += s.buckets[i].Load(); i < boundsCount {
			l.Within[firstBound<<i] = l.Count
		}
	}
	return l
}
