package shard

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/internal/machine"
)

const cloudSync = 2 * time.Millisecond

// meanWait commits to a slow disk, in virtual time, and returns how long the calls of some traffic take.
func meanWait(t *testing.T, traffic func(callers *sync.WaitGroup, call func())) (mean time.Duration) {
	synctest.Test(t, func(*testing.T) {
		var p proposals
		p.init(&NewBudget(0).newAccount().proposed, maxProposedBytes)
		go func() {
			for calls, open := p.take(); open; calls, open = p.take() {
				time.Sleep(cloudSync)
				p.noteSync(len(calls), cloudSync)
				for _, c := range calls {
					c.answer()
				}
			}
		}()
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
		mean = waits.Read().Sum / time.Duration(waits.Read().Count)
	})
	return mean
}

func TestCallersThatWaitForTheirAnswersShareOneSync(t *testing.T) {
	mean := meanWait(t, func(callers *sync.WaitGroup, call func()) {
		for n := range time.Duration(32) {
			callers.Go(func() {
				for range 100 {
					time.Sleep((n + 1) * 10 * time.Microsecond)
					call()
				}
			})
		}
	})
	if mean > cloudSync*5/4 {
		t.Errorf("a call takes %v, where a sync takes %v", mean, cloudSync)
	}
}

func TestCallersAtTheirOwnPaceAreNotHeldBack(t *testing.T) {
	mean := meanWait(t, func(callers *sync.WaitGroup, call func()) {
		for range 10_000 {
			time.Sleep(110 * time.Microsecond)
			callers.Go(call)
		}
	})
	if undelayed := cloudSync * 3 / 2; mean > undelayed*21/20 {
		t.Errorf("a call takes %v, and would take %v with no delay", mean, undelayed)
	}
}
