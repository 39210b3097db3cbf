package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/delivery/live"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// subscription moves messages from the broker's buffer to one here, over a
// connection of its own.
type subscription struct {
	remote
	request []byte
	buffer  *live.Buffer
	offered []*api.Record // room that each batch uses again
	// lent are the batches that the buffer may still point into, oldest first,
	// and held is how many records it has taken from them.
	lent []lentBatch
	held int
}

type lentBatch struct {
	records []api.Record
	taken   int
}

var receiveRequest = command("FL.RECEIVE", "1m").encode()

func (r remote) Subscribe(ctx context.Context, config api.SubscribeConfig) (api.Subscription, error) {
	switch whole, isWide, err := r.widened(ctx); {
	case err != nil:
		return nil, err
	case isWide:
		return whole.Subscribe(ctx, config)
	}
	request := command("FL.SUBSCRIBE", r.namespace).with(jsonform.From[jsonform.SubscribeConfig](config))
	s := &subscription{remote: r, request: request.encode()}
	if err := cmp.Or(request.err, r.router.dialer.checkSize(len(s.request))); err != nil {
		return nil, err
	}
	ctx, leave, err := r.router.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	c, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}

	running, stop := context.WithCancel(r.router.open)
	stopped := make(chan struct{})
	s.buffer = live.NewBuffer(config.BufferBytes, func() { stop(); <-stopped })
	r.router.calls.Add(1)
	r.router.running.Go(func() {
		defer r.router.calls.Add(-1)
		defer close(stopped)
		defer stop()
		s.buffer.Fail(s.run(running, c))
	})
	return s.buffer, nil
}

// connect returns a connection that has subscribed.
func (s *subscription) connect(ctx context.Context) (c *conn, err error) {
	_, err = s.route(ctx, func(in *shard) (_ wire.Reply, err error) {
		c, err = s.connectFrom(ctx, in.pool)
		return wire.Reply{}, err
	})
	return c, err
}

func (s *subscription) connectFrom(ctx context.Context, p *pool) (*conn, error) {
	deadline := time.Now().Add(p.dialer.retryFor)
	for pause := backoff.ForConnecting(); ; pause.Wait(ctx) {
		c, err := p.borrow(ctx, deadline)
		if err != nil {
			return nil, err
		}
		reply, err := c.exchangeWithin(ctx, s.request)
		if err == nil && reply.Err() == nil {
			return c, nil
		}
		c.close()
		if err == nil && (!goingAway(reply.Err()) || time.Now().After(deadline)) {
			return nil, reply.Err()
		}
	}
}

// run returns why the subscription has ended for good.
func (s *subscription) run(ctx context.Context, c *conn) error {
	for {
		err := s.receive(ctx, c)
		if ctx.Err() == nil {
			s.buffer.AddBreak()
		}
		for pause := backoff.ForConnecting(); err != nil; c, err = s.connect(ctx) {
			if !errors.Is(err, api.ErrUnavailable) && ctx.Err() == nil {
				return err
			}
			if !pause.Wait(ctx) {
				return errClosed
			}
		}
	}
}

// receive fills the buffer until there is an error, and closes the connection.
func (s *subscription) receive(ctx context.Context, c *conn) error {
	defer c.close()
	defer context.AfterFunc(ctx, c.closeWrite)()
	var dropped int64 // by the broker, on this connection
	for ctx.Err() == nil {
		reply, err := c.exchange(receiveRequest)
		if ctx.Err() != nil {
			break
		}
		if s.router.dialer.outlived(reply.Err()) {
			err = errors.New(reply.Err().Error()) // as text, since its code would end the subscription
		}
		if err != nil {
			return s.router.dialer.unavailable(err)
		}
		dropped, err = s.offer(reply, dropped)
		if err != nil {
			return err
		}
	}
	// The broker closes its side once it no longer counts this subscriber.
	_, _ = io.Copy(io.Discard, c.socket)
	return errClosed
}

// offer takes in one reply, and returns the broker's new count of drops.
func (s *subscription) offer(reply wire.Reply, droppedBefore int64) (int64, error) {
	if err := reply.Err(); err != nil {
		return 0, err
	}
	records, dropped, err := recordsAnd(s.reclaim(), reply)
	if err != nil {
		return 0, err
	}
	s.buffer.AddDropped(dropped.Int - droppedBefore)
	for i := range records {
		s.offered = append(s.offered, &records[i])
	}
	if taken := s.buffer.Offer(s.offered); taken > 0 {
		s.lent, s.held = append(s.lent, lentBatch{records, taken}), s.held+taken
	}
	clear(s.offered)
	s.offered = s.offered[:0]
	return dropped.Int, nil
}

// reclaim returns the room of a batch that has been read, if there is one.
// Readers copy records out of the buffer, so nothing else points into it.
func (s *subscription) reclaim() (room []api.Record) {
	waiting, read := s.buffer.Len(), 0
	for ; read < len(s.lent) && s.held-s.lent[read].taken >= waiting; read++ {
		s.held -= s.lent[read].taken
		if cap(s.lent[read].records) > cap(room) {
			room = s.lent[read].records
		}
	}
	s.lent = slices.Delete(s.lent, 0, read)
	clear(room[:cap(room)]) // what a shorter batch leaves would keep old values alive
	return room
}
