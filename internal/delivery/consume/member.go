package consume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
)

// heartbeatInterval is how often a busy member commits and asks for its assignment. It bounds
// both the work that a crash repeats and the time for which two members can
// be reading one partition.
const heartbeatInterval = 250 * time.Millisecond

// member is one membership of a group, from a join to its leave.
type member struct {
	group   api.Group
	id      string
	session time.Duration
	onGap   func(context.Context, api.Gap) error
	values  context.Context // the caller's, but never ends
	handled chan struct{}   // asks for a commit
	polling atomic.Bool     // a poll, which is a heartbeat too, is in progress
	skips   bool            // the broker leaves out messages that the member does not want
	polled  bool            // a poll has succeeded

	mu         sync.Mutex
	generation int64
	owned      map[partition]*ownedPartition // replaced, never changed
}

type partition struct {
	topic string
	index int
}

// partitionOf relies on a log's name being the first level of its topics.
func partitionOf(r *api.Record) partition {
	log, _, _ := strings.Cut(r.Topic, "/")
	return partition{log, r.Partition}
}

// ownedPartition is one for as long as the member knows it to be its own.
type ownedPartition struct {
	partition
	ctx       context.Context // ends when the partition is taken away
	revoke    context.CancelCauseFunc
	next      atomic.Int64 // follows the last offset handled; 0 before the first
	committed int64        // the committing goroutine's only
}

func join(ctx context.Context, g api.Group, options api.JoinOptions) (*member, error) {
	// A join that was cut short could leave a member that nobody speaks for.
	values := context.WithoutCancel(ctx)
	call, cancel := context.WithTimeout(values, shutdownTimeout)
	defer cancel()
	membership, err := g.Join(call, options)
	if err != nil {
		if call.Err() != nil {
			err = api.ErrUnavailable.Withf("the broker did not answer a join within %v", shutdownTimeout)
		}
		return nil, err
	}
	m := &member{
		group:   g,
		id:      membership.MemberID,
		session: cmp.Or(options.SessionTimeout, 30*time.Second),
		onGap:   options.OnGap,
		values:  values,
		skips:   len(options.Filters)+len(options.MatchHeaders)+len(options.Where) > 0,
		handled: make(chan struct{}, 1),
	}
	m.adopt(membership)
	return m, nil
}

// adopt takes on a membership unless a newer one is known, as it may be when
// a poll and a heartbeat cross, and returns the partitions now owned.
func (m *member) adopt(membership api.Membership) map[partition]*ownedPartition {
	m.mu.Lock()
	defer m.mu.Unlock()
	if membership.Generation <= m.generation {
		return m.owned
	}
	owned := make(map[partition]*ownedPartition)
	for topic, indexes := range membership.Assignment {
		for _, index := range indexes {
			at := partition{topic, index}
			owned[at] = m.owned[at]
			if owned[at] == nil {
				s := &ownedPartition{partition: at}
				s.ctx, s.revoke = context.WithCancelCause(m.values)
				owned[at] = s
			}
		}
	}
	for at, s := range m.owned {
		if owned[at] == nil {
			s.revoke(api.ErrStaleGeneration)
		}
	}
	m.generation, m.owned = membership.Generation, owned
	return owned
}

func (m *member) commitSoon() {
	select {
	case m.handled <- struct{}{}:
	default:
	}
}

// keepUp commits behind the handler and keeps the session alive, until ctx
// ends. Its failures need no handling: the next heartbeat tries again, and the next
// poll meets whatever is lasting.
func (m *member) keepUp(ctx context.Context) {
	ticker := time.NewTicker(max(min(heartbeatInterval, m.session/3), time.Millisecond))
	defer ticker.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-m.handled:
		case <-ticker.C:
			if !m.polling.Load() {
				err = m.heartbeat(ctx)
			}
		}
		if err == nil {
			err = m.commit(ctx)
		}
		if errors.Is(err, api.ErrUnknownMember) || errors.Is(err, api.ErrClosed) {
			m.revokeAll(err)
			return
		}
	}
}

func (m *member) heartbeat(ctx context.Context) error {
	membership, err := m.group.Heartbeat(ctx, m.id)
	if err == nil {
		m.adopt(membership)
	}
	return err
}

// commit stores how far the handler has got in the partitions that the member
// still has, catching up with the group if that has moved on.
func (m *member) commit(ctx context.Context) error {
	for {
		m.mu.Lock()
		generation, owned := m.generation, m.owned
		m.mu.Unlock()
		offsets := progress(owned)
		if len(offsets) == 0 {
			return nil
		}
		err := m.group.Commit(ctx, m.id, generation, offsets)
		if err == nil {
			for topic, partitions := range offsets {
				for index, next := range partitions {
					owned[partition{topic, index}].committed = next
				}
			}
			return nil
		}
		if !errors.Is(err, api.ErrStaleGeneration) {
			return err
		}
		if err := m.heartbeat(ctx); err != nil {
			return err
		}
	}
}

// progress returns the offsets that are handled and not committed.
func progress(owned map[partition]*ownedPartition) api.Offsets {
	offsets := api.Offsets{}
	for at, s := range owned {
		next := s.next.Load()
		if next == s.committed {
			continue
		}
		if offsets[at.topic] == nil {
			offsets[at.topic] = make(map[int]int64)
		}
		offsets[at.topic][at.index] = next
	}
	return offsets
}

func (m *member) revokeAll(cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.owned {
		s.revoke(cause)
	}
}

// leave commits for the last time and hands the partitions on. It fails if
// messages that were handled stay uncommitted.
func (m *member) leave() error {
	defer m.revokeAll(context.Canceled)
	ctx, cancel := context.WithTimeout(m.values, shutdownTimeout)
	defer cancel()
	err := persist(ctx, m.commit)
	// Should this fail, the session's timeout does the same.
	_ = persist(ctx, func(ctx context.Context) error { return m.group.Leave(ctx, m.id) })
	if err == nil || errors.Is(err, api.ErrUnknownMember) {
		return nil
	}
	return fmt.Errorf("the last messages were not committed, and will be read again: %w", err)
}

// persist repeats a call through transient errors, until ctx ends.
func persist(ctx context.Context, try func(context.Context) error) error {
	pause := backoff.ForCalls()
	for {
		if err := try(ctx); !api.IsTransient(err) || !pause.Wait(ctx) {
			return err
		}
	}
}
