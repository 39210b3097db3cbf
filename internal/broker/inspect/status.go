package inspect

import (
	"context"
	"math"

	"github.com/fanlog/fanlog/api"
)

// maxLargest is how many queues and topics a status lists by size.
const maxLargest = 10

// Visibility says what a status may tell of.
type Visibility struct {
	// Server, unless nil, is summed up too.
	Server *Process
	// HidesErrors leaves out the text of errors, which may quote a message.
	HidesErrors       bool
	Queue, Log, Group func(name string) bool
	Schedule          func(api.Message) bool
}

// Status sums up a namespace, and finds what needs attention.
func (in *Inspector) Status(ctx context.Context, namespace string, visible Visibility) (api.Status, error) {
	s := api.Status{Namespace: namespace, Time: in.shard.Now().Time()}
	attention, queues, topics := newAttention(), ranking[api.Usage]{limit: maxLargest}, ranking[api.Usage]{limit: maxLargest}
	err := in.survey(ctx, namespace, func(r *reading) {
		if !visible.Queue(r.name) {
			return
		}
		s.Queues, s.Consumers, s.PinnedBytes = s.Queues+1, s.Consumers+r.consumers, s.PinnedBytes+r.bytes
		s.Counts.Add(r.counts)
		attention.consider(r)
		if held := r.unfinished(); held > 0 {
			queues.offer(r.bytes, api.Usage{Name: r.name, Messages: held, Bytes: r.bytes})
		}
	})
	if err == nil {
		err = attention.considerAges(ctx, in)
	}
	if err == nil {
		err = attention.considerSchedules(ctx, in, namespace, visible.Schedule)
	}
	if err == nil {
		_, err = in.groups(ctx, namespace, math.MaxInt, func(g api.GroupInfo) {
			var gaps int64
			for _, p := range g.Partitions {
				gaps += p.Gap
			}
			if gaps > 0 && visible.Group(g.Name) {
				attention.add(concern{kind: api.ConcernMissed, messages: gaps, group: g.Name})
			}
		})
	}
	if err == nil {
		_, err = in.topics(ctx, namespace, math.MaxInt, func(t TopicMetrics) {
			if t.Bytes > 0 && visible.Log(t.Name) {
				topics.offer(t.Bytes, t.Usage)
			}
		})
	}
	var ofServer []api.Concern
	if err == nil && visible.Server != nil {
		s.Server = new(api.ServerStatus)
		*s.Server, ofServer, err = visible.Server.serverStatus()
	}
	if err != nil {
		return api.Status{}, err
	}
	s.LargestQueues, s.LargestTopics = queues.items, topics.items
	s.Attention, s.Concerns = attention.list(ofServer, visible.HidesErrors)
	return s, nil
}

func (in *Inspector) serverStatus(s *api.ServerStatus) ([]api.Concern, error) {
	s.Started, s.Published, s.SubscriberDrops = in.started, in.Traffic.Published.Load(), in.hub.Dropped()
	s.BufferedBytes, s.BufferedLimitBytes = in.hub.Pool.Used(), in.limits.BufferedBytes
	return in.shard.Storage(s)
}
