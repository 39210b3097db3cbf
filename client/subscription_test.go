package client_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

func TestSubscriptionIsMadeAgainAfterABreak(t *testing.T) {
	s, p := behindProxy(t)
	b, _ := dial(t, p.addr)
	sub, err := b.Subscribe(t.Context(), api.SubscribeConfig{Filters: []string{"live/#"}})
	must(t, err)
	p.target.Store(nil)
	p.cut()
	eventually(t, "the broker sees the break", func() bool { return s.publish("live/missed").Subscribers == 0 })
	p.target.Store(&s.addr)
	eventually(t, "it is made again", func() bool { return s.publish("live/seen").Subscribers == 1 })
	if r, err := sub.Next(t.Context()); err != nil || r.Topic != "live/seen" || sub.Breaks() != 1 {
		t.Fatalf("got %+v, %v, after %d breaks", r, err, sub.Breaks())
	}
	must(t, sub.Close())
	if _, err := sub.Next(t.Context()); !errors.Is(err, api.ErrClosed) || s.publish("live/late").Subscribers != 0 {
		t.Fatalf("after Close, Next gives %v, or the broker still counts it", err)
	}
}

func TestDropsOnBothSidesAreCounted(t *testing.T) {
	s, p := behindProxy(t)
	b, _ := dial(t, p.addr)
	sub, err := b.Subscribe(t.Context(), api.SubscribeConfig{Filters: []string{"live"}, BufferBytes: 4096})
	must(t, err)
	const n = 1000
	release := p.holdReplies(t)
	for range n {
		s.publish("live")
	}
	release()
	var received int64
	eventually(t, "each is received or dropped", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		got, _ := sub.Receive(ctx, make([]api.Record, n))
		received += int64(got)
		return received+sub.Dropped() >= n
	})
	if received == 0 || received > n/2 || received+sub.Dropped() != n || sub.Breaks() != 0 {
		t.Fatalf("%d received and %d dropped of %d", received, sub.Dropped(), n)
	}
}

func TestReaderThatLagsGetsEveryBatchUnchanged(t *testing.T) {
	s := serve(t, listen(t), broker.Options{Memory: true})
	b, _ := dial(t, s.addr)
	sub, err := b.Subscribe(t.Context(), api.SubscribeConfig{Filters: []string{"live/#"}})
	must(t, err)
	sent, read := 0, 0
	for round := range 300 {
		batch := make([]api.Message, 1+round%7)
		for i := range batch {
			batch[i].Topic = fmt.Sprint("live/", sent)
			sent++
		}
		must(t, errorOf(b.PublishBatch(t.Context(), batch)))
		for ; read < sent-round%13; read++ {
			if r, err := sub.Next(t.Context()); err != nil || r.Topic != fmt.Sprint("live/", read) {
				t.Fatalf("message %d is %+v, %v", read, r, err)
			}
		}
	}
}
