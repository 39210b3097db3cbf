package queue

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// References calls visit for each reference of each queue in saved state: once
// for each pin that had not been given up when it was saved.
func References(saved state.Reader, visit func(source record.Source, offset record.Offset, count int)) error {
	selections := savedSelections{saved: saved}
	return eachSavedRun(saved, func(r *Run) { selections.neighbours(r, visit) })
}

// maxTalliedRuns bounds the memory of [TallyReferences].
const maxTalliedRuns = 1 << 16

// TallyReferences is [References] in another order, with one visit for the references that
// several queues share. So its time follows the size of the state, and not queues times messages.
func TallyReferences(saved state.Reader, visit func(source record.Source, offset record.Offset, count, times int)) error {
	type shared struct {
		selection selectionID
		offset    record.Offset
		count     int32
	}
	selections, tally := savedSelections{saved: saved}, map[shared]int{}
	visitRun := func(r *Run, times int) {
		selections.neighbours(r, func(source record.Source, offset record.Offset, count int) { visit(source, offset, count, times) })
	}
	flush := func() {
		// In this order each selection is read once.
		for _, s := range slices.SortedFunc(maps.Keys(tally), func(a, b shared) int { return cmp.Compare(a.selection, b.selection) }) {
			visitRun(&Run{selection: s.selection, Offset: s.offset, Count: s.count}, tally[s])
		}
		clear(tally)
	}
	err := eachSavedRun(saved, func(r *Run) {
		if r.selection == 0 {
			visitRun(r, 1)
			return
		}
		tally[shared{r.selection, r.Offset, r.Count}]++
		if len(tally) == maxTalliedRuns {
			flush()
		}
	})
	flush()
	return cmp.Or(err, saved.Err())
}

func eachSavedRun(saved state.Reader, visit func(*Run)) error {
	for key, encoded := range saved.Scan(state.QueuePages.Key(), state.QueuePages.Key()) {
		if shelfID(key[shelfByte]).holdsLines() {
			continue
		}
		var runs []Run
		if err := codec.Decode(encoded, func(c *codec.Coder) { codeRuns(c, &runs) }); err != nil {
			return fmt.Errorf("reading a queue's page: %w", err)
		}
		for i := range runs {
			visit(&runs[i])
		}
	}
	for _, encoded := range saved.Scan(state.QueueHeads.Key(), state.QueueHeads.Key()) {
		var h head
		if err := codec.Decode(encoded, h.code); err != nil {
			return fmt.Errorf("reading a queue's head: %w", err)
		}
		for _, run := range h.arrivals.runs(nil) {
			visit(&run)
		}
		for i := range h.leases.list {
			visit(&h.leases.list[i].Run)
		}
	}
	return saved.Err()
}

// savedSelections reads selections, and remembers the last.
type savedSelections struct {
	saved state.Reader
	id    selectionID
	last  *selection
}

// of returns nil if a run's selection has been lost, which [Audit] then finds in its queue's counts.
func (s *savedSelections) of(r *Run) *selection {
	if s.id != r.selection || s.last == nil || !s.last.has(r) {
		s.id = r.selection
		s.last, _ = savedSelection(s.saved, r)
	}
	return s.last
}

// neighbours visits a run as ranges of offsets.
func (s *savedSelections) neighbours(r *Run, visit func(source record.Source, offset record.Offset, count int)) {
	if r.selection == 0 {
		visit(r.Source, r.Offset, int(r.Count))
		return
	}
	list := s.of(r)
	if list == nil {
		return
	}
	for source, offsets := range list.offsets(r) {
		for len(offsets) > 0 {
			n := 1
			for n < len(offsets) && offsets[n] == offsets[0]+record.Offset(n) {
				n++
			}
			visit(source, offsets[0], n)
			offsets = offsets[n:]
		}
	}
}

// unfold visits a run of a partition as it is, and one of a selection a message at a time.
func (s *savedSelections) unfold(r Run, visit func(Run)) {
	if r.selection == 0 {
		visit(r)
		return
	}
	for list := s.of(&r); list != nil && r.Count > 0; {
		ref := list.ref(int(r.Offset))
		one := r.cut(1, uint32(list.size(int(r.Offset))))
		one.Source, one.Offset, one.selection = ref.Source, ref.Offset, 0
		visit(one)
	}
}

// Miscounts has the true number of references to each selection that is saved with another.
type Miscounts struct {
	uses map[selectionID]int64
	last selectionID // zero unless the saved one is too low
}

// None reports whether all counts are right.
func (m Miscounts) None() bool { return len(m.uses) == 0 && m.last == 0 }

// AuditSelections recounts the references to selections.
func AuditSelections(saved state.Reader) (Miscounts, error) {
	m := Miscounts{uses: map[selectionID]int64{}}
	listed := map[selectionID]int{} // in how many of its two tables
	for _, table := range []state.Table{state.Selections, state.SelectionUses} {
		for key := range saved.Scan(table.Key().Uint64(0), table.Key()) {
			id := selectionID(binary.BigEndian.Uint64(key[1:]))
			m.uses[id] = 0
			listed[id]++
		}
	}
	err := eachSavedRun(saved, func(r *Run) {
		if r.selection != 0 {
			m.uses[r.selection] += int64(r.Count)
		}
	})
	last := selectionID(savedNumber(saved, lastSelectionKey))
	maps.DeleteFunc(m.uses, func(id selectionID, uses int64) bool {
		if id > last {
			m.last = max(m.last, id)
		}
		return listed[id] == 2 && uses > 0 && uses == int64(savedNumber(saved, usesKey(id)))
	})
	return m, err
}

// Mend saves the true counts, and deletes the selections that no queue refers to.
func (m Miscounts) Mend(saved *state.Store) {
	for id, uses := range m.uses {
		if uses > 0 {
			saved.Put(usesKey(id), encodeNumber(uses))
		} else {
			saved.Delete(selectionKey(id))
			saved.Delete(usesKey(id))
		}
	}
	if m.last != 0 {
		saved.Put(lastSelectionKey, encodeNumber(m.last))
	}
}
