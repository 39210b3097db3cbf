package broker

import (
	"context"
	"fmt"
	"time"
)

// watchTime is how long a slice is left to wait for a message. A call that is given up costs its
// connection, so a watch runs to its end, and the polls that wait for the same share it.
const watchTime = 10 * time.Second

// watchForeign returns a context that ends when one of a slice's partitions may have grown past its From.
func (n namespace) watchForeign(index int, partitions []askedPartition) context.Context {
	f, key := &n.b.foreign, fmt.Sprint(partitions)
	f.mu.Lock()
	defer f.mu.Unlock()
	if away := f.absences[index]; away.failure != nil {
		return away.lasting
	}
	if watch := f.watches[key]; watch != nil {
		return watch
	}
	watch, end := context.WithCancel(n.b.shard.Context())
	f.watches[key] = watch
	go func() {
		defer end()
		_, err := askSlice(n, index, callAwaitGrowth, partitions)
		_ = n.noteAbsence(index, err) // the polls find it there
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.watches, key)
	}()
	return watch
}

var callAwaitGrowth = declareCall("await growth", func(ctx context.Context, g Guard, asked []askedPartition) (nothing, error) {
	s := g.n.b.shard
	logs, topics, err := g.n.openLogs(s.Provisional(ctx), asked)
	if err != nil {
		return nothing{}, err
	}
	wake := make(chan struct{}, 1)
	for t := range topics {
		defer s.WatchTopic(t, wake)()
	}
	for timeout := time.After(watchTime); ; {
		for i, p := range logs {
			if p != nil && p.End() > asked[i].From {
				return nothing{}, nil
			}
		}
		select {
		case <-wake:
		case <-timeout:
			return nothing{}, nil
		case <-ctx.Done():
			return nothing{}, ctx.Err()
		case <-s.Done():
			return nothing{}, s.Running(ctx)
		}
	}
})
