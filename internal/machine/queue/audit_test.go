package queue

import (
	"iter"

	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

func allStored(_ record.Source, offset record.Offset, count int) iter.Seq2[record.Offset, int] {
	return func(yield func(record.Offset, int) bool) { yield(offset, count) }
}

// audit wants a saved queue found sound, and so too a rebuilt copy of it.
func (p *pair) audit() {
	copied, _ := state.Open(state.NewMemory(nil))
	for key, value := range p.state.Scan(nil, nil) {
		copied.Put(key, value)
	}
	if err := Rebuild(copied, p.q.id, p.q.Whole(), allStored); err != nil {
		p.t.Fatal(err)
	}
	for _, saved := range []*state.Store{p.state, copied} {
		if tally, err := Audit(saved, p.q.id, allStored); err != nil || !tally.Sound() || tally.Found != p.q.Unfinished() {
			p.t.Fatalf("of %d messages, the audit finds %+v: %v", p.q.Unfinished(), tally, err)
		}
	}
}
