package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// reading is what a queue can tell without reading a page or a log.
type reading struct {
	queue     machine.Queue // to be looked into only under the lock
	name      string
	paused    bool
	consumers int
	bytes     int64
	counts    api.Counts
	// fill is the used share of the nearer limit, if the queue rejects when full.
	fill    float64
	absence absence
	push    *api.PushStatus
	overrun queue.Overrun
	hasRate bool
}

func (r *reading) unfinished() int64 { return r.counts.Unfinished() }

// ranking keeps the items with the highest scores, and of equals the first.
type ranking[T any] struct {
	limit  int
	items  []T
	scores []int64
}

func (r *ranking[T]) admits(score int64) bool {
	return len(r.items) < r.limit || (r.limit > 0 && score > r.scores[r.limit-1])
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

// survey shows visit each of the namespace's queues, in order, with no lock held.
func (in *Inspector) survey(ctx context.Context, namespace string, visit func(*reading)) error {
	var batch []reading
	return in.eachQueue(ctx, namespace, api.Page{}, func(v shard.View, q machine.QueueView) {
		batch = append(batch, reading{q.Queue, q.Name(), q.Paused(), v.Consumers(q.Queue), q.Bytes(), q.Counts(), q.Fill(), absenceOf(v, q), v.PushStatus(q.Queue), q.Overrun(v.Now), q.Settings().Rate != ""})
	}, func() {
		for i := range batch {
			visit(&batch[i])
		}
		batch = batch[:0]
	})
}

// oldestPendingAge may read the disk, so it is for a bounded number of queues.
func (in *Inspector) oldestPendingAge(ctx context.Context, r *reading) (time.Duration, error) {
	if r.counts.Pending == 0 {
		return 0, nil
	}
	var d description
	err := in.shard.Read(ctx, func(v shard.View) error {
		if !r.queue.Deleted() {
			d.oldest = v.Of(r.queue).OldestPending()
		}
		return nil
	})
	return in.withAge(d).OldestPendingAge, err
}

// topics shows visit a reading of each created topic.
func (in *Inspector) topics(ctx context.Context, namespace string, limit int, visit func(TopicMetrics)) (omitted int, err error) {
	var topics []machine.Topic
	var configs []api.TopicConfig
	err = in.lookup(ctx, namespace, func(_ machine.Catalog, n machine.Namespace) error {
		names, err := n.Topics(api.Page{})
		for _, name := range names[:min(len(names), limit)] {
			t, _ := n.Topic(name)
			topics, configs = append(topics, t), append(configs, t.Config())
		}
		omitted = len(names) - len(topics)
		return err
	})
	for i, t := range topics {
		m := TopicMetrics{Namespace: namespace, Usage: api.Usage{Name: t.Name()}, Compacts: configs[i].Cleanup.Compacts()}
		for index := range configs[i].Partitions {
			if p := in.shard.Partition(t.Source(index)); p != nil {
				inRange := t.CountStored(p.Source(), p.Start(), p.End())
				messages := in.shard.CountMessages(p)
				m.Messages, m.Compacted = m.Messages+messages, m.Compacted+max(inRange-messages, 0)
				m.Bytes += p.Size()
				m.Appended += t.CountStored(p.Source(), 0, p.End())
				m.Uncompacted += t.CountStored(p.Source(), max(p.Start(), p.Horizon()), p.End())
			}
		}
		visit(m)
	}
	return omitted, err
}

// A session or a shared subscription that keeps all will in the end refuse
// publishes, if its clients never come back. It counts as abandoned once they have
// been away for abandonedAfter, or for longWait if it has reached abandonedFill.
const (
	abandonedAfter = 24 * time.Hour
	abandonedFill  = 0.1
)

// absence is how a queue of MQTT's stands while no client is connected to it.
type absence struct {
	offline, abandoned bool
	away               time.Duration
}

// advice says what an operator can do about it.
func (a absence) advice(queue string) string {
	quoted := "'" + strings.ReplaceAll(queue, "'", `'\''`) + "'"
	return fmt.Sprintf("no MQTT client has been connected for %v: if none will come back, end it with: fanlog queue delete %s", a.away.Round(time.Second), quoted)
}

func absenceOf(v shard.View, q machine.QueueView) absence {
	leftAt, offline := q.Offline()
	if !offline || (q.Traits().DividesBursts && v.Consumers(q.Queue) > 0) {
		return absence{}
	}
	away, fill := record.Between(cmp.Or(leftAt, v.LastUsed(q.Queue), v.Now), v.Now), q.Fill()
	return absence{true, (fill >= abandonedFill && away >= longWait) || (fill > 0 && away >= abandonedAfter), away}
}
