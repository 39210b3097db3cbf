package queue

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Each message has 10 bytes, and its offset tells whether it is expendable.
func TestShedKeepsItsBoundAndAllThatIsNotExpendable(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		f := newFixture(t, api.QueueConfig{MaxAttempts: 2, KeepCompleted: 5})
		bound := []Load{{30, 1 << 20}, {1000, 300}}[seed%2]
		expendable, owed := map[record.Offset]bool{}, int64(0)
		var next record.Offset
		for range 400 {
			switch random.IntN(8) {
			case 0:
				f.restart()
			case 1:
				f.advance(time.Second)
			case 2, 3:
				refs, receipts := f.pull(1 + random.IntN(8))
				verb := []Verb{Complete, Fail, Release}[random.IntN(3)]
				f.q.Settle(f.now, &Settlement{Verb: verb, Receipts: Ranges(receipts)})
				if verb == Complete {
					owed -= int64(len(slices.DeleteFunc(refs, func(r Ref) bool { return expendable[r.Offset] })))
				}
			default:
				count := 1 + random.Int32N(12)
				run := Run{Offset: next, Count: count, Bytes: 10 * uint32(count), Priority: uint8(random.IntN(2)), Expendable: random.IntN(2) == 0}
				f.q.Add(f.now, run, f.now.Add(time.Duration(random.IntN(2))*time.Second))
				for range count {
					expendable[next] = run.Expendable
					next++
				}
				if !run.Expendable {
					owed += int64(count)
				}
			}
			before := f.q.Unfinished() - owed
			f.q.Shed(bound)
			var kept, others int64
			for _, e := range f.entries(UnfinishedStates) {
				if expendable[e.Offset] {
					kept += int64(e.Count)
				} else {
					others += int64(e.Count)
				}
			}
			if kept != min(before, 30) || others != owed || f.q.Load() != (Load{owed, 10 * owed}) || f.q.Exceeds(bound) {
				t.Fatalf("seed %d: it has %d of %d expendable messages, %d of %d others, and a load of %v", seed, kept, before, others, owed, f.q.Load())
			}
		}
	}
}

func TestShedPassesALongBacklogInSteps(t *testing.T) {
	f := newFixture(t, api.QueueConfig{})
	const runs = 2 * stepRuns
	for i := range record.Offset(runs) {
		f.q.Add(f.now, Run{Offset: 2 * i, Count: 1, Bytes: 1, Expendable: i == 0 || i == runs-1}, 0)
	}
	steps := 0
	for ; f.q.Exceeds(Load{}); steps++ {
		f.q.Shed(Load{})
	}
	if counts := f.q.Counts(); steps != 2 || counts.Dropped != 2 || counts.Pending != runs-2 {
		t.Errorf("after %d steps it has %+v", steps, counts)
	}
}
