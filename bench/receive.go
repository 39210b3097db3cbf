package main

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/fanlog/fanlog/bench/contestant"
)

const pullSize = 1000

func (t *trial) openReader(ctx context.Context, l contestant.Layout, n int) (contestant.Reader, error) {
	conn, err := t.dial(ctx)
	if err != nil {
		return nil, err
	}
	return conn.Reader(ctx, l, n)
}

// receive reads, checks and finishes messages until none is owed. One batch is
// finished while the next is read.
func receive(ctx context.Context, read contestant.Reader, verify check, owed func(received int64) int64) error {
	var (
		received  int64
		wrong     error
		finishing errgroup.Group
	)
	see := func(m contestant.Received) {
		received++
		if wrong == nil {
			wrong = verify(m)
		}
	}
	for ctx.Err() == nil {
		missing, before := owed(received), received
		switch {
		case missing == 0:
			return finishing.Wait()
		case missing < 0:
			return fmt.Errorf("%d more messages came than were sent", -missing)
		}
		finish, err := read(ctx, int(min(missing, pullSize)), see)
		if err := errors.Join(wrong, err, finishing.Wait()); err != nil {
			return fmt.Errorf("after %d messages: %w", received, err)
		}
		if received == before {
			return fmt.Errorf("%d messages came, and %d never did", received, missing)
		}
		finishing.Go(finish)
	}
	return ctx.Err()
}

// drain receives a backlog of so many messages.
func drain(ctx context.Context, read contestant.Reader, verify check, messages int64) error {
	return receive(ctx, read, verify, func(received int64) int64 { return messages - received })
}

// readBack checks, off the clock, that exactly what was published is stored.
func (t *trial) readBack(ctx context.Context, l contestant.Layout, verify check, messages int64) error {
	if err := t.expectStored(ctx, l, messages); err != nil {
		return err
	}
	read, err := t.openReader(ctx, l, 0)
	if err != nil {
		return err
	}
	return drain(ctx, read, verify, messages)
}
