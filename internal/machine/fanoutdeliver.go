package machine

import (
	"cmp"
	"slices"

	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// deliver adds the messages to their queues, once their parts are stamped.
func (f *fanout) deliver(m *Machine) {
	// Selections are numbered as they are made, and the order of routing is each node's own.
	lossyRuns := 0
	for i := range f.portions {
		p := &f.portions[i]
		if p.lossy && m.format > format.V1 {
			lossyRuns += len(p.queues) * (p.to - p.from)
		}
		if len(f.portions) > 1 && slices.ContainsFunc(f.stretches[p.from:p.to], func(s stretch) bool { return s.selected }) {
			p.rank = slices.MinFunc(p.queues, func(a, b *queueState) int { return cmp.Compare(a.ID(), b.ID()) }).ID()
		}
	}
	slices.SortFunc(f.portions, func(a, b portion) int { return cmp.Compare(a.rank, b.rank) })
	for i := range f.portions {
		f.deliverPortion(m, &f.portions[i], lossyRuns)
	}
}

const (
	// A chunk is what all queues are given in turn. These bound the memory of its runs and selections.
	maxChunkRuns, maxChunkMessages = 1 << 16, 1 << 18
	// Where manyQueues each take manyRuns, none keeps its pages in memory.
	manyQueues, manyRuns = 256, 16
)

func (f *fanout) deliverPortion(m *Machine, p *portion, lossyRuns int) {
	// drops has, for each place, how many more queues have dropped it than the one before.
	var drops []int
	for rest, done := f.stretches[p.from:p.to], 0; len(rest) > 0; {
		// A queue takes many runs in a row, while its pages are at hand.
		first := done
		most := min(len(rest), maxChunkRuns)
		for f.runs = slices.Grow(f.runs[:0], most); len(f.runs) < most && done-first < maxChunkMessages; {
			s := &rest[len(f.runs)]
			f.runs, done = append(f.runs, f.runOf(m.queueStore, p, s)), done+len(s.places)
			m.advance(1 + len(s.places)/cheapPerStep)
		}
		for _, q := range p.queues {
			at := first
			for i := range f.runs {
				if p.singly() && i%queue.WarmBatch == 0 {
					q.WarmLines(f.runs[i:min(i+queue.WarmBatch, len(f.runs))])
				}
				m.queueStore.ShareDropping(lossyRuns)
				left := q.Add(m.now, f.runs[i], f.messages[p.places[at]].Due)
				m.queueStore.ShareDropping(0)
				for _, dropped := range left {
					if drops == nil {
						drops = make([]int, len(p.places)+1)
					}
					drops[at+int(dropped.First)]++
					drops[at+int(dropped.End)]--
				}
				if f.runs[i].Expendable {
					q.Shed(q.qos0Bound())
				}
				at += int(f.runs[i].Count)
				m.advance(1)
			}
			m.touch(q)
			if (len(p.queues) >= manyQueues && len(f.runs) >= manyRuns) || (len(f.runs) >= StepCost && m.queueStore.IsHalfFull()) {
				m.queueStore.Release(q.Queue)
			} else if len(f.runs) == maxChunkRuns {
				m.queueStore.ReleaseRuns(q.Queue)
			}
			m.queueStore.TrimBeside(done - first)
		}
		m.queueStore.Trim()
		rest = rest[len(f.runs):]
	}
	takers := len(p.queues)
	for i, at := range p.places {
		if drops != nil {
			takers -= drops[i]
		}
		f.messages[at].result.Queues += takers
	}
	m.advance(len(p.places) / cheapPerStep)
}
