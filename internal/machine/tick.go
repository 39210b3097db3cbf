package machine

import (
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table/keyindex"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// maxTickSteps bounds the long work of one tick.
const maxTickSteps = 2

// TickOp lets time pass for some queues, and deletes those that have gone unused.
type TickOp struct {
	Queues, Unused []queue.ID
	// Room is how many bytes the disk has for copies of retained messages.
	Room int64
}

func (op *TickOp) code(c *codec.Coder) {
	codec.Slice(c, &op.Queues, codec.Uint)
	codec.Slice(c, &op.Unused, codec.Uint)
	codec.Since(c, format.V2, func(c *codec.Coder) { codec.Int(c, &op.Room) })
}

func (op *TickOp) apply(m *Machine) error {
	for _, id := range op.Unused {
		// A pull may have come between the janitor's look and this entry.
		if q := m.named(id); q != nil && (m.format == format.V1 || !q.HasLeases()) {
			m.expireQueue(q, "it has had no consumer for its expires_after, "+q.Config.ExpiresAfter.String())
		}
	}
	steps, offers := m.queueStore.Meter(), newOfferBudget(max(op.Room, subscribeRoom))
	for _, id := range op.Queues {
		if q := m.queues[id]; q != nil && steps() < maxTickSteps {
			q.Tick(m.now)
			m.tendSession(q)
			if m.format >= format.V2 {
				m.tendOffers(q, offers)
			}
			m.touch(q)
			m.dropIfEmpty(q)
		}
	}
	m.dropUnusedLogs()
	return nil
}

// ExpireMemosOp forgets some of the dedup ids, producers and retained messages whose time has passed.
type ExpireMemosOp struct{}

func (*ExpireMemosOp) code(*codec.Coder) {}

func (*ExpireMemosOp) apply(m *Machine) error {
	m.dedupIDs.Forget(m.now)
	m.requests.Forget(m.state, m.now)
	m.producers.Forget(m.now)
	m.out.ExpiredRetained += m.retained.Forget(m.now)
	if m.format >= format.V2 { // a deleted namespace's retained messages pin its log
		m.dropUnusedLogs()
	}
	return nil
}

// TruncateOp moves the starts of partitions.
type TruncateOp struct{ Starts []queue.Ref }

func (op *TruncateOp) code(c *codec.Coder) { codec.Slice(c, &op.Starts, queue.CodeRef) }

func (op *TruncateOp) apply(m *Machine) error {
	m.count(len(op.Starts))
	budget := keyindex.Budget(StepCost)
	for _, start := range op.Starts {
		if p := m.readable(start.Source); p != nil {
			before := p.Start()
			p.SetStart(start.Offset)
			passed := Span{start.Source, before, p.Start()}
			m.markEmptied(passed, budget)
			m.out.PastRetention += int64(p.Start()-before) - m.passEmptied(passed, &budget)
		}
	}
	return nil
}
