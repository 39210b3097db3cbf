package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fanlog/fanlog/bench/contestant"
)

// sampledQueues is how many queues are read back.
const sampledQueues = 500

func sparseRows(s settings) []row {
	const title = "batch publish to random devices, each with a queue"
	queues := s.size(100_000)
	return []row{
		{"devices", title, perSecond, []entry{
			{contestant: contestant.Fanlog, variant: count(queues) + " queues", measure: sparseRate(queues)},
			{contestant: contestant.Fanlog, variant: "1 queue", measure: sparseRate(1), target: target{floor: 0.2, goal: 0.4}},
		}},
		{"sparse", title, perSecond, tenfold(queues, 0, "queues", sparseRate)},
	}
}

// A fleetPublisher is a lane of each device's queue.
type fleetPublisher struct {
	conn contestant.Conn
	sent []uint32 // to each device
}

func sparseRate(queues int64) measure {
	return func(ctx context.Context, t *trial) (_ result, err error) {
		if err := t.createQueues(ctx, queues); err != nil {
			return result{}, err
		}
		topics := make([]string, queues)
		for n := range topics {
			topics[n] = fmt.Sprintf("%s/%d/state", devices.Topic, n)
		}
		publishers := make([]fleetPublisher, batches().publishers)
		for i := range publishers {
			publishers[i].sent = make([]uint32, queues)
			publishers[i].conn, err = t.dial(ctx)
			if err != nil {
				return result{}, err
			}
		}
		took, err := t.timed(func() error {
			end := time.Now().Add(t.duration)
			all, ctx := errgroup.WithContext(ctx)
			for lane, p := range publishers {
				all.Go(func() error { return p.publish(ctx, uint32(lane), topics, end) })
			}
			return all.Wait()
		})
		var published int64
		for n := 0; n < len(topics) && err == nil; n++ {
			var sent int64
			for _, p := range publishers {
				sent += int64(p.sent[n])
			}
			published += sent
			if n%max(len(topics)/sampledQueues, 1) == 0 {
				err = drainDevice(ctx, publishers[0].conn, n, inOrder(valueSize, len(publishers)), sent)
			}
		}
		return took.rate(published), err
	}
}

func (p fleetPublisher) publish(ctx context.Context, lane uint32, topics []string, end time.Time) (err error) {
	batch := newSource(batches(), 0).batch
	for more := true; more && err == nil; more = time.Now().Before(end) {
		for i := range batch {
			n := rand.N(len(topics))
			batch[i].Topic = topics[n]
			stamp(batch[i].Value, lane, p.sent[n])
			p.sent[n]++
		}
		err = p.conn.Publish(ctx, devices, batch)
	}
	return err
}

func drainDevice(ctx context.Context, conn contestant.Conn, n int, verify check, messages int64) error {
	read, err := conn.Reader(ctx, devices, n)
	if err != nil {
		return err
	}
	return drain(ctx, read, verify, messages)
}
