package broker

import (
	"context"
	"time"

	"github.com/fanlog/fanlog/internal/disk"
)

const (
	// scrubRate is in bytes a second. A step counts as leastScrubStep at least, for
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
func (b *Broker) scrubs() bool { return b.pace == nil && !disk.Volatile(b.room.disk) }

// runScrubber reads all blocks slowly, again and again, to find damage before a reader does.
func (b *Broker) runScrubber() {
	if !b.scrubs() {
		return
	}
	for pause, rest := firstScrub, shortestScrubRest; b.sleep(pause); rest = min(2*rest, longestScrubRest) {
		start := time.Now()
		b.scrub()
		pause = min(max(rest, scrubRestFactor*time.Since(start)), 24*time.Hour)
	}
}

func (b *Broker) scrub() {
	for read, err := range b.logs.Scrub() {
		if err != nil {
			b.logger.Error("the scrub cannot read a segment", "error", err)
		}
		if !b.sleep(time.Duration(max(read, leastScrubStep)) * time.Second / scrubRate) {
			return
		}
	}
	_ = b.logs.MendAll(b.running) // what is left has been logged
	b.scrubbed.Add(1)
}

// sleep reports whether the broker still runs.
func (b *Broker) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-b.running.Done():
	}
	return b.running.Err() == nil
}

// checkWhole refuses a snapshot that damage would cut short, while the reason can
// still be told. Large logs are not read twice for that, so only known damage counts.
func (b *Broker) checkWhole(ctx context.Context) error {
	if err := b.ready(ctx); err != nil {
		return err
	}
	if err := b.logs.MendAll(ctx); err != nil || !b.scrubs() || b.logs.Size() > maxVerifiedFirst {
		return err
	}
	for _, err := range b.logs.Scrub() {
		if err != nil {
			return err
		}
	}
	return b.logs.MendAll(ctx)
}
