package broker

import (
	"context"
	"errors"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/inspect"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/rules/selector"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
)

const (
	defaultReadLimit = 100

	// maxSkipped bounds the messages that one read passes over, each by its [selector.Message.Effort].
	maxSkipped = 1 << 20
)

// Read needs the right to the whole log, or else to all that its filters match.
func (h topicHandle) Read(ctx context.Context, o api.ReadOptions) (page api.ReadPage, err error) {
	judge := func() error {
		err := h.guard.MayReadLog(h.name)
		if err != nil && len(o.Filters) > 0 && h.guard.MaySee(h.name) == nil {
			return h.guard.MaySubscribe(o.Filters, o.Syntax)
		}
		return err
	}
	err = h.guard.during(ctx, o.Wait > 0, judge, func(ctx context.Context) (err error) {
		page, err = h.read(ctx, o)
		return err
	})
	return page, err
}

func (h topicHandle) read(ctx context.Context, o api.ReadOptions) (api.ReadPage, error) {
	s, err := newScan(ctx, o, h.b.options.Limits)
	if err == nil {
		ctx, err = h.b.shard.Confirm(ctx)
	}
	if err != nil {
		return api.ReadPage{}, err
	}
	partition, err := h.partition(ctx, o.Partition)
	if err != nil {
		return api.ReadPage{}, err
	}
	t, p := partition.topic, partition.log.Partition
	next, err := startOf(h.name, p, o)
	if err != nil {
		return api.ReadPage{}, err
	}

	wake := make(chan struct{}, 1)
	defer h.b.shard.WatchTopic(t, wake)()
	timeout := time.NewTimer(o.Wait)
	defer timeout.Stop()
	for waiting := o.Wait > 0; ; {
		next, err = s.read(h.b.shard.Log(p), next)
		if err != nil {
			return api.ReadPage{}, err
		}
		if len(s.records) == 0 && next < p.Start() {
			// Retention has overtaken the read. Only one that named no place may start again.
			if o.Since.IsZero() && o.Offset != api.Earliest {
				return api.ReadPage{}, outOfRange("read", h.name, p, int64(next))
			}
			next = p.Start()
			continue
		}
		if len(s.records) > 0 || s.skipped >= maxSkipped || !waiting {
			return api.ReadPage{Messages: s.records, Extras: s.extras, NextOffset: int64(next)}, nil
		}
		select {
		case <-wake:
		case <-timeout.C:
			waiting = false
		case <-ctx.Done():
		case <-h.b.Done():
		}
		if current, _, err := h.find(ctx); err != nil {
			return api.ReadPage{}, err
		} else if current != t {
			return api.ReadPage{}, machine.NoTopic(h.name)
		}
	}
}

// startOf returns the offset at which a read starts.
func startOf(topic string, p *log.Partition, o api.ReadOptions) (record.Offset, error) {
	valid := offsetRange(p)
	switch {
	case !o.Since.IsZero():
		offset, _, err := p.SeekTimestamp(record.TimeOf(o.Since))
		return offset, err
	case o.Offset == api.Earliest:
		return record.Offset(valid.Earliest), nil
	case o.Offset == api.Latest:
		return record.Offset(valid.Latest), nil
	case o.Offset < valid.Earliest || o.Offset > valid.Latest:
		return 0, outOfRange("read", topic, p, o.Offset)
	}
	return record.Offset(o.Offset), nil
}

// scan gathers the messages of one answer, from one partition or several.
type scan struct {
	limit     int
	allowance *shard.Allowance
	// selector, unless nil, skips messages.
	selector   *route.Selector
	withExtras bool

	records        []api.Record
	extras         []api.Extras
	bytes, skipped int
}

func newScan(ctx context.Context, o api.ReadOptions, limits api.Limits) (s *scan, err error) {
	s = &scan{allowance: shard.NewAllowance(ctx), withExtras: o.Extras}
	s.limit, err = resolveLimit(o.Limit, defaultReadLimit)
	if err != nil {
		return nil, err
	}
	if o.Wait < 0 {
		return nil, api.ErrInvalid.Withf("wait cannot be %v: it must not be negative", o.Wait)
	}
	s.selector, err = compileReader(route.Spec{Filters: o.Filters, Syntax: o.Syntax, MatchHeaders: o.MatchHeaders, Where: o.Where}, limits)
	return s, err
}

// compileReader returns nil for a reader of logs that skips nothing.
func compileReader(spec route.Spec, limits api.Limits) (*route.Selector, error) {
	if len(spec.Filters)+len(spec.MatchHeaders)+len(spec.Where) == 0 {
		return nil, nil
	}
	spec.Scope = selector.WithValue
	return compileNew(spec, limits)
}

// expect makes room for the messages that are there to be read, if it has the memory.
func (s *scan) expect(count int) {
	s.records = make([]api.Record, 0, s.allowance.Expect(min(count, s.limit)))
}

func (s *scan) full() bool {
	return len(s.records) >= s.limit || s.bytes >= inspect.MaxPageBytes || s.skipped >= maxSkipped || s.allowance.Spent()
}

// read adds a partition's messages from next on, and returns where it stopped.
// It stops at what retention has passed, and never skips it. Damage is an error only once it is the
// first thing to read, so that all before it is served.
func (s *scan) read(p shard.Log, next record.Offset) (record.Offset, error) {
	var r api.Record
blocks:
	for !s.full() && next >= p.Start() {
		end := p.End()
		block, err := p.Read(next)
		switch {
		case errors.Is(err, log.ErrGone) && next < p.Start():
			continue
		case errors.Is(err, log.ErrGone):
			return next, api.ErrNotFound.Withf("the topic was deleted while it was being read")
		case err != nil && len(s.records) == 0:
			return next, err
		case err != nil:
			return next, nil
		case block == nil:
			return max(next, end), nil // past any offsets that compaction has emptied, or a repair has skipped
		}
		if s.records == nil && s.selector == nil {
			s.expect(int(p.End() - next))
		}
		for i := block.Find(next); i < block.Len(); i++ {
			if s.full() {
				return block.Offset(i), nil
			}
			block.Export(i, p.Source(), &r)
			switch {
			case s.selector != nil && !s.picks(&r, block.Priority(i)):
			case s.allowance.Take(block, p.Source(), i, 1, &r) == 1:
				s.records, s.bytes = append(s.records, r), s.bytes+inspect.PageBytes(&r)
				if s.withExtras {
					s.extras = append(s.extras, inspect.ExtrasOf(block, i))
				}
			default:
				next, r = block.Offset(i), api.Record{}
				if err := s.allowance.Await(); err != nil {
					return next, err
				}
				continue blocks
			}
		}
		next = block.End()
	}
	return next, nil
}

// picks counts a message that it does not pick as skipped.
func (s *scan) picks(r *api.Record, priority uint8) bool {
	m := selector.OfRecord(r, priority)
	picked := s.selector.Picks(&m)
	if !picked {
		s.skipped += m.Effort()
	}
	return picked
}
