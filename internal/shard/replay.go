package shard

import (
	"context"
	"errors"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/cause"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Apply reads no segment, so a replay reads the logs itself, and proposes what
// it finds a step at a time. A new queue's history is added in the same way,
// except that its progress is saved, so that a restart goes on with it.

// A step is about as long as a sync, since other calls wait behind it.
const (
	maxInjectRuns    = 1024
	maxInjectScanned = 1 << 13
)

type replayer struct {
	s         *Shard
	queue     queue.ID
	selector  *route.Selector
	keyed     bool
	fairBy    string
	isHistory bool
	// since and until, unless zero, bound the timestamps of the messages.
	since, until record.Time
}

func (r *replayer) covers(timestamp record.Time) bool {
	return (r.since == 0 || timestamp >= r.since) && (r.until == 0 || timestamp < r.until)
}

// gather puts the next step's worth of matching messages in op.
func (r *replayer) gather(h *history, op *machine.InjectOp) error {
	now, ahead := r.s.clock.read()
	var m record.Record
	topic, matches, tenancy := "", false, machine.TenancyOf(r.fairBy)
	for scanned := 0; h.first() != nil && scanned < maxInjectScanned && len(op.Runs) < maxInjectRuns; scanned++ {
		head := h.first()
		head.block.Record(head.index, &m)
		if m.Topic != topic {
			topic, matches = m.Topic, r.selector.MatchesTopic(m.Topic)
		}
		if matches && r.covers(head.block.Timestamp(head.index)) && (r.selector.AdmitsAll() || r.selector.Admits(new(machine.Selectable(&m)))) {
			t := machine.TimingOf(&m, head.block.Time, now, ahead)
			run := machine.Injected{Run: queue.Run{Source: head.Source, Offset: m.Offset, Count: 1, Bytes: uint32(m.Size()), Expires: t.Expires, Priority: t.Priority}}
			if t.Due > now {
				run.Due = t.Due
			}
			if r.keyed {
				run.Key = queue.HashKey(m.Key)
			}
			if r.fairBy != "" {
				run.Tenant = machine.TenantOf(tenancy, &m)
			}
			if last := len(op.Runs) - 1; last < 0 || op.Runs[last].Due != run.Due || !op.Runs[last].Extend(&run.Run) {
				op.Runs = append(op.Runs, run)
			}
		}
		if err := h.advance(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Shard) newReplayer(q machine.Queue) replayer {
	return replayer{s: s, queue: q.ID(), selector: q.Selector().Snapshot(), keyed: q.Settings().Order == api.OrderKey, fairBy: q.Settings().FairBy}
}

func (r *replayer) run(ctx context.Context, spans []machine.Span) (count int64, err error) {
	h, err := r.s.openHistory(spans)
	for more := true; more && err == nil; more = h.first() != nil {
		op := &machine.InjectOp{Queue: r.queue, Keyed: r.keyed, FairBy: r.fairBy, IsHistory: r.isHistory}
		if err := r.gather(h, op); err != nil {
			return count, err
		}
		if r.isHistory {
			op.Rest = h.rest()
		}
		var result *machine.Result
		result, err = r.s.Ask(ctx, op)
		if result != nil {
			count += result.Number
		}
	}
	return count, err
}

// Replay adds to a queue the stored messages that it matches, with timestamps from since
// and, unless that is zero, before until. It returns their number.
func (s *Shard) Replay(ctx context.Context, name machine.QueueName, since, until record.Time) (int64, error) {
	var r replayer
	var filters []string
	err := s.Lookup(ctx, func(c machine.Catalog) error {
		q, err := c.Namespace(name.Namespace).Queue(name.Name)
		if err == nil {
			r, filters = s.newReplayer(q), q.Config().Filters
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	r.since, r.until = since, until
	spans, err := s.spansSince(ctx, name.Namespace, filters, since)
	for i := 0; i < len(spans) && err == nil && until != 0; i++ {
		if p := s.logs.Partition(spans[i].Source); p != nil {
			var end record.Offset
			end, err = p.EndOfTimestamps(since, until)
			spans[i].End = min(spans[i].End, end)
		}
	}
	if err != nil {
		return 0, err
	}
	return r.run(ctx, spans)
}

// CreateWithHistory makes a queue, and returns once it has what was stored from a time on.
// That is added whether or not the caller waits for it. Carrier is op, or an operation that has it.
func (s *Shard) CreateWithHistory(ctx context.Context, op *machine.CreateQueueOp, carrier machine.Op, since record.Time) (err error) {
	op.History, err = s.spansSince(ctx, op.Namespace.Name, op.Config.Filters, since)
	if err != nil {
		return err
	}
	if s.Format() >= format.V2 { // before, the history is all from its first message on
		op.Since = since
	}
	if err := s.reserve.claimGrowth(machine.Growth(op)); err != nil {
		return err
	}
	filled, c := make(chan struct{}), newCallFor(ctx, carrier)
	c.applied = func(result *machine.Result) Sequel {
		if result.Unheeded != nil {
			close(filled)
		} else if result.Err == nil {
			s.workers.Go(func() {
				s.backfill(result.Queue)
				close(filled)
			})
		}
		return nil
	}
	s.proposals.add(c)
	if _, err := c.Wait(ctx); err != nil {
		return err
	}
	select {
	case <-filled:
		return nil
	case <-ctx.Done():
		return cause.OutcomeUnknown(ctx.Err())
	}
}

func (s *Shard) resumeBackfills() {
	s.locked(func(v View) {
		for _, q := range v.Backfilling() {
			s.workers.Go(func() { s.backfill(q) })
		}
	})
}

// backfill gives a new queue its history. It returns when that is complete, or
// the queue has been deleted, or the shard stops.
func (s *Shard) backfill(q machine.Queue) {
	for s.awaitPace(Backfiller) {
		var r replayer
		var spans []machine.Span
		s.locked(func(v View) {
			r = s.newReplayer(q)
			spans, r.since = v.Of(q).Backfill()
		})
		if spans == nil {
			return
		}
		r.isHistory = true
		if _, err := r.run(s.running, spans); err != nil && !errors.Is(err, api.ErrNotFound) && s.running.Err() == nil {
			s.logger.Warn("cannot add a queue's history; trying again", "queue", q.Name(), "error", err)
			s.sleep(roundInterval)
		}
	}
}
