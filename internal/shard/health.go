package shard

import (
	"fmt"
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/log"
)

// Integrity is what the checks of the stored data have found.
type Integrity struct {
	log.Damage
	// Scrubs counts the whole passes over the logs.
	Scrubs int64
	// Comparisons counts those of a replica's digests with the others', by their result.
	Comparisons [ComparisonCount]int64
}

// Integrity reads no file, and checks no access.
func (s *Shard) Integrity() Integrity {
	i := Integrity{Damage: s.logs.Damage(), Scrubs: s.scrubbed.Load()}
	if s.replica != nil {
		for result := range ComparisonCount {
			i.Comparisons[result] = s.replica.comparisons[result].Load()
		}
	}
	return i
}

// DamageConcerns has one concern if any block is known to be damaged, and one while a slice's definitions are in doubt.
func (s *Shard) DamageConcerns() []api.Concern {
	concerns := s.blockConcerns()
	if err := s.CheckAligned(); err != nil {
		concerns = append(concerns, api.Concern{Kind: api.ConcernDamage, Detail: err.Error()})
	}
	return concerns
}

func (s *Shard) blockConcerns() []api.Concern {
	left := s.logs.Damage().Left
	if len(left) == 0 {
		return nil
	}
	c := api.Concern{Kind: api.ConcernDamage}
	for _, d := range left {
		c.Messages += int64(d.To - d.From)
	}
	first := left[0]
	c.Detail = fmt.Sprintf("offsets %d to %d are damaged in %s", first.From, first.To-1, first.File)
	if len(left) > 1 {
		c.Detail += fmt.Sprintf(", and more in %d other places", len(left)-1)
	}
	if first.Obstacle != nil {
		c.Detail += fmt.Sprintf("; they wait for a copy from another node: %v", first.Obstacle)
	} else {
		c.Detail += `; there is no whole copy: restore a backup, or run "fanlog check --repair"`
	}
	return []api.Concern{c}
}

// Storage fills in what a status tells of the disk, and returns the concerns about it.
func (s *Shard) Storage(status *api.ServerStatus) (concerns []api.Concern, err error) {
	d := s.reserve.disk
	status.Memory, status.LogBytes, status.JournalBytes = disk.Volatile(d), s.logs.Size(), s.journal.Bytes()
	if !status.Memory {
		status.StateBytes, status.MinFreeBytes = s.state.FileBytes(), s.reserve.reserve
		status.FreeBytes, err = d.Free()
	}
	if err != nil {
		return nil, api.ErrUnavailable.Withf("cannot tell how much free space %s has: %v", d.Path("."), err)
	}
	return append(s.DamageConcerns(), s.reserve.concerns(status.FreeBytes)...), nil
}

// Syncs times the journal's syncs that calls wait for.
func (s *Shard) Syncs() Latencies { return s.syncs.Read() }

// The buckets of a Stopwatch double from 50 µs to 13 s. One more takes the rest.
const (
	firstBound  = 50 * time.Microsecond
	boundsCount = 19
)

// Stopwatch is a histogram of durations that needs no lock.
type Stopwatch struct {
	buckets [boundsCount + 1]atomic.Uint64
	sum     atomic.Int64
}

// Note counts a duration.
func (s *Stopwatch) Note(d time.Duration) {
	s.buckets[min(bits.Len64(uint64(max(d-1, 0)/firstBound)), boundsCount)].Add(1)
	s.sum.Add(int64(d))
}

// Read returns the histogram.
func (s *Stopwatch) Read() Latencies {
	l := Latencies{Sum: time.Duration(s.sum.Load()), Within: make(map[time.Duration]uint64, boundsCount)}
	for i := range s.buckets {
		l.Count += s.buckets[i].Load()
		if i < boundsCount {
			l.Within[firstBound<<i] = l.Count
		}
	}
	return l
}

// Latencies is a histogram of durations.
type Latencies struct {
	Count uint64
	Sum   time.Duration
	// Within counts, for each bound, the durations that were no longer.
	Within map[time.Duration]uint64
}
