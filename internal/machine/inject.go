package machine

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// InjectOp adds stored messages to one queue. Its result is their number.
type InjectOp struct {
	Queue     queue.ID
	Keyed     bool
	Runs      []Injected
	IsHistory bool
	Rest      []Span // of the history
	// FairBy is that by which the runs' tenants were found.
	FairBy string
}

func (op *InjectOp) code(c *codec.Coder) {
	codec.Uint(c, &op.Queue)
	codec.Bool(c, &op.Keyed)
	var runs queue.RunCoder
	codec.Slice(c, &op.Runs, func(c *codec.Coder, run *Injected) {
		runs.Code(c, &run.Run)
		codec.Int(c, &run.Due)
	})
	codec.Bool(c, &op.IsHistory)
	codec.Slice(c, &op.Rest, codeSpan)
	codec.Since(c, format.V2, func(c *codec.Coder) { codec.String(c, &op.FairBy) })
}

func (op *InjectOp) apply(m *Machine) error {
	q := m.named(op.Queue)
	if q == nil {
		return api.ErrNotFound.Withf("the queue was deleted during the replay")
	}
	if op.Keyed != (q.Config.Order == api.OrderKey) {
		return api.ErrInvalid.Withf("the order of queue %q changed during the replay: replay again", q.name)
	}
	add := q.AddHistory
	if !op.IsHistory {
		if err := op.checkRoom(q); err != nil {
			return err
		}
		add = q.AddAgain
	}
	for run := range m.uncompacted(op.Runs) {
		if op.FairBy != q.Config.FairBy {
			run.Tenant = 0 // and a regrouping finds it
		}
		// Retention may have passed some since they were read.
		if p := m.readable(run.Source); p != nil && run.DropBefore(p.Start()) {
			m.result.Number += int64(run.Count)
			for _, dropped := range add(m.now, run.Run, run.Due) {
				m.result.Number -= int64(dropped.End - dropped.First)
			}
		}
		m.queueStore.Trim()
	}
	if op.IsHistory {
		q.backfill = op.Rest
		if op.Rest == nil {
			q.StopFilling()
		}
		m.saveQueue(q)
	}
	m.touch(q)
	return nil
}

func (op *InjectOp) checkRoom(q *queueState) error {
	var load queue.Load
	for _, run := range op.Runs {
		load.Messages, load.Bytes = load.Messages+int64(run.Count), load.Bytes+int64(run.Bytes)
	}
	return q.checkRoom(load)
}

// Injected is a run, and when it falls due.
type Injected struct {
	queue.Run
	Due record.Time
}
