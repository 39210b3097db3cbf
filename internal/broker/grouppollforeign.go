package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker/inspect"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// In a wide namespace a poll asks the other slices how far the member's partitions have come, and reads those
// that have something. It passes over the partitions of a slice that is absent.

// polledSlice is a poll's business with another slice, until its partitions there are to be measured again.
type polledSlice struct {
	failure error
	// generation is that of the assignment which was measured.
	generation int64
	// watch is nil until the poll waits.
	watch   context.Context
	unwatch func() bool
}

func (p *poll) sliceOf(s *stretch) int { return s.claim.Index % p.b.Slice().Width }

func (p *poll) forgetSlice(index int) {
	if other := p.others[index]; other != nil && other.watch != nil {
		other.unwatch()
	}
	delete(p.others, index)
}

// measureForeign follows a look, and finds where the foreign stretches start and end.
func (p *poll) measureForeign(ctx context.Context) (damage error) {
	for index, other := range p.others {
		if other.generation != p.membership.Generation || (other.watch != nil && other.watch.Err() != nil) {
			p.forgetSlice(index)
		}
	}
	var asked []foreignPartition
	for i := range p.stretches {
		if s := &p.stretches[i]; s.foreign && p.others[p.sliceOf(s)] == nil {
			asked = append(asked, foreignPartitionOf(s.topic, s.claim.Index))
		}
	}
	p.measure(ctx, asked, measurement{})
	for i := range asked {
		p.others[asked[i].Index%p.b.Slice().Width] = &polledSlice{failure: asked[i].failure, generation: p.membership.Generation}
	}
	for i := range p.stretches {
		s := &p.stretches[i]
		if !s.foreign {
			continue
		}
		switch failure := p.others[p.sliceOf(s)].failure; {
		case failure == nil:
			span := p.b.foreign.heard(s.partition.Source())
			if s.commit > span.End { // a Kafka client made it while the slice was absent, and it counts as none
				s.commit = span.Next
			}
			p.place(s, span)
		case errors.Is(failure, api.ErrDamaged):
			damage = failure
			fallthrough
		default:
			s.end = s.from
		}
	}
	return damage
}

// readForeign is [scan.read] for a foreign stretch.
func (p *poll) readForeign(ctx context.Context, s *stretch) (record.Offset, error) {
	index := p.sliceOf(s)
	if s.from >= s.end || p.scan.full() || p.others[index] == nil {
		return s.from, nil
	}
	// The member's rights have been judged here.
	other, spec := p.asOwner().At(index), p.selection
	page, err := other.SliceOfTopic(s.claim.Topic).Read(ctx, api.ReadOptions{
		Partition: s.claim.Index, Offset: int64(s.from), Limit: p.scan.limit - len(p.scan.records),
		Filters: spec.Filters, Syntax: spec.Syntax, MatchHeaders: spec.MatchHeaders, Where: spec.Where,
	})
	switch {
	case err == nil:
	case ctx.Err() != nil || budget.IsExhausted(err):
		return s.from, err
	case errors.Is(err, api.ErrUnavailable) || errors.Is(err, api.ErrClosed):
		_ = p.noteAbsence(index, err) // the next look finds it there
		fallthrough
	case errors.Is(err, api.ErrOffsetOutOfRange): // retention has passed it since it was measured
		p.forgetSlice(index)
		p.lookAgain()
		return s.from, nil
	default:
		return s.from, err
	}
	p.b.hear(machine.Span{Source: s.partition.Source(), End: record.Offset(page.NextOffset)}, nil)
	before := len(p.scan.records)
	to, err := p.scan.take(page, other.IsRemote())
	if p.scan.selector != nil {
		p.scan.skipped += int(to-s.from) - (len(p.scan.records) - before)
	}
	return to, err
}

// take adds as much of a page as fits, and returns where it stopped. One from this process has been charged for.
func (s *scan) take(page api.ReadPage, charge bool) (record.Offset, error) {
	for i := range page.Messages {
		r := &page.Messages[i]
		for charge && !s.full() && !s.allowance.TakeFetched(r) {
			if err := s.allowance.Await(); err != nil {
				return record.Offset(r.Offset), err
			}
		}
		if s.full() {
			return record.Offset(r.Offset), nil
		}
		s.records, s.bytes = append(s.records, *r), s.bytes+inspect.PageBytes(r)
	}
	return record.Offset(page.NextOffset), nil
}

// watchForeign has the poll's next wait end when another slice has something for it.
func (p *poll) watchForeign() {
	unwatched := map[int][]askedPartition{}
	for i := range p.stretches {
		if s := &p.stretches[i]; s.foreign {
			if other := p.others[p.sliceOf(s)]; other != nil && other.watch == nil {
				unwatched[p.sliceOf(s)] = append(unwatched[p.sliceOf(s)], askedPartition{Topic: s.claim.Topic, Index: s.claim.Index, From: max(s.end, s.to)})
			}
		}
	}
	for index, partitions := range unwatched {
		slices.SortFunc(partitions, func(a, b askedPartition) int { return cmp.Or(strings.Compare(a.Topic, b.Topic), a.Index-b.Index) })
		other := p.others[index]
		other.watch = p.b.foreign.absenceOf(index).lasting
		if other.failure == nil {
			other.watch = p.namespace.watchForeign(index, partitions)
		}
		if other.watch == nil { // it is back already
			p.forgetSlice(index)
			p.lookAgain()
			continue
		}
		other.unwatch = context.AfterFunc(other.watch, p.lookAgain)
	}
}
