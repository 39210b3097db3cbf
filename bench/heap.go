package main

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/fanlog/fanlog/bench/contestant"
)

func heapRows(s settings) []row {
	messages, few, many := s.size(5_000_000), s.size(10_000), s.size(1_000_000)
	return []row{
		{
			"idle-queues", fmt.Sprintf("growth of the process for each of %s idle queues", count(few)), memorySize,
			each(idleQueuesResident(few), contestant.Fanlog, contestant.JetStream),
		},
		{"heap-queues", fmt.Sprintf("live heap for each of %s idle queues", count(many)), memorySize, within(1<<10, hosted(idleQueuesHeap(many)))},
		{"heap-scheduled", fmt.Sprintf("live heap for each of %s scheduled messages", count(messages)), memorySize, hosted(scheduledHeap(messages))},
	}
}

// hosted is fanlog alone, where its heap can be read.
func hosted(m measure) []entry {
	return []entry{{contestant: contestant.Fanlog, hosted: true, measure: m}}
}

func scheduledHeap(messages int64) measure {
	return func(ctx context.Context, t *trial) (result, error) {
		w := batches()
		w.scheduled = true
		got, err := t.heapEach(messages, func() error {
			_, err := t.fill(ctx, w, messages)
			return err
		})
		if err != nil {
			return result{}, err
		}
		return got, t.expectStored(ctx, w.Layout, messages)
	}
}

func idleQueuesHeap(queues int64) measure {
	return func(ctx context.Context, t *trial) (result, error) {
		return t.heapEach(queues, func() error { return t.createQueues(ctx, queues) })
	}
}

func idleQueuesResident(queues int64) measure {
	return func(ctx context.Context, t *trial) (result, error) {
		resident := func() (uint64, error) { return uint64(t.server.Resident()), nil }
		return t.growthEach(resident, queues, func() error { return t.createQueues(ctx, queues) })
	}
}

// devices is the layout in which each device has a queue.
var devices = contestant.Layout{Topic: "devices"}

func (t *trial) createQueues(ctx context.Context, queues int64) error {
	conn, err := t.dial(ctx)
	if err != nil {
		return err
	}
	if err := conn.Declare(ctx, devices); err != nil {
		return err
	}
	return concurrently(ctx, queues, func(n int64) error { return conn.(contestant.QueueMaker).CreateQueue(ctx, devices, n) })
}

// concurrently makes so many calls, 64 at a time, until one fails.
func concurrently(ctx context.Context, calls int64, call func(n int64) error) error {
	all, running := errgroup.WithContext(ctx)
	all.SetLimit(64)
	for n := int64(0); n < calls && running.Err() == nil; n++ {
		all.Go(func() error { return call(n) })
	}
	return cmp.Or(all.Wait(), ctx.Err())
}

func (t *trial) heapEach(things int64, create func() error) (result, error) {
	return t.growthEach(t.server.Host.Heap, things, create)
}

// growthEach reports what each of the things that create makes adds to a size.
func (t *trial) growthEach(size func() (uint64, error), things int64, create func() error) (result, error) {
	before, err := size()
	if err != nil {
		return result{}, err
	}
	took, err := t.timed(create)
	if err != nil {
		return result{}, err
	}
	after, err := size()
	made := took.rate(things)
	note := fmt.Sprintf("%s in all, made at %s", byteSize(float64(after)), perSecond.format(made.figure))
	return result{figure: (float64(after) - float64(before)) / float64(things), cpu: made.cpu, note: note}, err
}
