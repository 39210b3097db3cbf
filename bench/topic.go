package main

import (
	"context"
	"fmt"

	"github.com/fanlog/fanlog/bench/contestant"
)

func topicRows(s settings) []row {
	unpartitioned := batches()
	unpartitioned.Partitions, unpartitioned.Groups = 1, true
	backlog := s.size(5_000_000)
	return []row{
		{"partitions", "batch publish to a topic's log", perSecond, []entry{
			{contestant: contestant.Fanlog, variant: "10k keys over 6 partitions", measure: publishRate(partitioned())},
			{contestant: contestant.Fanlog, variant: "no keys in 1 partition", measure: publishRate(unpartitioned)},
		}},
		{"group", fmt.Sprintf("one member of a group reads and commits %s stored messages", count(backlog)), perSecond,
			each(readRate(partitioned(), backlog), contestant.Fanlog, contestant.JetStream)},
	}
}

func partitioned() workload {
	w := batches()
	w.Partitions, w.Groups, w.keys = 6, true, 10_000
	return w
}

// readRate times the reading of a backlog.
func readRate(w workload, backlog int64) measure {
	return func(ctx context.Context, t *trial) (result, error) {
		if _, err := t.fill(ctx, w, backlog); err != nil {
			return result{}, err
		}
		read, err := t.openReader(ctx, w.Layout, 0)
		if err != nil {
			return result{}, err
		}
		took, err := t.timed(func() error { return drain(ctx, read, w.newCheck(), backlog) })
		return took.rate(backlog), err
	}
}
