package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/bench/contestant"
)

// The flooding tenant has a quota of so many messages a second, and each of its publishers tries to send as many.
const (
	tenantQuota = 1000
	flooders    = 10
	floodBatch  = 10
)

func tenantRows() []row {
	title := fmt.Sprintf("another tenant's p99 while one publishes at %d times its quota", flooders)
	return []row{{"flood", title, seconds, each(floodLatency, contestant.Fanlog)}}
}

// floodLatency may be up to half more than the same publishers' p99 with no flood.
// The two take turns, so that the machine's own changes of speed count in both.
func floodLatency(ctx context.Context, t *trial) (result, error) {
	const turns = 10
	w := batches()
	w.batch = 1
	others, err := t.prepare(ctx, w)
	if err != nil {
		return result{}, err
	}
	tenants, err := t.prepareFlood(ctx)
	if err != nil {
		return result{}, err
	}
	var calm, disturbed latencies
	watch := func(into *latencies) error {
		waits, err := others.pace(ctx, bystanderRate, others.during(t.duration/turns))
		*into = append(*into, waits...)
		slices.Sort(*into)
		return err
	}
	_, err = t.timed(func() (err error) {
		for turn := 0; turn < turns && err == nil; turn++ {
			err = errors.Join(watch(&calm), duringFlood(ctx, tenants, func() error { return watch(&disturbed) }))
		}
		return err
	})
	status, statusErr := tenants[0].Quotas(ctx)
	if err := errors.Join(err, statusErr); err != nil {
		return result{}, err
	}
	if status.Used.Throttled == 0 {
		return result{}, errors.New("the flood was never slowed")
	}
	note := fmt.Sprintf("%s with no flood; %v", seconds.format(calm.percentile(99)), disturbed)
	got := result{figure: disturbed.percentile(99), limit: 1.5 * calm.percentile(99), note: note}
	return got, t.readBack(ctx, w.Layout, w.newCheck(), others.published())
}

// prepareFlood returns the flooding tenant's publishers.
func (t *trial) prepareFlood(ctx context.Context) ([]api.Broker, error) {
	tenants := make([]api.Broker, flooders)
	for i := range tenants {
		conn, err := t.dial(ctx)
		if err != nil {
			return nil, err
		}
		tenants[i] = contestant.Broker(conn).Namespace("flood")
	}
	_, err := tenants[0].CreateQueue(ctx, "all", api.QueueConfig{Filters: []string{contestant.Topic}})
	return tenants, errors.Join(err, tenants[0].SetQuotas(ctx, api.Quotas{PublishRate: fmt.Sprint(tenantQuota, "/s")}))
}

// duringFlood runs watch once the flood has spent its first burst.
func duringFlood(ctx context.Context, tenants []api.Broker, watch func() error) error {
	flooding, stop := context.WithCancel(ctx)
	defer stop()
	var publishers errgroup.Group
	for _, tenant := range tenants {
		publishers.Go(func() error { return floodUntilDone(flooding, tenant) })
	}
	time.Sleep(250 * time.Millisecond)
	err := watch()
	stop()
	return errors.Join(err, publishers.Wait())
}

func floodUntilDone(ctx context.Context, tenant api.Broker) error {
	batch := make([]api.Message, floodBatch)
	for i := range batch {
		batch[i] = api.Message{Topic: contestant.Topic, Value: filler[:valueSize]}
	}
	for beats := time.Tick(floodBatch * time.Second / tenantQuota); ctx.Err() == nil; <-beats {
		if _, err := tenant.PublishBatch(ctx, batch); err != nil && ctx.Err() == nil {
			return fmt.Errorf("the flood: %w", err)
		}
	}
	return nil
}
