package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
)

var (
	regions  = []string{"eu", "eu", "us", "us", "apac"}
	tiers    = []string{"basic", "basic", "basic", "silver", "gold"}
	products = []string{"kettle", "teapot", "oolong", "sencha", "strainer", "cups"}
	// The home page is a hot key, so that one partition of visits is larger.
	pages = append([]string{"home", "home", "home", "cart", "search"}, products...)
)

type order struct {
	ID     int      `json:"id"`
	Region string   `json:"region"`
	Items  []string `json:"items"`
	Cents  int      `json:"cents"`
}

func pick(choices []string) string { return choices[rand.N(len(choices))] }

func (o order) message(topic, event, from string, headers api.Headers) api.Message {
	value, _ := json.Marshal(o) // an order always encodes
	return api.Message{
		Topic: topic + "/" + o.Region + "/" + event, Key: []byte(strconv.Itoa(o.ID)), Value: value, From: from, Headers: headers,
	}
}

// trade sends customers in waves.
func (s *Shop) trade(ctx context.Context) error {
	for began := time.Now(); ctx.Err() == nil; backoff.Sleep(ctx, 100*time.Millisecond) {
		t := time.Since(began).Seconds()
		busy := 1 + 0.55*math.Sin(t/4) + 0.25*math.Sin(t/1.7)
		if _, err := s.broker.PublishBatch(ctx, s.customers(int(busy+rand.Float64()))); err != nil {
			return err
		}
	}
	return nil
}

// customers returns what so many do: look around, order, and at times leave a cart.
func (s *Shop) customers(n int) (messages []api.Message) {
	for range n {
		for range 4 {
			page := pick(pages)
			messages = append(messages, api.Message{
				Topic: "visits/" + pick(regions), Key: []byte(page), Value: fmt.Appendf(nil, `{"page":%q,"ms":%d}`, page, 20+rand.N(300)), From: "storefront",
			})
		}
		s.orders++
		o := order{s.orders, pick(regions), []string{pick(products), pick(products)}, 500 + rand.N(9500)}
		trace := fmt.Sprintf("00-%016x%016x-%016x-01", rand.Uint64(), rand.Uint64(), rand.Uint64())
		if o.ID == 123 {
			o.Region = "eu" // the one that the docs look for
		}
		messages = append(messages, o.message("orders", "created", "checkout", api.Headers{
			{Key: "tier", Value: pick(tiers)}, {Key: "cents", Value: strconv.Itoa(o.Cents)}, {Key: "traceparent", Value: trace},
		}))
		if rand.N(10) == 0 {
			messages = append(messages, api.Message{
				Topic: "carts/abandoned", Value: fmt.Appendf(nil, `{"item":%q}`, pick(products)), DeliverAfter: time.Minute, From: "storefront",
			})
		}
	}
	return messages
}

// charge fails a few orders, as a payment provider would, for their first ten seconds
// only: a retry from the console then works.
func (s *Shop) charge(ctx context.Context, d api.Delivery) error {
	var o order
	if err := json.Unmarshal(d.Value, &o); err != nil {
		return api.Final(fmt.Errorf("not an order: %w", err))
	}
	if time.Since(d.Timestamp) < 10*time.Second {
		switch {
		case o.ID%211 == 123:
			return errors.New("payment gateway: no answer within 5s")
		case o.ID%307 == 140:
			return api.Final(errors.New("card declined: insufficient funds"))
		}
	}
	_, err := s.broker.Publish(ctx, o.message("payments", "captured", "billing", d.Headers))
	return err
}

func (s *Shop) ship(ctx context.Context, d api.Delivery) error {
	var o order
	if err := json.Unmarshal(d.Value, &o); err != nil {
		return api.Final(fmt.Errorf("not an order: %w", err))
	}
	_, err := s.broker.Publish(ctx, o.message("orders", "shipped", "shipping", d.Headers))
	return err
}
