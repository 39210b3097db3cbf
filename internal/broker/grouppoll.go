package broker

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/machine"
	coordinator "github.com/fanlog/fanlog/internal/machine/group"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// poll is one call of Poll. It looks at the group under the lock, reads with
// none held, and takes the lock again to see that the partitions are still the member's.
type poll struct {
	groupHandle
	memberID string
	reached  map[hold]record.Offset // by the position that the member gave
	scan     *scan
	wake     chan struct{}
	unwatch  []func()
	others   map[int]*polledSlice // nil unless the namespace is wide

	// What the last look found.
	membership api.Membership
	stretches  []stretch
	selection  route.Spec
	// maxSleep is the time until the member must be heard again, or another may expire.
	maxSleep time.Duration
}

// stretch is what a poll reads of one partition.
type stretch struct {
	claim     coordinator.Claim
	topic     machine.Topic
	partition *log.Partition
	// foreign reports that another slice has the partition, whose log here is empty.
	foreign bool
	// end is the partition's, when it was looked at.
	end record.Offset
	// From resume to from is a gap, and from there to to are the records and what the selector has skipped.
	commit, resume, from, to record.Offset
	count                    int // of its records
}

// Poll reads only the topics that the member joined with, which are among the group's.
func (h groupHandle) Poll(ctx context.Context, memberID string, o api.PollOptions) (result api.PollResult, err error) {
	err = h.guard.during(ctx, o.Wait > 0, func() error { return h.mayUse(ctx) }, func(ctx context.Context) (err error) {
		result, err = h.poll(ctx, memberID, o)
		return err
	})
	return result, err
}

func (h groupHandle) poll(ctx context.Context, memberID string, o api.PollOptions) (api.PollResult, error) {
	s, err := newScan(ctx, api.ReadOptions{Limit: o.Limit, Wait: o.Wait}, h.b.options.Limits)
	if err == nil {
		ctx, err = h.b.shard.Confirm(ctx)
	}
	if err != nil {
		return api.PollResult{}, err
	}
	reached, err := parsePosition(o.Position, memberID)
	if err != nil {
		return api.PollResult{}, err
	}
	p := &poll{groupHandle: h, memberID: memberID, reached: reached, scan: s, wake: make(chan struct{}, 1)}
	if h.b.Slice().IsWide() {
		p.others = map[int]*polledSlice{}
	}
	defer func() {
		for _, stop := range p.unwatch {
			stop()
		}
		for index := range p.others {
			p.forgetSlice(index)
		}
	}()
	for deadline := time.Now().Add(o.Wait); ; {
		result, err := p.try(ctx)
		if err != nil {
			return api.PollResult{}, h.forMember(err, memberID)
		}
		left := time.Until(deadline)
		// A gap alone does not end the wait, or a member that commits only behind messages would spin.
		if len(result.Messages) > 0 || left <= 0 || s.full() || (s.skipped > 0 && len(result.Gaps) > 0) {
			return result, nil
		}
		p.passSkipped()
		p.watchForeign()
		select {
		case <-p.wake:
		case <-time.After(min(left, p.maxSleep)):
		case <-ctx.Done():
		case <-h.b.Done():
		}
	}
}

// passSkipped has the next look go on after what the selector has skipped.
func (p *poll) passSkipped() {
	for _, s := range p.stretches {
		if s.to > s.from {
			p.reached[hold{s.partition.Source(), s.claim.Since}] = s.to
		}
	}
}

func (p *poll) try(ctx context.Context) (api.PollResult, error) {
	if err := p.report(ctx, p.look); err != nil {
		return api.PollResult{}, err
	}
	damage := p.measureForeign(ctx)
	unreadable := cmp.Or(p.read(ctx), damage)
	if len(p.scan.records) > 0 || p.scan.skipped > 0 || unreadable != nil {
		if err := p.visit(ctx, p.serve); err != nil {
			return api.PollResult{}, err
		}
	}
	// A damaged partition is never skipped, but it holds up no other.
	if unreadable != nil && !slices.ContainsFunc(p.stretches, func(s stretch) bool { return s.to > s.from }) {
		return api.PollResult{}, unreadable
	}
	return p.result(), nil
}

func (p *poll) result() api.PollResult {
	result := api.PollResult{Membership: p.membership, Messages: p.scan.records, Next: api.Offsets{}}
	reached := position{memberID: p.memberID}
	for _, s := range p.stretches {
		if s.topic.CountStored(s.partition.Source(), s.resume, s.from) > 0 {
			result.Gaps = append(result.Gaps, api.Gap{Topic: s.claim.Topic, Partition: s.claim.Index, From: int64(s.resume), To: int64(s.from)})
		}
		if s.to > 0 {
			setOffset(result.Next, s.claim.Topic, s.claim.Index, s.to)
		}
		if s.to > s.commit {
			reached.places = append(reached.places, heldOffset{hold{s.partition.Source(), s.claim.Since}, s.to})
		}
	}
	result.Position = reached.text()
	return result
}

// look is the heartbeat, and finds where each of the member's partitions stands.
func (p *poll) look(v shard.View, g shard.Group) (err error) {
	now := p.b.Now()
	p.membership, err = g.Members.Heartbeat(now, p.memberID)
	if err != nil {
		return err
	}
	p.maxSleep = min(g.Members.Session(p.memberID)/2, g.Members.Deadline().Sub(now))
	if p.unwatch == nil {
		p.unwatch = append(p.unwatch, v.WatchGroup(g, p.wake))
		for name := range p.membership.Assignment {
			t, _ := g.Namespace().Topic(name) // its deletion removes the member
			p.unwatch = append(p.unwatch, p.b.shard.WatchTopic(t, p.wake))
		}
	}
	p.stretches = p.stretches[:0]
	p.scan.selector, p.selection = g.Members.Selector(p.memberID)
	for _, claim := range g.Members.Claims(p.memberID) {
		t, _ := g.Namespace().Topic(claim.Topic)
		source := t.Source(claim.Index)
		s := stretch{claim: claim, topic: t, partition: p.b.shard.Partition(source), foreign: !p.b.Slice().HasPartition(claim.Index), commit: g.ReadFrom(source)}
		p.place(&s, v.Span(source))
		p.stretches = append(p.stretches, s)
	}
	return nil
}

// place finds where a stretch begins in what its partition has.
func (p *poll) place(s *stretch, span machine.Span) {
	s.resume = max(s.commit, p.reached[hold{span.Source, s.claim.Since}])
	s.from = max(s.resume, span.Next)
	s.to, s.end = s.from, span.End
}

// read fills the scan, and returns the error of a partition that it could not read.
func (p *poll) read(ctx context.Context) (unreadable error) {
	waiting := 0
	for _, s := range p.stretches {
		waiting += max(0, int(s.end-s.from))
	}
	if waiting <= 0 {
		return nil
	}
	p.scan.bytes, p.scan.allowance = 0, shard.NewAllowance(ctx)
	p.scan.expect(waiting)
	for i := range p.stretches {
		s, before, skipped := &p.stretches[i], len(p.scan.records), p.scan.skipped
		to, err := p.readStretch(ctx, s)
		s.count = len(p.scan.records) - before
		if s.count > 0 || p.scan.skipped > skipped || (err == nil && to > s.from) { // the last is a gap up to the end
			s.to = to
		} else if s.from < s.partition.Start() {
			p.lookAgain() // retention has passed it since the look
		}
		if err != nil {
			unreadable = err
		}
		if budget.IsExhausted(err) {
			break
		}
	}
	return unreadable
}

func (p *poll) readStretch(ctx context.Context, s *stretch) (record.Offset, error) {
	if s.foreign {
		return p.readForeign(ctx, s)
	}
	return p.scan.read(p.b.shard.Log(s.partition), s.from)
}

// serve drops what the member has meanwhile lost the right to.
func (p *poll) serve(_ shard.View, g shard.Group) error {
	if err := g.Members.Check(p.memberID); err != nil {
		return err
	}
	at := 0
	for i := range p.stretches {
		s := &p.stretches[i]
		if s.to > s.from && !g.Members.Serve(p.memberID, s.claim) {
			p.scan.records = slices.Delete(p.scan.records, at, at+s.count)
			s.count, s.to = 0, s.from
			p.lookAgain()
		}
		at += s.count
	}
	return nil
}

// lookAgain ends the poll's next wait.
func (p *poll) lookAgain() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}
