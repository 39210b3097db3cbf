// Package demo keeps a broker busy with a small shop's traffic, so that there is
// something to look at. It uses the public API alone, and every store that it
// fills is bounded, so it can be left running.
package demo

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
)

var topics = map[string]api.TopicConfig{
	"orders":   {Partitions: 4, Retention: time.Hour, RetentionBytes: 4 << 20},
	"payments": {Partitions: 2, Retention: time.Hour, RetentionBytes: 4 << 20},
	"visits":   {Partitions: 6, Retention: 15 * time.Minute, RetentionBytes: 2 << 20},
}

var queues = map[string]api.QueueConfig{
	"billing":      {Filters: []string{"orders/*/created"}, MaxAttempts: 3, Backoff: api.Backoff{Initial: 500 * time.Millisecond}},
	"shipping":     {Filters: []string{"payments/*/captured"}, Order: api.OrderKey},
	"email":        {Filters: []string{"orders/#", "payments/#"}},
	"concierge":    {Filters: []string{"orders/*/created"}, MatchHeaders: api.HeaderMatch{"tier": {"gold"}}},
	"fraud-check":  {Filters: []string{"orders/*/created"}, Where: "cents > 9000 AND tier <> 'gold'"},
	"quotes":       {Filters: []string{"prices/quote"}},
	"invoices":     {Filters: []string{"orders/*/created"}, Rate: "11/s", FairBy: "level:2", MaxActiveEach: 2},
	"stocktaking":  {Filters: []string{"stock/count"}},
	"stock-review": {}, // which gets its dead letters
	"reminders":    {Filters: []string{"carts/abandoned"}},
	"eu-audit":     {Filters: []string{"*/eu/#", "!visits/#"}}, // which nobody consumes
}

// Shop is the traffic.
type Shop struct {
	broker api.Broker
	queues map[string]api.Queue
	orders int // the number of the last; the customers' goroutine only
}

// Open creates the shop's topics and queues, and its first orders.
func Open(ctx context.Context, b api.Broker) (_ *Shop, err error) {
	s := &Shop{broker: b, queues: map[string]api.Queue{}, orders: 100}
	for name, config := range topics {
		if _, err := b.EnsureTopic(ctx, name, config); err != nil {
			return nil, err
		}
	}
	for name, config := range queues {
		config.MaxMessages, config.Overflow = 2000, api.OverflowDropOldest
		s.queues[name], err = b.EnsureQueue(ctx, name, config)
		if err != nil {
			return nil, err
		}
	}
	if err := s.openErrands(ctx); err != nil {
		return nil, err
	}
	_, err = b.PublishBatch(ctx, s.customers(60))
	return s, err
}

// Run works until ctx ends, and tells report of each part that stops before,
// as one does when its queue is deleted.
func (s *Shop) Run(ctx context.Context, report func(error)) {
	var parts sync.WaitGroup
	run := func(name string, part func() error) {
		parts.Go(func() {
			if err := part(); err != nil && ctx.Err() == nil && !errors.Is(err, api.ErrClosed) {
				report(fmt.Errorf("%s: %w", name, err))
			}
		})
	}
	work := func(queue string, workers int, takes time.Duration, handle api.Handler) {
		for i := range workers {
			name := fmt.Sprintf("%s-%d", queue, i+1)
			run(name, func() error {
				return s.queues[queue].Consume(ctx, func(leased context.Context, d api.Delivery) error {
					backoff.Sleep(ctx, takes/2+rand.N(takes))
					return handle(leased, d)
				}, api.ConsumerName(name), api.Concurrency(2))
			})
		}
	}
	read := func(group, topic string, takes time.Duration) {
		run(group, func() error {
			return s.broker.Group(group).Consume(ctx, api.JoinOptions{Topics: []string{topic}, ClientID: group + "-1"},
				func(context.Context, api.Record) error { backoff.Sleep(ctx, takes); return nil })
		})
	}
	done := func(context.Context, api.Delivery) error { return nil }

	run("customers", func() error { return s.trade(ctx) })
	work("billing", 3, 200*time.Millisecond, s.charge)
	work("shipping", 2, 330*time.Millisecond, s.ship)
	work("email", 2, 60*time.Millisecond, done)
	work("concierge", 1, 400*time.Millisecond, done)
	work("fraud-check", 1, 500*time.Millisecond, done)
	work("quotes", 1, 20*time.Millisecond, s.quote)
	run("storefront", func() error { return s.askPrices(ctx) })
	work("invoices", 3, 100*time.Millisecond, done)
	work("stocktaking", 1, 100*time.Millisecond, countStock)
	work("stock-review", 1, time.Second, done)
	work("reminders", 1, 50*time.Millisecond, done)
	read("analytics", "visits", 5*time.Millisecond)
	read("warehouse", "orders", 50*time.Millisecond)
	parts.Wait()
}
