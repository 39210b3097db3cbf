// Package load measures what a broker can do, for "fanlog bench". It counts only
// what the broker has acknowledged, and fails unless all that it published came back.
package load

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fanlog/fanlog/api"
)

// maxBytes ends a step of publishing early, so that a fast disk is not filled.
const maxBytes = 1 << 30

const name = "bench"

// Plan says what to send. Each field must be positive.
type Plan struct {
	// Duration is that of each step of publishing.
	Duration             time.Duration
	Size, Batch, Clients int
}

// Result is what one step measured.
type Result struct {
	Step     string
	Messages int64
	Elapsed  time.Duration
	// Median and P99 are the times of a call: a publish, or a pull and its complete.
	Median, P99 time.Duration
}

// Run fills a queue in an empty namespace, and empties it again.
func Run(ctx context.Context, b api.Broker, plan Plan) ([]Result, error) {
	queue, err := b.CreateQueue(ctx, name, api.QueueConfig{
		Filters: []string{name}, Syntax: api.SyntaxExact, MaxBytes: api.None, KeepCompleted: api.None,
	})
	if err != nil {
		return nil, err
	}
	single, err := measure(ctx, "publish one at a time", 1, publisher(b, plan, 1))
	if err != nil {
		return nil, err
	}
	batched, err := measure(ctx, "publish in batches", plan.Clients, publisher(b, plan, plan.Batch))
	if err != nil {
		return nil, err
	}
	consumed, err := measure(ctx, "pull and complete", plan.Clients, consumer(queue, plan.Batch))
	if published := single.Messages + batched.Messages; err == nil && consumed.Messages != published {
		err = fmt.Errorf("%d messages were published, but %d came back: is something else using the queue?", published, consumed.Messages)
	}
	return []Result{single, batched, consumed}, err
}

// call handles some messages and counts them. With none, the step is over.
type call func(context.Context) (int, error)

func publisher(b api.Broker, plan Plan, batch int) call {
	value := make([]byte, plan.Size)
	rand.Read(value) // a file system may compress zeros away
	messages := slices.Repeat([]api.Message{{Topic: name, Value: value, RequireStored: true}}, batch)
	end := time.Now().Add(plan.Duration)
	var sent atomic.Int64
	return func(ctx context.Context) (int, error) {
		bytes := int64(batch) * int64(plan.Size)
		if before := sent.Add(bytes) - bytes; before > 0 && (before >= maxBytes || time.Now().After(end)) {
			return 0, nil
		}
		results, err := b.PublishBatch(ctx, messages)
		return len(results), err
	}
}

func consumer(queue api.Queue, batch int) call {
	return func(ctx context.Context) (int, error) {
		pulled, err := queue.Pull(ctx, api.PullOptions{Limit: batch})
		if err != nil || len(pulled) == 0 {
			return 0, err
		}
		receipts := make([]api.Receipt, len(pulled))
		for i := range pulled {
			receipts[i] = pulled[i].Receipt
		}
		return len(pulled), queue.Complete(ctx, receipts...)
	}
}

// measure has each client make one call after another.
func measure(ctx context.Context, step string, clients int, do call) (Result, error) {
	var (
		mu     sync.Mutex
		result = Result{Step: step}
		times  []time.Duration
	)
	group, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	for range clients {
		group.Go(func() error {
			for {
				called := time.Now()
				n, err := do(ctx)
				if n == 0 || err != nil {
					return err
				}
				took := time.Since(called)
				mu.Lock()
				result.Messages, times = result.Messages+int64(n), append(times, took)
				mu.Unlock()
			}
		})
	}
	if err := group.Wait(); err != nil {
		return result, fmt.Errorf("%s: %w", step, err)
	}
	result.Elapsed = max(time.Since(began), time.Nanosecond)
	slices.Sort(times)
	if len(times) > 0 {
		result.Median, result.P99 = times[len(times)/2], times[len(times)*99/100]
	}
	return result, nil
}
