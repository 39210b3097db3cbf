package demo

import (
	"context"
	"fmt"

	"github.com/fanlog/fanlog/api"
)

// openErrands has the broker order counts of the stock, and send those that fail on for review.
func (s *Shop) openErrands(ctx context.Context) error {
	for product, cron := range map[string]string{"teapot": "@every 5s", "sencha": "@every 8s", "kettle": "30 2 * * *"} {
		_, err := s.broker.Schedules().Set(ctx, "count-"+product, api.ScheduleConfig{
			Cron: cron, Timezone: "Europe/Berlin", Message: api.Message{Topic: "stock/count", Value: []byte(product), From: "back-office"},
		})
		if err != nil {
			return err
		}
	}
	return s.queues["stocktaking"].Alter(ctx, func(c *api.QueueConfig) error {
		c.DeadLetter = api.DeadLetter{Queue: "stock-review"}
		return nil
	})
}

// countStock never finds the sencha.
func countStock(_ context.Context, d api.Delivery) error {
	if string(d.Value) == "sencha" {
		return api.Final(fmt.Errorf("the shelf for %s is empty, but the books say 12", d.Value))
	}
	return nil
}
