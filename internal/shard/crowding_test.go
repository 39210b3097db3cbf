package shard

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/internal/machine"
)

// groupDisk syncs all that waits at once.
type groupDisk struct {
	writes chan chan struct{}
	syncs  atomic.Int64
}

func (d *groupDisk) run() {
	for first := range d.writes {
		group := []chan struct{}{first}
		for len(d.writes) > 0 {
			group = append(group, <-d.writes)
		}
		d.syncs.Add(1)
		time.Sleep(cloudSync)
		for _, synced := range group {
			close(synced)
		}
	}
}

func (d *groupDisk) write() {
	synced := make(chan struct{})
	d.writes <- synced
	<-synced
}

// replicated is what some traffic has met with, for each call.
type replicated struct {
	wait  time.Duration
	syncs float64
}

// replicate commits to a leader's slow disk and then to a follower's, in virtual time. Each entry counts as so many bytes.
func replicate(t *testing.T, bytes int, traffic func(callers *sync.WaitGroup, call func())) (each replicated) {
	synctest.Test(t, func(*testing.T) {
		var p proposals
		p.init(&NewBudget(0).newAccount().proposed, maxProposedBytes)
		var disks [2]groupDisk
		for i := range disks {
			disks[i].writes = make(chan chan struct{}, maxFlights)
			defer close(disks[i].writes)
			go disks[i].run()
		}
		turn, crowding := make(chan struct{}, 1), crowding{proposals: &p}
		commit := func() bool {
			turn <- struct{}{}
			pass := sync.OnceFunc(func() { <-turn })
			defer pass()
			calls, open := p.take()
			if !open {
				return false
			}
			alone, committed := crowding.start(len(calls), bytes)
			if !alone {
				pass()
			}
			disks[0].write()
			disks[1].write()
			committed()
			for _, c := range calls {
				c.answer()
			}
			return true
		}
		for range maxFlights {
			go func() {
				for commit() {
				}
			}()
		}
		var callers sync.WaitGroup
		var waits Stopwatch
		traffic(&callers, func() {
			c, began := newCall(&machine.TickOp{}), time.Now()
			p.add(c)
			<-c.Done()
			waits.Note(time.Since(began))
		})
		callers.Wait()
		p.close(errDeposed)
		all := waits.Read()
		each = replicated{all.Sum / time.Duration(all.Count), float64(disks[0].syncs.Load()) / float64(all.Count)}
	})
	return each
}

func waitingCallers(count int) func(*sync.WaitGroup, func()) {
	return func(callers *sync.WaitGroup, call func()) {
		for n := range time.Duration(count) {
			callers.Go(func() {
				for range 100 {
					time.Sleep((n + 1) * 10 * time.Microsecond)
					call()
				}
			})
		}
	}
}

func callsAtRandom(meanGap time.Duration) func(*sync.WaitGroup, func()) {
	return func(callers *sync.WaitGroup, call func()) {
		random := rand.New(rand.NewPCG(1, 2))
		for range 3000 {
			time.Sleep(time.Duration(random.ExpFloat64() * float64(meanGap)))
			callers.Go(call)
		}
	}
}

// Entries of smallEntry always overlap, so these compare with that.

func TestAFewCallersOfALeaderDoNotWaitForEachOther(t *testing.T) {
	for name, traffic := range map[string]func(*sync.WaitGroup, func()){
		"one": waitingCallers(1), "two": waitingCallers(2), "at random": callsAtRandom(2 * cloudSync),
	} {
		if got, overlapping := replicate(t, 0, traffic), replicate(t, smallEntry, traffic); got.wait > overlapping.wait*11/10 {
			t.Errorf("%s: a call takes %v, and %v if all entries overlap", name, got.wait, overlapping.wait)
		}
	}
}

func TestACrowdAtALeaderSharesSyncsAndWaitsAboutAsLong(t *testing.T) {
	for name, traffic := range map[string]func(*sync.WaitGroup, func()){
		"waiting": waitingCallers(2 * crowd), "at random": callsAtRandom(cloudSync / 4),
	} {
		if got, overlapping := replicate(t, 0, traffic), replicate(t, smallEntry, traffic); got.wait > overlapping.wait*6/5 || got.syncs > overlapping.syncs*2/3 {
			t.Errorf("%s: a call has %+v, and %+v if all entries overlap", name, got, overlapping)
		}
	}
}
