package sim

import (
	"context"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/internal/shard"
)

// moment passes after each action. It outlasts the pauses by which the broker
// spaces its ticks and sweeps, so that the model need not know them.
const moment = 25 * time.Millisecond

func (s *simulation) awaitTurn(job shard.Job) { <-s.turns[job] }

// turn lets a job take one step, and reports whether it wanted to.
func (s *simulation) turn(job shard.Job) bool {
	if job == shard.Checkpointer {
		s.copyJournal()
	}
	starting := s.broker == nil
	select {
	case s.turns[job] <- struct{}{}:
		s.trimmedUnseen = s.trimmedUnseen || starting
		synctest.Wait()
		return true
	default:
		return false
	}
}

// await runs a call to its end. While it waits, those jobs get turns, and when
// none of them wants one its context ends.
func (s *simulation) await(call func(context.Context), jobs ...shard.Job) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	done := false
	go func() {
		call(ctx)
		done = true
	}()
	for synctest.Wait(); !done; {
		moved := false
		for _, job := range jobs {
			moved = moved || s.turn(job)
		}
		if !moved && ctx.Err() != nil {
			panic("a call is stuck")
		} else if !moved {
			cancel()
			synctest.Wait()
		}
	}
}

// sleep goes a moment at a time while pulls wait, since their timers need no job.
func (s *simulation) sleep(d time.Duration) {
	for ; len(s.waiters) > 0 && d >= moment; d -= moment {
		time.Sleep(moment)
		synctest.Wait()
		s.serveWaiters()
	}
	time.Sleep(d)
	synctest.Wait()
}

// proceed follows each action. Jobs may lag, so that calls meet their unfinished work.
func (s *simulation) proceed() {
	s.sleep(moment)
	if s.oneIn(2) {
		s.runBackfill()
	}
	if !s.oneIn(4) || s.overflowing() {
		s.runJanitor()
	}
	s.runCourier()
	if !s.oneIn(4) {
		s.runCompactor()
	}
	s.runCheckpointer(pick(s, 0, 0, 1, 2, 100))
	s.check(s.oneIn(8))
	if s.tight && s.oneIn(6) {
		s.freeDisk()
	}
}

// runJob gives a job all the turns that it wants, and has the worlds do its work.
func (s *simulation) runJob(job shard.Job, work func(*world)) {
	if s.stopped() {
		return
	}
	turns := 0
	for ; !s.stopped() && s.turn(job); turns++ {
		if turns > 1000 {
			s.failf("job %d never rests", job)
		}
	}
	if turns > 0 {
		s.logf("job %d takes %d turns", job, turns)
	}
	s.advance()
	if !s.stopped() && !s.tight {
		for _, w := range s.worlds {
			work(w)
		}
		s.serveWaiters()
		return
	}
	s.fork(work, whole)
	s.serveWaiters()
	s.check(true)
}

func (s *simulation) runJanitor() { s.runJob(shard.Janitor, (*world).tick) }

func (s *simulation) runBackfill() { s.runJob(shard.Backfiller, (*world).backfill) }

func (s *simulation) runCheckpointer(turns int) {
	for ; turns > 0 && !s.stopped(); turns-- {
		s.rewriting = false
		if !s.turn(shard.Checkpointer) {
			return
		}
		s.logf("the checkpointer takes a turn")
		if s.isCut() && s.rewriting {
			s.tally[cutInRewrite]++
		} else if s.isCut() {
			s.tally[cutInCheckpoint]++
		}
	}
}

func (s *simulation) wall() time.Time { return time.Now().Add(s.skew) }

// advance tells the worlds the broker's time.
func (s *simulation) advance() {
	now, wall := s.broker.Now(), s.wall()
	if last := s.worlds[0].now; now.Before(last) || now.Before(wall) {
		s.failf("the broker's time is %v, after %v and with the wall clock at %v", now, last, wall)
	}
	for _, w := range s.worlds {
		w.now, w.ahead = now, now.Sub(wall)
	}
	s.reserveTurns()
}

func (s *simulation) passTime() {
	s.sleep(pick(s, 100*time.Millisecond, time.Second, time.Second, 3*time.Second, 20*time.Second))
}

// idle leaves the broker alone for long enough to catch up with everything.
func (s *simulation) idle() {
	undisturbed := s.broker
	for range 4 {
		s.sleep(time.Second)
		s.runBackfill()
		s.runJanitor()
		s.runCompactor()
		s.runCheckpointer(100)
		if s.check(false) {
			return
		}
	}
	if !s.tight && s.broker == undisturbed { // one that has just restarted has had no time
		s.checkRetentionKeptUp()
	}
}

func (s *simulation) jumpClock() {
	jump := pick(s, -time.Hour, -2*time.Second, 2*time.Second, time.Hour)
	s.logf("the clock jumps by %v", jump)
	s.advance()
	s.skew += jump
	skipped := s.broker.Now().Sub(s.worlds[0].now)
	if jump > 0 {
		s.sleep(time.Minute) // the longest that the janitor sleeps
	}
	if skipped >= 2*time.Second {
		for _, w := range s.worlds {
			w.jumped = true
		}
		s.runJanitor()
		s.check(false) // a backfill must know what retention has left
	}
}
