package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
)

// quote answers a request for a price. Try it with: fanlog request prices/quote teapot
func (s *Shop) quote(ctx context.Context, d api.Delivery) error {
	if d.ReplyTo == "" {
		return api.Final(errors.New("the message has no reply_to: send it with fanlog request"))
	}
	_, err := s.broker.Publish(ctx, d.Reply(fmt.Appendf(nil, `{"cents":%d}`, 250*len(d.Value))))
	return err
}

// askPrices goes on if a reply fails to come, as it does while the queue is paused.
func (s *Shop) askPrices(ctx context.Context) error {
	for backoff.Sleep(ctx, time.Second) {
		_, err := s.broker.Request(ctx, api.Message{Topic: "prices/quote", Value: []byte(pick(products)), From: "storefront", TTL: api.DefaultRequestTimeout})
		if err != nil && !errors.Is(err, api.ErrNoReply) {
			return err
		}
	}
	return nil
}
