package shard

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/fanlog/fanlog/internal/base/lock"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table/keyindex"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
)

const (
	// A pass reads up to maxPassRecords, or until it has maxPassKeys, which bound its memory. Of
	// the records of one key, it proposes only the last.
	maxPassRecords = 1 << 21
	maxPassKeys    = 1 << 17
	// maxIndexedAtOnce bounds an operation, since other calls wait behind it.
	maxIndexedAtOnce = 256
)

// compactor reads what compacted topics have gained, with no lock held, and proposes their keys.
// Then it proposes to move their horizons. The checkpointer frees the space.
type compactor struct {
	logs    *log.Store
	reserve *diskReserve
	logger  *slog.Logger
	ask     func(context.Context, machine.Op) (*machine.Result, error)
	locked  func(func(View))
	pace    func() bool

	// wake holds one token, which tells it to look again.
	wake chan struct{}
	// indexing is held for a pass, which a reader of a key may make too.
	indexing lock.Mutex
}

// run sleeps until the janitor finds a compacted topic.
func (c *compactor) run(running context.Context) {
	var due <-chan time.Time
	for warned := ""; ; {
		select {
		case <-running.Done():
			return
		case <-c.wake:
		case <-due:
		}
		if !c.pace() {
			return
		}
		received(c.wake) // this round serves it too
		sleep, err := c.makeRound(running)
		if err == nil {
			warned = ""
		} else if running.Err() == nil && err.Error() != warned {
			warned = err.Error()
			c.logger.Warn("cannot compact a topic; trying again", "error", err)
		}
		due = time.After(max(sleep, roundInterval))
		if sleep >= maxSleep {
			due = nil // the janitor's next round comes first
		}
	}
}

// makeRound returns how long until there is more to do.
func (c *compactor) makeRound(ctx context.Context) (sleep time.Duration, err error) {
	var logs []record.LogID
	c.locked(func(v View) { logs = v.CompactedLogs() })
	sleep = maxSleep
	for _, id := range logs {
		indexErr := c.index(ctx, id)
		wait, compactErr := c.compact(ctx, id)
		sleep, err = min(sleep, wait), cmp.Or(err, indexErr, compactErr)
	}
	return sleep, err
}

// compact returns how long until a log needs it again.
func (c *compactor) compact(ctx context.Context, id record.LogID) (wait time.Duration, err error) {
	var work machine.Compaction
	var now record.Time
	c.locked(func(v View) { work, now = v.Compaction(id, v.Now), v.Now })
	op, wait := &machine.CompactOp{Log: id}, cmp.Or(work.NextTombstone, maxSleep)
	for _, span := range work.Lagging {
		p := c.logs.Partition(span.Source)
		if p == nil {
			continue
		}
		horizon, seekErr := p.OffsetAt(now.Add(-work.Lag))
		if seekErr == nil && horizon > span.Next {
			op.Horizons = append(op.Horizons, queue.Ref{Source: span.Source, Offset: horizon})
		}
		if horizon < span.End {
			wait = min(wait, work.Lag/100)
		}
		if !errors.Is(seekErr, log.ErrGone) {
			err = cmp.Or(err, seekErr)
		}
	}
	for more := work.Due || len(op.Horizons) > 0; more; {
		result, err := c.ask(ctx, op)
		if err != nil {
			return roundInterval, err
		}
		more, wait = result.Number > 0, 0
	}
	return wait, err
}

// index brings a topic's index up to where its partitions end now. One that is damaged stops at
// the damage, since a key there may be the newest, and holds up no other.
func (c *compactor) index(ctx context.Context, id record.LogID) (unreadable error) {
	ends := map[record.Source]record.Offset{}
	c.locked(func(v View) {
		for _, span := range v.Unindexed(id) {
			ends[span.Source] = span.End
		}
	})
	for len(ends) > 0 {
		p := &pass{ends: ends}
		if err := c.makePass(ctx, id, p); err != nil {
			return err
		}
		unreadable = cmp.Or(unreadable, p.unreadable)
		if !p.isFull() {
			break
		}
	}
	return unreadable
}

func (c *compactor) makePass(ctx context.Context, id record.LogID, p *pass) error {
	c.indexing.Lock()
	defer c.indexing.Unlock()
	if c.reserve.roomToCompact() <= 0 {
		return c.reserve.refusal()
	}
	var spans []machine.Span
	c.locked(func(v View) { spans = v.Unindexed(id) })
	for _, span := range spans {
		span.End = min(span.End, p.ends[span.Source])
		if partition := c.logs.Partition(span.Source); partition != nil {
			p.read(ctx, partition, span)
		}
	}
	for _, op := range p.ops {
		if _, err := c.ask(ctx, op); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// pass is one bounded reading of a topic's unindexed records.
type pass struct {
	ends          map[record.Source]record.Offset
	records, keys int
	unreadable    error

	ops []*machine.IndexKeysOp
	// room is what the last of those can still take.
	room int
}

func (p *pass) isFull() bool { return p.records >= maxPassRecords || p.keys >= maxPassKeys }

func (p *pass) read(ctx context.Context, partition *log.Partition, span machine.Span) {
	newest, before := map[keyindex.Hash]keyindex.Keyed{}, p.keys
	var keyless []keyindex.Keyed
	reached, err := eachRecord(ctx, partition, span, func(b *record.Block, i int) bool {
		if p.isFull() {
			return false
		}
		if e, key := keyindex.EntryOf(b, i); e.Kind == keyindex.Keyless {
			keyless = append(keyless, keyindex.Keyed{Entry: e})
		} else {
			hash := keyindex.HashOf(key)
			newest[hash] = keyindex.Keyed{Entry: e, Hash: hash}
		}
		p.records, p.keys = p.records+1, before+len(newest)+len(keyless)
		return true
	})
	if err != nil {
		p.unreadable = err
		delete(p.ends, span.Source)
	}
	records := slices.AppendSeq(slices.Grow(keyless, len(newest)), maps.Values(newest))
	slices.SortFunc(records, func(a, b keyindex.Keyed) int { return cmp.Compare(a.Offset, b.Offset) })
	span.End = reached
	p.addSteps(span, records)
}

// addSteps cuts a span's records into operations.
func (p *pass) addSteps(span machine.Span, records []keyindex.Keyed) {
	for span.Next < span.End {
		if p.room <= 0 {
			p.ops, p.room = append(p.ops, &machine.IndexKeysOp{}), maxIndexedAtOnce
		}
		n := min(len(records), p.room)
		step := machine.IndexStep{Span: span, Records: records[:n]}
		if n < len(records) {
			step.End = records[n].Offset
		}
		op := p.ops[len(p.ops)-1]
		op.Steps = append(op.Steps, step)
		records, span.Next, p.room = records[n:], step.End, p.room-n-1
	}
}

// eachRecord visits the records of a span that retention has left, until visit declines one. It
// returns the offset at which it has stopped.
func eachRecord(ctx context.Context, p *log.Partition, span machine.Span, visit func(b *record.Block, i int) bool) (record.Offset, error) {
	for next := max(span.Next, p.Start()); next < span.End; next = max(next, p.Start()) {
		b, err := p.Read(next)
		switch {
		case errors.Is(err, log.ErrGone) && next < p.Start():
			continue
		case err != nil || ctx.Err() != nil:
			return next, cmp.Or(err, ctx.Err())
		case b == nil: // the rest was skipped by a repair
			return span.End, nil
		}
		for i := b.Find(next); i < b.Len() && b.Offset(i) < span.End; i++ {
			if !visit(b, i) {
				return b.Offset(i), nil
			}
		}
		next = b.End()
	}
	return span.End, nil
}

// roomToCompact returns how much compaction may write. It frees space, so it goes on below the
// reserve, but leaves half of that to settles and checkpoints.
func (r *diskReserve) roomToCompact() int64 {
	free, _ := r.free() // without an answer, there is none
	return free - r.reserve/2
}

func (s *Shard) equipCompactor() {
	c := &s.compactor
	c.logs, c.reserve, c.logger, c.ask, c.locked = s.logs, &s.reserve, s.logger, s.Ask, s.locked
	c.pace, c.wake = func() bool { return s.awaitPace(Compactor) }, make(chan struct{}, 1)
	s.janitor.compactor = c.wake
}
