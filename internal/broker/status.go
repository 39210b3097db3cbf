package broker

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/disk"
)

// maxLargest is how many queues and topics a status lists by size.
const maxLargest = 10

func (n namespace) Status(ctx context.Context) (api.Status, error) {
	return n.b.owner.Namespace(n.name).Status(ctx)
}

// Status implements [api.Broker]. It tells only of the queues that the client
// may use, and of the logs that it may read.
func (g Guard) Status(ctx context.Context) (api.Status, error) {
	rights, err := g.enter()
	if err == nil {
		ctx, err = g.n.b.Confirm(ctx)
	}
	if err != nil {
		return api.Status{}, err
	}
	s, admin := api.Status{Namespace: g.n.name, Time: g.n.b.Now()}, rights.IsAdmin()
	attention, largest := newAttention(), ranking[api.Usage]{limit: maxLargest}
	err = g.n.survey(ctx, func(r *reading) {
		if !admin && g.MayUseQueue(ctx, r.name) != nil {
			return
		}
		s.Queues, s.Consumers, s.PinnedBytes = s.Queues+1, s.Consumers+r.consumers, s.PinnedBytes+r.bytes
		addCounts(&s.Counts, &r.counts)
		attention.consider(r)
		if held := r.unfinished(); held > 0 {
			largest.offer(r.bytes, api.Usage{Name: r.name, Messages: held, Bytes: r.bytes})
		}
	})
	if err == nil {
		err = attention.considerAges(ctx, g.n.b)
	}
	if err == nil {
		err = g.groupConcerns(ctx, attention)
	}
	if err == nil {
		s.LargestTopics, err = g.largestTopics(ctx)
	}
	var ofServer []api.Concern
	if err == nil && admin {
		s.Server = new(api.ServerStatus)
		*s.Server, err = g.n.b.serverStatus()
		ofServer = append(g.n.b.DamageConcerns(), g.n.b.room.concerns(s.Server.FreeBytes)...)
	}
	if err != nil {
		return api.Status{}, err
	}
	s.LargestQueues = largest.items
	s.Attention, s.Concerns = attention.list(ofServer)
	return s, nil
}

func (g Guard) largestTopics(ctx context.Context) ([]api.Usage, error) {
	names, err := g.n.Topics(ctx, api.Page{})
	largest := ranking[api.Usage]{limit: maxLargest}
	for _, name := range names {
		if g.MayReadLog(name) != nil {
			continue
		}
		if usage, _ := g.n.topicUsage(ctx, name); usage.Bytes > 0 {
			largest.offer(usage.Bytes, usage)
		}
	}
	return largest.items, err
}

// topicUsage also counts all that the topic has ever stored. Both are zero for
// one that has been deleted.
func (n namespace) topicUsage(ctx context.Context, name string) (usage api.Usage, appended int64) {
	usage.Name = name
	t, config, err := topicHandle{n, name}.find(ctx)
	for i := 0; err == nil && i < config.Partitions; i++ {
		if p := n.b.logs.Partition(t.source(i)); p != nil {
			usage.Messages += p.Count(0)
			usage.Bytes += p.Size()
			appended += t.countStored(p.Source(), 0, p.End())
		}
	}
	return usage, appended
}

func (b *Broker) serverStatus() (s api.ServerStatus, err error) {
	s = api.ServerStatus{
		Started: b.meters.started, Memory: disk.Volatile(b.room.disk),
		LogBytes: b.logs.Size(), JournalBytes: b.journal.Bytes(),
		Published: b.meters.published.Load(), SubscriberDrops: b.live.Dropped(),
	}
	b.connections.mu.Lock()
	s.Connections = b.connections.byID.Len()
	b.connections.mu.Unlock()
	if s.Memory {
		return s, nil
	}
	s.MinFreeBytes = b.room.reserve
	if s.FreeBytes, err = b.room.disk.Free(); err != nil {
		return s, api.ErrUnavailable.Withf("cannot tell how much room %s has: %v", b.room.disk.Path("."), err)
	}
	return s, nil
}
