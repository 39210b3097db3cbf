package wide

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/fanlog/fanlog/api"
)

// subscription is one in each slice. Messages wait in those, but for one batch of each.
type subscription struct {
	parts   []api.Subscription
	batches chan []api.Record
	// open ends with the first of them, for its reason.
	open    context.Context
	end     context.CancelCauseFunc
	release func() bool
	pumping sync.WaitGroup

	// rest is what is left of the last batch. It holds one, and so is also the readers' lock.
	rest chan []api.Record
}

// Subscribe implements [api.Broker].
func (n Namespace) Subscribe(ctx context.Context, config api.SubscribeConfig) (api.Subscription, error) {
	if n.Subscriber != nil {
		return n.Subscriber(ctx, config)
	}
	s := &subscription{batches: make(chan []api.Record), rest: make(chan []api.Record, 1)}
	s.open, s.end = context.WithCancelCause(context.Background())
	s.release = context.AfterFunc(n.Memory.open, func() { s.end(api.ErrClosed) })
	s.rest <- nil
	err := n.each(func(_ int, in Slice) error {
		part, err := in.Subscribe(ctx, config)
		if err == nil {
			s.parts = append(s.parts, part)
		}
		return err
	})
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	for _, part := range s.parts {
		s.pumping.Go(func() { s.pump(part) })
	}
	return s, nil
}

func (s *subscription) pump(part api.Subscription) {
	room := make([]api.Record, 128)
	for {
		n, err := part.Receive(s.open, room)
		if err != nil {
			s.end(err)
			return
		}
		select {
		case s.batches <- slices.Clone(room[:n]):
			clear(room[:n])
		case <-s.open.Done():
			return
		}
	}
}

func (s *subscription) Next(ctx context.Context) (api.Record, error) {
	var one [1]api.Record
	_, err := s.Receive(ctx, one[:])
	return one[0], err
}

func (s *subscription) Receive(ctx context.Context, records []api.Record) (n int, _ error) {
	var rest []api.Record
	select {
	case rest = <-s.rest:
		defer func() { s.rest <- rest }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	for n < len(records) && s.open.Err() == nil {
		copied := copy(records[n:], rest)
		n, rest = n+copied, rest[copied:]
		if n == len(records) {
			break
		}
		select {
		case rest = <-s.batches:
			continue
		default:
		}
		if n > 0 {
			break
		}
		select {
		case rest = <-s.batches:
		case <-s.open.Done():
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	if n == 0 {
		return 0, context.Cause(s.open)
	}
	return n, nil
}

func (s *subscription) Dropped() int64 { return s.sum(api.Subscription.Dropped) }
func (s *subscription) Breaks() int64  { return s.sum(api.Subscription.Breaks) }

func (s *subscription) sum(count func(api.Subscription) int64) (sum int64) {
	for _, part := range s.parts {
		sum += count(part)
	}
	return sum
}

func (s *subscription) Close() (err error) {
	s.end(api.ErrClosed.Withf("the subscription is closed"))
	s.release()
	for _, part := range s.parts {
		err = errors.Join(err, part.Close())
	}
	s.pumping.Wait()
	return err
}
