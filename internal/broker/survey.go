package broker

import (
	"context"
	"slices"
	"sort"
	"time"

	"github.com/fanlog/fanlog/api"
)

// reading is what a queue can tell without reading a page or a log.
type reading struct {
	box       *mailbox // to be looked into only under the lock
	name      string
	paused    bool
	consumers int
	bytes     int64
	counts    api.Counts
	// fill is the used share of the nearer limit, if the queue rejects when full.
	fill    float64
	absence absence
}

func (r *reading) unfinished() int64 { return r.counts.Unfinished() }

// survey shows visit each of the namespace's queues, in order. It holds the
// machine for one batch at a time, and never during a visit.
func (n namespace) survey(ctx context.Context, visit func(*reading)) error {
	batch := make([]reading, 0, describeBatch)
	for after := ""; ; after = batch[len(batch)-1].name {
		batch = batch[:0]
		err := n.view(ctx, func(s *space) error {
			now := n.b.clock.now()
			s.queues.Ascend(after, func(name string, box *mailbox) bool {
				if name != after {
					batch = append(batch, reading{box, name, box.Paused(), box.countConsumers(now), box.Bytes(), box.Counts(), box.fill(), box.absence(now)})
				}
				return len(batch) < describeBatch
			})
			return nil
		})
		for i := range batch {
			visit(&batch[i])
		}
		if err != nil || len(batch) < describeBatch {
			return err
		}
	}
}

func (box *mailbox) fill() (share float64) {
	c := box.Config
	if c.Overflow != api.OverflowReject {
		return 0
	}
	if c.MaxBytes > 0 {
		share = float64(box.Load().Bytes) / float64(c.MaxBytes)
	}
	if c.MaxMessages > 0 {
		share = max(share, float64(box.Load().Messages)/float64(c.MaxMessages))
	}
	return share
}

// oldestPendingAge may read the disk, so it is for a bounded number of queues.
func (b *Broker) oldestPendingAge(ctx context.Context, r *reading) (time.Duration, error) {
	if r.counts.Pending == 0 {
		return 0, nil
	}
	var d description
	err := b.view(ctx, func() error {
		if r.box.space != nil {
			d.oldest = r.box.OldestPending()
		}
		return nil
	})
	return b.withAge(d).OldestPendingAge, err
}

func addCounts(sum, c *api.Counts) {
	sum.Scheduled += c.Scheduled
	sum.Pending += c.Pending
	sum.Active += c.Active
	sum.Delayed += c.Delayed
	sum.Failed += c.Failed
	sum.Completed += c.Completed
	sum.Blocked += c.Blocked
	sum.Expired += c.Expired
	sum.Dropped += c.Dropped
	sum.Purged += c.Purged
	sum.TotalReceived += c.TotalReceived
	sum.TotalCompleted += c.TotalCompleted
}

// ranking keeps the items with the highest scores, and of equals the first.
type ranking[T any] struct {
	limit  int
	items  []T
	scores []int64
}

func (r *ranking[T]) admits(score int64) bool {
	return len(r.items) < r.limit || score > r.scores[r.limit-1]
}

func (r *ranking[T]) offer(score int64, item T) {
	if !r.admits(score) {
		return
	}
	if len(r.items) == r.limit {
		r.items, r.scores = r.items[:r.limit-1], r.scores[:r.limit-1]
	}
	i := sort.Search(len(r.scores), func(i int) bool { return r.scores[i] < score })
	r.items, r.scores = slices.Insert(r.items, i, item), slices.Insert(r.scores, i, score)
}
