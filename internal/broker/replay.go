package broker

import (
	"context"
	"errors"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/queue"
	"github.com/fanlog/fanlog/internal/record"
	"github.com/fanlog/fanlog/internal/route"
)

// Apply reads no segment, so a replay reads the logs itself, and proposes what
// it finds a step at a time. A new queue's history is added in the same way,
// except that its progress is saved, so that a restart goes on with it.

// A step is about as long as a sync, since other calls wait behind it.
const (
	maxInjectRuns    = 1024
	maxInjectScanned = 1 << 13
)

func (q queueHandle) Replay(ctx context.Context, o api.ReplayOptions) (int64, error) {
	if o.Since.IsZero() {
		return 0, api.ErrInvalid.Withf("replay needs to know from when: give since")
	}
	if !o.Until.IsZero() && o.Until.Before(o.Since) {
		return 0, api.ErrInvalid.Withf("until (%s) is before since (%s): swap them, or leave out until",
			o.Until.Format(time.RFC3339Nano), o.Since.Format(time.RFC3339Nano))
	}
	var r replayer
	var filters []string
	err := q.lookup(ctx, func(box *mailbox) error {
		r, filters = newReplayer(q.b, box), box.Filters
		return nil
	})
	if err != nil {
		return 0, err
	}
	r.since, r.until = record.TimeOf(o.Since), record.TimeOf(o.Until)
	spans, err := q.spansSince(ctx, filters, o.Since)
	for i := 0; i < len(spans) && err == nil && !o.Until.IsZero(); i++ {
		if p := q.b.logs.Partition(spans[i].source); p != nil {
			var until record.Offset
			until, err = p.EndOfTimestamps(r.since, r.until)
			spans[i].end = min(spans[i].end, until)
		}
	}
	if err != nil {
		return 0, err
	}
	return r.run(ctx, spans)
}

func (b *Broker) resumeBackfills() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, box := range b.mailboxes {
		if box.backfill != nil {
			b.workers.Go(func() { b.backfill(box) })
		}
	}
}

// backfill gives a new queue its history. It returns when that is complete, or
// the queue has been deleted, or the broker stops.
func (b *Broker) backfill(box *mailbox) {
	for b.awaitPace(Backfiller) {
		b.mu.Lock()
		r, spans := newReplayer(b, box), box.backfill
		r.isHistory, r.since = true, box.since
		b.mu.Unlock()
		if spans == nil {
			return
		}
		if _, err := r.run(b.running, spans); err != nil && !errors.Is(err, api.ErrNotFound) && b.running.Err() == nil {
			b.logger.Warn("cannot add a queue's history; trying again", "queue", box.name, "error", err)
			select {
			case <-time.After(roundInterval):
			case <-b.Done():
			}
		}
	}
}

type replayer struct {
	b         *Broker
	queue     queue.ID
	selector  *route.Selector
	keyed     bool
	isHistory bool
	// since and until, unless zero, bound the timestamps of the messages.
	since, until record.Time
}

func (r *replayer) covers(timestamp record.Time) bool {
	return (r.since == 0 || timestamp >= r.since) && (r.until == 0 || timestamp < r.until)
}

func newReplayer(b *Broker, box *mailbox) replayer {
	return replayer{b: b, queue: box.ID(), selector: box.selector.Snapshot(), keyed: box.Config.Order == api.OrderKey}
}

func (r *replayer) run(ctx context.Context, spans []span) (count int64, err error) {
	h, err := r.b.openHistory(spans)
	for more := true; more && err == nil; more = h.first() != nil {
		op := &injectOp{queue: r.queue, keyed: r.keyed, isHistory: r.isHistory}
		if err = r.gather(h, op); err != nil {
			break
		}
		if r.isHistory {
			op.rest = h.rest()
		}
		if err = r.b.do(ctx, op); !errors.Is(err, api.ErrOutcomeUnknown) {
			count += op.count
		}
	}
	return count, err
}

// gather puts the next step's worth of matching messages in op.
func (r *replayer) gather(h *history, op *injectOp) error {
	now, ahead := r.b.clock.read()
	var m record.Record
	topic, matches := "", false
	for scanned := 0; h.first() != nil && scanned < maxInjectScanned && len(op.runs) < maxInjectRuns; scanned++ {
		head := h.first()
		if head.block.Record(head.index, &m); m.Topic != topic {
			topic, matches = m.Topic, r.selector.MatchesTopic(m.Topic)
		}
		if matches && r.covers(head.block.Timestamp(head.index)) && r.selector.Admits(m.Headers, m.From) {
			t := timingOf(&m, head.block.Time, now, ahead)
			run := injected{Run: queue.Run{Source: head.source, Offset: m.Offset, Count: 1, Bytes: uint32(m.Size()), Expires: t.expires, Priority: t.priority}}
			if t.due > now {
				run.due = t.due
			}
			if r.keyed {
				run.Key = queue.HashKey(m.Key)
			}
			if last := len(op.runs) - 1; last < 0 || op.runs[last].due != run.due || !op.runs[last].Extend(&run.Run) {
				op.runs = append(op.runs, run)
			}
		}
		if err := h.advance(); err != nil {
			return err
		}
	}
	return nil
}

// injectOp adds stored messages to one queue.
type injectOp struct {
	queue     queue.ID
	keyed     bool
	runs      []injected
	isHistory bool
	rest      []span // of the history

	count int64
}

type injected struct {
	queue.Run
	due record.Time
}

func (*injectOp) kind() opKind { return opInject }

func (op *injectOp) code(c *codec.Coder) {
	codec.Uint(c, &op.queue)
	codec.Bool(c, &op.keyed)
	var runs queue.RunCoder
	codec.Slice(c, &op.runs, func(c *codec.Coder, run *injected) {
		runs.Code(c, &run.Run)
		codec.Int(c, &run.due)
	})
	codec.Bool(c, &op.isHistory)
	codec.Slice(c, &op.rest, codeSpan)
}

func (op *injectOp) apply(m *machine) error {
	box := m.named(op.queue)
	if box == nil {
		return api.ErrNotFound.Withf("the queue was deleted during the replay")
	}
	if op.keyed != (box.Config.Order == api.OrderKey) {
		return api.ErrInvalid.Withf("the order of queue %q changed during the replay: replay again", box.name)
	}
	add := box.AddHistory
	if !op.isHistory {
		if err := op.checkRoom(box); err != nil {
			return err
		}
		add = box.AddAgain
	}
	for _, run := range op.runs {
		// Retention may have passed some since they were read.
		if p := m.readable(run.Source); p != nil && run.DropBefore(p.Start()) {
			op.count += int64(add(m.now, run.Run, run.due))
		}
		m.queues.Trim()
	}
	if op.isHistory {
		if box.backfill = op.rest; op.rest == nil {
			box.StopFilling()
		}
		m.saveMailbox(box)
	}
	m.touch(box)
	return nil
}

func (op *injectOp) checkRoom(box *mailbox) error {
	var d demand
	for _, run := range op.runs {
		d.count, d.bytes = d.count+int64(run.Count), d.bytes+int64(run.Bytes)
	}
	if d.count > 0 && box.Config.Overflow == api.OverflowReject && !box.Fits(d.count, d.bytes) {
		return queueFull(box, d.count)
	}
	return nil
}
