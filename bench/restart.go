package main

import (
	"context"
	"fmt"
	"time"

	"github.com/fanlog/fanlog/bench/contestant"
)

func restartRows(s settings) []row {
	stored := s.size(5_000_000)
	title := fmt.Sprintf("start after a kill, with %s messages stored", count(stored))
	entries := aim(each(restartTime(stored), contestant.Fanlog, contestant.Redis, contestant.JetStream), target{goal: 3}, contestant.JetStream)
	return []row{
		{"restart", title, seconds, entries},
		{"restart-large", "start after a kill, by what is stored", seconds, tenfold(stored, 1, "messages", restartTime)},
	}
}

// restartTime kills the server right after the last publish, and times it from
// its launch until it has counted the messages.
func restartTime(stored int64) measure {
	return func(ctx context.Context, t *trial) (result, error) {
		w := batches()
		w.Restarts = true
		if _, err := t.fill(ctx, w, stored); err != nil {
			return result{}, err
		}
		t.server.Kill()
		t.hangUp()

		start := time.Now()
		if err := t.server.Launch(ctx); err != nil {
			return result{}, err
		}
		if err := t.expectStored(ctx, w.Layout, stored); err != nil {
			return result{}, err
		}
		got := span{time.Since(start), t.server.CPU()}
		return result{figure: got.elapsed.Seconds(), cpu: got.rate(stored).cpu}, t.readBack(ctx, w.Layout, w.newCheck(), stored)
	}
}
