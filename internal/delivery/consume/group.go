package consume

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
)

// pollLimit is the most messages in one poll.
const pollLimit = 2000

// Group implements [api.Group.Consume].
//
// Each poll carries the position of the one before, so that commits can follow behind.
// After any poll that fails, the consumer leaves and joins as a new member, which starts
// from what has been committed: members outlive neither a restart nor a failover.
func Group(ctx context.Context, g api.Group, options api.JoinOptions, handle func(context.Context, api.Record) error) error {
	if handle == nil {
		return errNoHandler
	}
	if options.OnGap == nil {
		options.OnGap = func(ctx context.Context, gap api.Gap) error {
			slog.WarnContext(ctx, "a consumer group has missed messages", "group", g.Name(), "gap", gap.String())
			return nil
		}
	}
	pause := backoff.ForCalls()
	for ctx.Err() == nil {
		m, err := join(ctx, g, options)
		if err == nil {
			options.FromLatest = false // the first join has fixed where to start
			err = m.consume(ctx, handle)
			if m.polled {
				pause.Reset()
			}
		}
		if failed, ok := errors.AsType[fatal](err); ok {
			return failed.error
		}
		if err == nil || ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			return nil
		}
		// Damage in a log does not pass by itself, and to go on would be to skip it.
		if errors.Is(err, api.ErrDamaged) || !api.IsTransient(err) && !errors.Is(err, api.ErrUnknownMember) {
			return err
		}
		pause.Wait(ctx)
	}
	return nil
}

// fatal ends Consume, even if it wraps an error that would be ridden out.
type fatal struct{ error }

// consume runs one membership to its end, with its last commit and its leave.
func (m *member) consume(ctx context.Context, handle func(context.Context, api.Record) error) (err error) {
	background, stop := context.WithCancel(m.values)
	var keeping sync.WaitGroup
	keeping.Go(func() { m.keepUp(background) })
	defer func() {
		stop()
		keeping.Wait()
		if uncommitted := m.leave(); err == nil && uncommitted != nil {
			err = fatal{uncommitted}
		}
	}()
	poll := api.PollOptions{Limit: pollLimit} // the first does not wait, so that a gap is told at once
	for ctx.Err() == nil {
		m.polling.Store(true)
		result, err := m.group.Poll(ctx, m.id, poll)
		m.polling.Store(false)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		m.polled = true
		poll.Position, poll.Wait = result.Position, min(m.session/3, 20*time.Second)
		if err := m.handleAll(ctx, result, handle); err != nil {
			return fatal{err}
		}
	}
	return nil
}

// handleAll runs the handler on a poll's messages, skipping those of a
// partition from the moment that it is taken away.
func (m *member) handleAll(ctx context.Context, result api.PollResult, handle func(context.Context, api.Record) error) error {
	// These partitions stay in use to the end: one that is lost and won back
	// meanwhile starts again from its commit, and not from the middle of this poll.
	owned := m.adopt(result.Membership)
	if err := m.passGaps(result.Gaps, owned); err != nil {
		return err
	}
	var current *ownedPartition
	for i := range result.Messages {
		record := &result.Messages[i]
		if at := partitionOf(record); current == nil || current.partition != at {
			current = owned[at]
		}
		if ctx.Err() != nil {
			return nil
		}
		if current == nil || current.ctx.Err() != nil {
			continue
		}
		if err := call(current.ctx, handle, record); err == nil {
			current.next.Store(record.Offset + 1)
		} else if current.ctx.Err() == nil {
			return fmt.Errorf("topic %q, partition %d, offset %d: %w", current.topic, record.Partition, record.Offset, err)
		}
	}
	if m.skips {
		passSkipped(result.Next, owned)
	}
	if m.skips || len(result.Messages)+len(result.Gaps) > 0 {
		m.commitSoon()
	}
	return nil
}

// passSkipped counts all of a poll as handled, in the partitions that have stayed the member's throughout.
func passSkipped(next api.Offsets, owned map[partition]*ownedPartition) {
	for at, s := range owned {
		if offset := next[at.topic][at.index]; offset > s.next.Load() && s.ctx.Err() == nil {
			s.next.Store(offset)
		}
	}
}

// passGaps tells of each gap, and then counts it as handled.
func (m *member) passGaps(gaps []api.Gap, owned map[partition]*ownedPartition) error {
	for _, gap := range gaps {
		s := owned[partition{gap.Topic, gap.Partition}]
		if s == nil || s.ctx.Err() != nil {
			continue
		}
		if err := call(s.ctx, m.onGap, &gap); err == nil {
			s.next.Store(gap.To)
		} else if s.ctx.Err() == nil {
			return fmt.Errorf("%v: %w", gap, err)
		}
	}
	return nil
}
