package broker

import (
	"context"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	coordinator "github.com/fanlog/fanlog/internal/group"
	"github.com/fanlog/fanlog/internal/log"
	"github.com/fanlog/fanlog/internal/record"
)

// poll is one call of Poll. It looks at the group under the lock, reads with
// none held, and takes the lock again to move the member's positions.
type poll struct {
	groupHandle
	memberID string
	scan     *scan
	wake     chan struct{}
	unwatch  []func()

	// What the last look found.
	membership api.Membership
	stretches  []stretch
	// patience is the time until the member must be heard again, or another may expire.
	patience time.Duration
}

// stretch is what a poll reads of one partition.
type stretch struct {
	position  coordinator.Position
	partition *log.Partition
	from, to  record.Offset
	count     int // of its records
}

func (h groupHandle) Poll(ctx context.Context, memberID string, o api.PollOptions) (api.PollResult, error) {
	s, err := h.b.newScan(api.ReadOptions{Limit: o.Limit, Wait: o.Wait})
	if err == nil {
		ctx, err = h.b.Confirm(ctx)
	}
	if err != nil {
		return api.PollResult{}, err
	}
	p := &poll{groupHandle: h, memberID: memberID, scan: s, wake: make(chan struct{}, 1)}
	defer func() {
		for _, stop := range p.unwatch {
			stop()
		}
	}()
	for deadline := time.Now().Add(o.Wait); ; {
		result, err := p.try(ctx)
		if err != nil {
			return api.PollResult{}, h.forMember(err, memberID)
		}
		left := time.Until(deadline)
		if len(result.Messages) > 0 || left <= 0 {
			return result, nil
		}
		select {
		case <-p.wake:
		case <-time.After(min(left, p.patience)):
		case <-ctx.Done():
		case <-h.b.Done():
		}
	}
}

func (p *poll) try(ctx context.Context) (api.PollResult, error) {
	if err := p.report(ctx, p.look); err != nil {
		return api.PollResult{}, err
	}
	unreadable := p.read()
	if len(p.scan.records) > 0 || unreadable != nil {
		if err := p.visit(ctx, p.advance); err != nil {
			return api.PollResult{}, err
		}
	}
	// A damaged partition is never skipped, but it holds up no other.
	if len(p.scan.records) == 0 && unreadable != nil {
		return api.PollResult{}, unreadable
	}
	result := api.PollResult{Membership: p.membership, Messages: p.scan.records, Next: api.Offsets{}}
	for _, s := range p.stretches {
		if s.count > 0 || s.position.Next != coordinator.Unread {
			setOffset(result.Next, s.position.Topic, s.position.Index, s.to)
		}
	}
	return result, nil
}

// look is the heartbeat, and finds where each of the member's partitions stands.
func (p *poll) look(g *consumerGroup) (err error) {
	now := p.b.clock.now().Time()
	if p.membership, err = g.members.Heartbeat(now, p.memberID); err != nil {
		return err
	}
	p.patience = min(g.members.Session(p.memberID)/2, g.members.Deadline().Sub(now))
	if p.unwatch == nil {
		p.unwatch = append(p.unwatch, g.watchers.watch(p.wake))
		for name := range p.membership.Assignment {
			t, _ := g.space.topics.Get(name) // its deletion removes the member
			p.unwatch = append(p.unwatch, t.watchers.watch(p.wake))
		}
	}
	p.stretches = p.stretches[:0]
	for _, position := range g.members.Positions(p.memberID) {
		t, _ := g.space.topics.Get(position.Topic)
		source, from := t.source(position.Index), record.Offset(position.Next)
		if position.Next == coordinator.Unread {
			from = g.offsets[source]
		}
		p.stretches = append(p.stretches, stretch{position: position, partition: p.b.logs.Partition(source), from: from, to: from})
	}
	return nil
}

// read fills the scan, and returns the error of a partition that it could not read.
func (p *poll) read() (unreadable error) {
	waiting := 0
	for _, s := range p.stretches {
		waiting += max(0, int(s.partition.End()-max(s.from, s.partition.Start())))
	}
	if waiting <= 0 {
		return nil
	}
	p.scan.records, p.scan.bytes = make([]api.Record, 0, min(waiting, p.scan.limit)), 0
	for i := range p.stretches {
		s, before := &p.stretches[i], len(p.scan.records)
		to, err := p.scan.read(s.partition, s.from)
		if s.count = len(p.scan.records) - before; s.count > 0 {
			s.to = to
		}
		if err != nil {
			unreadable = err
		}
	}
	return unreadable
}

// advance moves the positions, and drops what the member has meanwhile lost the right to.
func (p *poll) advance(g *consumerGroup) error {
	if err := g.members.Check(p.memberID); err != nil {
		return err
	}
	at := 0
	for i := range p.stretches {
		s := &p.stretches[i]
		if s.count > 0 && !g.members.Advance(p.memberID, s.position, int64(s.to)) {
			p.scan.records = slices.Delete(p.scan.records, at, at+s.count)
			s.count, s.to = 0, s.from
			nudge(p.wake)
		}
		at += s.count
	}
	return nil
}
