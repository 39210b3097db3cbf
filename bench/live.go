package main

import (
	"fmt"

	"github.com/fanlog/fanlog/bench/contestant"
)

// liveWindow fits in either server's default buffer for a subscriber, so that
// nothing is dropped.
const liveWindow = 16_000

// liveBatch is larger than the usual one, since fanlog's publisher waits for the
// answer to each, while that of NATS is held back only by the window.
const liveBatch = 2000

func liveRows() []row {
	var rows []row
	for _, subscribers := range []int{1, 10} {
		w := batches()
		w.Live, w.publishers, w.Readers, w.batch = true, 1, subscribers, liveBatch
		name, title := fmt.Sprint("live-", subscribers), fmt.Sprintf("live pub/sub, batches of %d: 1 to %d, in deliveries", liveBatch, subscribers)
		rows = append(rows, row{name, title, perSecond, []entry{
			{contestant: contestant.Fanlog, durability: contestant.NATS.Durability, measure: deliveryRate(w, liveWindow)},
			{contestant: contestant.NATS, measure: deliveryRate(w, liveWindow), target: target{goal: 1.2}},
		}})
	}
	return rows
}
