package main

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/fanlog/fanlog/bench/contestant"
)

func waitingRows(s settings) []row {
	title := "consumers wait on one queue, and each pulls and completes one message at a time"
	return []row{{"waiting", title, perSecond, tenfold(s.size(1_000), 0, "consumers", waitingRate)}}
}

// waitingRate keeps one batch on its way, so that most of the consumers wait.
func waitingRate(consumers int64) measure {
	return func(ctx context.Context, t *trial) (result, error) {
		w := batches()
		w.publishers = 1
		c, err := t.prepare(ctx, w)
		if err != nil {
			return result{}, err
		}
		crowd, err := t.gather(ctx, w.Layout, consumers)
		if err != nil {
			return result{}, err
		}
		round := func() error {
			if err := c.add(crowd.ctx, batchSize); err != nil {
				return err
			}
			return crowd.await(batchSize)
		}
		for c.published() < consumers && err == nil { // by then each has had its turn, and has connected
			err = round()
		}
		before := c.published()
		took, roundErr := t.timed(func() error {
			for more := c.during(t.duration); err == nil && more(0); {
				err = round()
			}
			return err
		})
		return took.rate(c.published() - before), errors.Join(roundErr, crowd.leave())
	}
}

// A crowd is consumers that share the first queue of a layout.
type crowd struct {
	ctx      context.Context // ends when one of them fails
	leave    func() error
	finished chan struct{} // gets one for each message

	seen attendance
}

func (t *trial) gather(ctx context.Context, l contestant.Layout, consumers int64) (*crowd, error) {
	conn, err := t.dial(ctx)
	if err != nil {
		return nil, err
	}
	staying, dismiss := context.WithCancel(ctx)
	all, running := errgroup.WithContext(staying)
	c := &crowd{ctx: running, finished: make(chan struct{}, batchSize), leave: func() error { dismiss(); return all.Wait() }}
	for range consumers {
		read, err := conn.Reader(ctx, l, 0)
		if err != nil {
			return nil, errors.Join(err, c.leave())
		}
		all.Go(func() error {
			if err := c.consume(read); staying.Err() == nil {
				return err
			}
			return nil
		})
	}
	return c, nil
}

func (c *crowd) consume(read contestant.Reader) error {
	for {
		var wrong error
		got := false
		finish, err := read(c.ctx, 1, func(m contestant.Received) { got, wrong = true, c.check(m.Value) })
		if err == nil && got {
			err = finish()
		}
		err = errors.Join(err, wrong)
		if err != nil {
			return err
		}
		if got {
			c.finished <- struct{}{}
		}
	}
}

// check wants each message whole and once. Among consumers there is no order.
func (c *crowd) check(value []byte) error {
	_, place, err := readStamp(value, valueSize, 1)
	if err != nil {
		return err
	}
	return c.seen.mark(place)
}

// await returns once so many more messages are finished.
func (c *crowd) await(messages int) error {
	ctx, cancel := context.WithTimeout(c.ctx, contestant.Patience)
	defer cancel()
	for missing := messages; missing > 0; missing-- {
		select {
		case <-c.finished:
		case <-ctx.Done():
			return fmt.Errorf("%d messages never came: %w", missing, ctx.Err())
		}
	}
	return nil
}
