package main

import (
	"context"
	"fmt"

	"github.com/fanlog/fanlog/bench/contestant"
	"github.com/fanlog/fanlog/bench/inprocess"
)

// libraryShare is the part of a run's duration that a library gets. It has no
// checkpoints to wait for.
const libraryShare = 5

func inProcessRows() []row {
	at := func(subscribers int, goal float64) row {
		return row{fmt.Sprint("work-", subscribers), fmt.Sprintf("in process: 1 to %d, time a delivery", subscribers), seconds, []entry{
			{contestant: contestant.FanlogWork, measure: deliveryTime(inprocess.Topic, subscribers)},
			{contestant: contestant.FanlogWork, variant: "bounded", measure: deliveryTime(inprocess.BoundedTopic, subscribers)},
			{contestant: contestant.Channels, measure: deliveryTime(inprocess.Channels, subscribers), target: target{goal: goal}},
			{contestant: contestant.Ants, measure: deliveryTime(inprocess.Pools, subscribers)},
		}}
	}
	return []row{at(1, 2), at(16, 5)}
}

func deliveryTime(way inprocess.Way, subscribers int) measure {
	return func(_ context.Context, t *trial) (result, error) {
		tally, err := way.Run(subscribers, t.duration/libraryShare)
		n := float64(tally.Deliveries)
		return result{figure: tally.Elapsed.Seconds() / n, note: allocationsEach(float64(tally.Allocations) / n)}, err
	}
}

func allocationsEach(n float64) string { return fmt.Sprintf("%.3f allocations each", n) }
