package shard

import (
	"context"
	"time"

	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/storage/disk"
)

const (
	// scrubRate is in bytes a second, for all shards together. A step counts as leastScrubStep at least, for
	// the file that it opens.
	scrubRate      = 4 << 20
	leastScrubStep = 16 << 10
	// The first pass begins after firstScrub. The rest between passes doubles from
	// shortestScrubRest to longestScrubRest, but is scrubRestFactor times the last
	// pass if that is longer, up to a day.
	firstScrub        = 5 * time.Second
	shortestScrubRest = 15 * time.Second
	longestScrubRest  = time.Hour
	scrubRestFactor   = 4
	// maxVerifiedFirst is the size of logs that are verified whole before a snapshot.
	maxVerifiedFirst = 256 << 20
)

// scrubs reports whether there is a disk to distrust, and no simulator that must
// decide the order of all reads.
func (s *Shard) scrubs() bool { return s.options.Pace == nil && !disk.Volatile(s.reserve.disk) }

// runScrubber reads all blocks slowly, again and again, to find damage before a reader does.
func (s *Shard) runScrubber() {
	if !s.scrubs() {
		return
	}
	for pause, rest := firstScrub, shortestScrubRest; s.sleep(pause); rest = min(2*rest, longestScrubRest) {
		start := time.Now()
		s.scrub()
		pause = min(max(rest, scrubRestFactor*time.Since(start)), 24*time.Hour)
	}
}

func (s *Shard) scrub() {
	for read, err := range s.logs.Scrub() {
		if err != nil {
			s.logger.Error("the scrub cannot read a segment", "error", err)
		}
		if !s.sleep(s.options.Budget.scrubPause(max(read, leastScrubStep))) {
			return
		}
	}
	_ = s.logs.MendAll(s.running) // what is left has been logged
	s.scrubbed.Add(1)
}

// sleep reports whether the broker still runs.
func (s *Shard) sleep(d time.Duration) bool { return backoff.Sleep(s.running, d) }

// checkWhole refuses a snapshot that damage would cut short, while the reason can
// still be told. Large logs are not read twice for that, so only known damage counts.
func (s *Shard) checkWhole(ctx context.Context) error {
	if err := s.Running(ctx); err != nil {
		return err
	}
	if err := s.logs.MendAll(ctx); err != nil || !s.scrubs() || s.logs.Size() > maxVerifiedFirst {
		return err
	}
	for _, err := range s.logs.Scrub() {
		if err != nil {
			return err
		}
	}
	return s.logs.MendAll(ctx)
}
