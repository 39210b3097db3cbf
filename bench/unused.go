package main

import (
	"context"
	"fmt"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/bench/contestant"
)

// neighboursEach is how many queues use each job feature, and how many schedules there are.
const neighboursEach = 20

func unusedRows() []row {
	plain := deliveryRate(mixed(), queueWindow(mixed()))
	return []row{{"unused", "mixed publish, pull, complete, through a queue that uses no job feature", perSecond, ofMixed([]entry{
		{contestant: contestant.Fanlog, variant: "beside queues that do", measure: besideJobFeatures(plain)},
		{contestant: contestant.Fanlog, variant: "alone", measure: plain, target: target{floor: 0.9, goal: 0.97}},
	})}}
}

// besideJobFeatures measures in a namespace where other queues, on topics of their own, have every job
// feature. Each gets a message at the start, and one a minute from a schedule.
func besideJobFeatures(m measure) measure {
	return func(ctx context.Context, t *trial) (result, error) {
		endpoint := newSink()
		defer endpoint.Close()
		conn, err := t.dial(ctx)
		if err != nil {
			return result{}, err
		}
		b := contestant.Broker(conn)
		if _, err := b.CreateQueue(ctx, "dead", api.QueueConfig{Filters: []string{"dead"}}); err != nil {
			return result{}, err
		}
		for n := range neighboursEach {
			if err := addNeighbours(ctx, b, n, endpoint.URL); err != nil {
				return result{}, err
			}
		}
		return m(ctx, t)
	}
}

func addNeighbours(ctx context.Context, b api.Broker, n int, endpoint string) error {
	message := api.Message{Topic: fmt.Sprintf("jobs/%d/due", n), Key: []byte("tenant"), Value: make([]byte, valueSize)}
	for feature, config := range map[string]api.QueueConfig{
		"fair":     {FairBy: "key", MaxActiveEach: 1},
		"selector": {Where: "$key = 'tenant'"},
		"rate":     {Rate: "10/s"},
		"dead":     {DeadLetter: api.DeadLetter{Queue: "dead"}},
		"push":     {Push: api.Push{URL: endpoint}},
	} {
		config.Filters = []string{message.Topic}
		if _, err := b.CreateQueue(ctx, fmt.Sprintf("%s-%d", feature, n), config); err != nil {
			return err
		}
	}
	if _, err := b.Schedules().Set(ctx, fmt.Sprint("schedule-", n), api.ScheduleConfig{Cron: "* * * * *", Message: message}); err != nil {
		return err
	}
	_, err := b.Publish(ctx, message)
	return err
}
