package main

import (
	"context"
	"fmt"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/bench/contestant"
)

func fanOutRows(s settings) []row {
	many := max(s.scaled(1000), 2)
	return []row{{"fan-out", "mixed batch publish into queues that nothing reads", perSecond, ofMixed([]entry{
		{contestant: contestant.Fanlog, variant: count(int64(many)) + " queues", measure: fanOutRate(many)},
		{contestant: contestant.Fanlog, variant: "1 queue", measure: fanOutRate(1), target: target{floor: 0.3, goal: 0.6}},
	})}}
}

// fanOutRate counts the messages in every queue, and reads back those of one.
func fanOutRate(queues int) measure {
	return func(ctx context.Context, t *trial) (result, error) {
		w := mixed()
		w.Readers = queues
		c, err := t.prepare(ctx, w)
		if err != nil {
			return result{}, err
		}
		took, err := t.timed(func() error { return c.publish(ctx, c.during(t.duration)) })
		if err != nil {
			return result{}, err
		}
		if err := expectInEach(ctx, contestant.Broker(c.conns[0]), queues, c.published()); err != nil {
			return result{}, err
		}
		return took.rate(c.published()), t.readBack(ctx, w.Layout, w.newCheck(), c.published())
	}
}

// expectInEach fails unless there are so many queues, each with so many messages.
func expectInEach(ctx context.Context, b api.Broker, queues int, messages int64) error {
	infos, err := b.Queues(ctx, api.Page{})
	if err != nil {
		return err
	}
	if len(infos) != queues {
		return fmt.Errorf("the server has %d queues, and should have %d", len(infos), queues)
	}
	for _, info := range infos {
		if got := info.Counts.Unfinished(); got != messages {
			return fmt.Errorf("queue %s holds %d messages, and should hold %d", info.Name, got, messages)
		}
	}
	return nil
}
