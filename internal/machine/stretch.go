package machine

import (
	"math/bits"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// stretch is consecutive messages of a portion that become one run.
type stretch struct {
	places     []int32
	expendable bool
	// selected reports that they are not neighbours in a partition, and need a selection.
	selected bool
}

// A selection takes about as long to make as it takes to add so many runs.
const selectionCost = 16

// cut makes the stretches of a portion, and counts their references.
func (f *fanout) cut(p *portion) error {
	p.from = len(f.stretches)
	if f.sortsByPriority(p) {
		p.places = f.byPriority(p.places)
	}
	references := 0
	for rest := p.places; len(rest) > 0; {
		alike, expendable := f.alike(p, rest)
		if p.singly() {
			f.stretches = slices.Grow(f.stretches, alike)
			for i := range alike {
				f.stretches = append(f.stretches, stretch{places: rest[i : i+1], expendable: expendable})
				f.advance(1)
			}
			references += alike * len(p.queues)
		} else {
			references += f.cutAlike(p, rest[:alike], expendable)
		}
		if references > f.references {
			return errTooManyReferences
		}
		rest = rest[alike:]
		f.advance(1 + alike/cheapPerStep)
	}
	p.to = len(f.stretches)
	f.references -= references
	return nil
}

// sortsByPriority reports whether a portion's messages should arrive in the order in which they will
// be pulled, which makes one run of each priority. That is only for many queues and messages, and where
// arrival decides nothing else: not who has a key, nor who is dropped.
func (f *fanout) sortsByPriority(p *portion) bool {
	return bits.OnesCount(f.priorities) > 1 && len(p.queues) > 1 && len(p.places)*len(p.queues) > queue.MaxSelection &&
		f.priorities>>(api.MaxPriority+1) == 0 && !p.classic && !p.singly() && !p.lossy && p.qos.messages == nil
}

// byPriority returns places with the highest first, and otherwise in their order.
func (f *fanout) byPriority(places []int32) []int32 {
	var with [api.MaxPriority + 1][]int32
	for _, at := range places {
		rank := api.MaxPriority - f.messages[at].Priority
		with[rank] = append(with[rank], at)
	}
	return slices.Concat(with[:]...)
}

// alike counts the first messages that a portion's queues treat alike, adds them to its load, and
// marks their parts as wanted.
func (f *fanout) alike(p *portion, places []int32) (n int, expendable bool) {
	first := &f.messages[places[0]]
	expendable = p.qos.isQoS0(first, len(p.places)-len(places))
	bytes := int64(0)
	for ; n < len(places); n++ {
		r := &f.messages[places[n]]
		if n > 0 && (r.Timing != first.Timing || p.qos.isQoS0(r, len(p.places)-len(places)+n) != expendable || bytes+int64(r.size) > queue.MaxRunBytes) {
			break
		}
		bytes += int64(r.size)
		r.part.wanted = true
	}
	if !expendable {
		p.load.Messages, p.load.Bytes = p.load.Messages+int64(n), p.load.Bytes+bytes
	}
	return n, expendable
}

// cutAlike makes runs of neighbours while those are few, and else selections. It returns their references.
func (f *fanout) cutAlike(p *portion, places []int32, expendable bool) (references int) {
	first, most := len(f.stretches), max(2, selectionCost/len(p.queues))
	rest := places
	for len(rest) > 0 && len(f.stretches)-first < most {
		n := f.neighbours(rest, p.lossy)
		f.stretches, rest = append(f.stretches, stretch{places: rest[:n], expendable: expendable}), rest[n:]
	}
	if len(rest) == 0 {
		return (len(f.stretches) - first) * len(p.queues)
	}
	f.stretches = f.stretches[:first]
	for rest := places; len(rest) > 0; {
		n := min(len(rest), queue.MaxSelection)
		f.stretches, rest = append(f.stretches, stretch{places: rest[:n], expendable: expendable, selected: true}), rest[n:]
		// A queue also counts its messages by log, in a list that it searches for each.
		logs := min(n, f.logs)
		references += n + len(p.queues)*(1+logs/4+logs*f.logs/256)
	}
	return references
}

// neighbours counts the first messages that follow each other in one partition, with similar sizes.
// Where sizes decide which are dropped, they must be exact.
func (f *fanout) neighbours(places []int32, exact bool) int {
	first := &f.messages[places[0]]
	next := first.ref()
	for n := 1; n < len(places); n++ {
		next.Offset++
		if r := &f.messages[places[n]]; r.ref() != next || !queue.Similar(int(first.size), int(r.size)) || (exact && r.size != first.size) {
			return n
		}
	}
	return len(places)
}

// runOf returns the run that each of a portion's queues must be given for a stretch.
func (f *fanout) runOf(store *queue.Store, p *portion, s *stretch) (run queue.Run) {
	first := &f.messages[s.places[0]]
	if s.selected {
		f.stored = f.stored[:0]
		for _, at := range s.places {
			f.stored = append(f.stored, queue.Stored{Ref: f.messages[at].ref(), Bytes: uint32(f.messages[at].size)})
		}
		run = store.Select(f.stored, len(p.queues))
	} else {
		ref := first.ref()
		run.Source, run.Offset, run.Count = ref.Source, ref.Offset, int32(len(s.places))
		for _, at := range s.places {
			run.Bytes += uint32(f.messages[at].size)
		}
	}
	if p.singly() {
		var r record.Record
		first.read(&r)
		if p.keyed {
			run.Key = queue.HashKey(r.Key)
		}
		if p.fair {
			run.Tenant = TenantOf(p.tenancy, &r)
		}
	}
	run.Expires, run.Priority, run.Expendable = first.Expires, first.Priority, s.expendable
	return run
}
