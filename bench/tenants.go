package main

import (
	"context"
	"errors"
	"fmt"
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
func floodLatency(ctx context.Context, t *trial) (result, error) {
	w := batches()
	w.batch = 1
	others, err := t.prepare(ctx, w)
	if err != nil {
		return result{}, err
	}
	var calm, disturbed latencies
	var used api.QuotaUsage
	_, err = t.timed(func() (err error) {
		calm, err = others.pace(ctx, bystanderRate, others.during(t.duration))
		if err != nil {
			return err
		}
		used, err = t.duringFlood(ctx, func() (err error) {
			disturbed, err = others.pace(ctx, bystanderRate, others.during(t.duration))
			return err
		})
		return err
	})
	if err == nil && used.Throttled == 0 {
		err = errors.New("the flood was never slowed")
	}
	if err != nil {
		return result{}, err
	}
	note := fmt.Sprintf("%s with no flood; %v", seconds.format(calm.percentile(99)), disturbed)
	got := result{figure: disturbed.percentile(99), limit: 1.5 * calm.percentile(99), note: note}
	return got, t.readBack(ctx, w.Layout, w.newCheck(), others.published())
}

// duringFlood runs watch once the flood has spent its first burst, and returns what the tenant has used.
func (t *trial) duringFlood(ctx context.Context, watch func() error) (api.QuotaUsage, error) {
	tenants := make([]api.Broker, flooders)
	for i := range tenants {
		conn, err := t.dial(ctx)
		if err != nil {
			return api.QuotaUsage{}, err
		}
		tenants[i] = contestant.Broker(conn).Namespace("flood")
	}
	_, err := tenants[0].CreateQueue(ctx, "all", api.QueueConfig{Filters: []string{contestant.Topic}})
	if err := errors.Join(err, tenants[0].SetQuotas(ctx, api.Quotas{PublishRate: fmt.Sprint(tenantQuota, "/s")})); err != nil {
		return api.QuotaUsage{}, err
	}
	flooding, stop := context.WithCancel(ctx)
	defer stop()
	var publishers errgroup.Group
	for _, tenant := range tenants {
		publishers.Go(func() error { return floodUntilDone(flooding, tenant) })
	}
	time.Sleep(250 * time.Millisecond)
	err = watch()
	stop()
	floodErr := publishers.Wait()
	status, statusErr := tenants[0].Quotas(ctx)
	return status.Used, errors.Join(err, floodErr, statusErr)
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
