// Package inspect answers those who look at a broker: queues' descriptions and messages, status,
// metrics and why. It changes nothing, and checks no access.
//
// A call is several reads, so its context should be from [shard.Shard.Confirm].
//
// It holds the machine for a bounded number of queues or messages at a time, and reads logs with no lock held.
package inspect

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/delivery/live"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
)

// Inspector reads one shard. It is safe for concurrent use.
type Inspector struct {
	Traffic Traffic
	// MeasureGroups is nil unless the shard is a slice. It completes descriptions with the partitions of the
	// other slices, and reports whether what it has found has put their gaps out of date.
	MeasureGroups func(context.Context, []api.GroupInfo) (outdated bool, _ error)
	// WakeFirst is nil but in a slice after the first. It has that one take a sample too, for the lag of its groups.
	WakeFirst func()

	shard   *shard.Shard
	hub     *live.Hub
	limits  api.Limits
	started time.Time
	history history
	meters  *meters

	mu sync.Mutex
	// reported has the totals that the last metrics gave for each namespace.
	reported map[machine.NamespaceID]api.Counts
}

// Traffic counts what no durable state tells, once a call and never once a message.
type Traffic struct {
	Published, Refused   atomic.Int64
	Requests, Unanswered atomic.Int64
	Publishes            shard.Stopwatch
	// byDoor has an *atomic.Int64 under the name of each.
	byDoor sync.Map
}

// OfDoor returns the count of the valid messages that a door's clients have published.
func (t *Traffic) OfDoor(name string) *atomic.Int64 {
	count, known := t.byDoor.Load(name)
	if !known {
		count, _ = t.byDoor.LoadOrStore(name, new(atomic.Int64))
	}
	return count.(*atomic.Int64)
}

// New is given the broker's subscriptions.
func New(s *shard.Shard, hub *live.Hub, limits api.Limits) *Inspector {
	in := &Inspector{shard: s, hub: hub, limits: limits, started: s.Now().Time()}
	in.meters = &meters{of: map[meterName]*meter{}}
	in.history.queues = roster{limit: MaxQueueHistories, series: map[objectName]*series{}}
	in.history.groups = roster{limit: MaxGroupHistories, series: map[objectName]*series{}}
	return in
}

func (in *Inspector) view(ctx context.Context, namespace string, read func(shard.View, machine.Namespace) error) error {
	return in.shard.ReadIn(ctx, namespace, func(v shard.View) error { return read(v, v.Namespace(namespace)) })
}

func (in *Inspector) viewQueue(ctx context.Context, name machine.QueueName, read func(shard.View, machine.QueueView)) error {
	return in.view(ctx, name.Namespace, func(v shard.View, n machine.Namespace) error {
		q, err := n.Queue(name.Name)
		if err == nil {
			read(v, v.Of(q))
		}
		return err
	})
}

func (in *Inspector) lookup(ctx context.Context, namespace string, read func(machine.Catalog, machine.Namespace) error) error {
	return in.shard.Lookup(ctx, func(c machine.Catalog) error { return read(c, c.Namespace(namespace)) })
}
