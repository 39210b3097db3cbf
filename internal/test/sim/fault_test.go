package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/mqttsession"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/disk"
)

func (s *simulation) cutNow() {
	s.logf("a cut")
	s.disk.Cut()
}

func (s *simulation) cutSoon() {
	steps := 1 + s.IntN(pick(s, 3, 12, 60))
	s.logf("a cut will come in %d steps", steps)
	s.disk.CutAfter(steps)
}

func (s *simulation) failSync() {
	s.logf("the next sync will fail")
	s.syncWillFail = true
	s.disk.FailNextSync()
	if s.oneIn(2) {
		s.runCheckpointer(100) // or it would nearly always be the journal's
	}
}

func (s *simulation) fillDisk() {
	if s.worlds[0].sessionWithWill() != nil {
		return // see newWill
	}
	free := int64(s.IntN(pick(s, 1, 500, 5000)))
	s.logf("the disk has %d bytes left", free)
	s.tight = true
	s.disk.SetCapacity(s.disk.Used() + free)
}

func (s *simulation) freeDisk() {
	s.logf("the disk has room again")
	s.tight = false
	s.disk.SetCapacity(-1)
	s.sleep(time.Second) // jobs that have failed try again
}

// commitState makes the state's writes meet the disk's faults too.
func (s *simulation) commitState() error {
	if free, err := s.disk.Free(); err == nil && free == 0 {
		return disk.ErrFull
	}
	s.tally[checkpointSaved]++
	return s.disk.Step()
}

func (s *simulation) isCut() bool {
	_, err := s.disk.Free()
	return err != nil
}

func (s *simulation) stopped() bool { return s.isCut() || s.broker.Err() != nil }

// excuse fails the run unless a fault of its own making explains err.
func (s *simulation) excuse(what string, err error) {
	switch {
	case err == nil:
	case errors.Is(err, api.ErrDamaged):
		s.failf("%s: %v", what, err)
	case s.isCut():
	case s.syncWillFail && errors.Is(err, disk.ErrSyncFailed):
		s.tally[failedSync]++
	default:
		s.failf("%s: %v", what, err)
	}
}

func (s *simulation) isFull(err error) bool {
	return s.tight && (errors.Is(err, disk.ErrFull) || errors.Is(err, api.ErrDiskFull))
}

func (s *simulation) stop() (err error) {
	s.await(func(context.Context) { err = s.broker.Close() }, shard.Janitor, shard.Backfiller, shard.Compactor, shard.Courier, shard.Checkpointer)
	s.broker = nil
	s.dismissWaiters()
	return err
}

func (s *simulation) restart() {
	s.logf("a clean restart")
	err := s.stop()
	if !s.isFull(err) {
		s.excuse("closing", err)
	}
	if err != nil || s.isCut() {
		s.crash()
	} else if s.oneIn(2) {
		s.forgetPasts() // Close has synced all
		s.crash()
	}
	s.start()
}

// revive brings back a broker that a fault has stopped.
func (s *simulation) revive() {
	s.excuse("the broker has stopped", s.broker.Err())
	s.disk.Cut()
	_ = s.stop()
	s.crash()
	s.start()
}

// crash replaces the disk by what a kill, or else a power cut, leaves of it.
func (s *simulation) crash() {
	s.syncWillFail = false
	if s.script == nil && s.oneIn(3) {
		s.logf("it was a kill")
		s.tally[kill]++
		s.disk = s.disk.Restart()
		return
	}
	s.logf("it was a power cut")
	s.tally[powerCut]++
	s.disk = s.disk.Reboot()
	for _, w := range slices.Clone(s.worlds) {
		for _, earlier := range w.past {
			s.worlds = append(s.worlds, earlier.clone())
		}
	}
}

func (s *simulation) forgetPasts() {
	for _, w := range s.worlds {
		w.past = nil
	}
}

// start opens the broker, through as many faults as it takes.
func (s *simulation) start() {
	if s.oneIn(3) {
		s.sleep(pick(s, time.Second, 5*time.Second, 3*time.Minute))
	}
	for try := 1; s.broker == nil; try++ {
		if s.cutAt > 0 && s.tally[powerCut] > 0 {
			s.disk.CutAfter(try)
		} else if s.script == nil && s.oneIn(4) {
			s.disk.CutAfter(1 + s.IntN(20))
		}
		s.open()
	}
	if s.cutAt > 0 && s.tally[powerCut] > 0 {
		s.disk.CutAfter(1 << 30)
	}
	s.forgetPasts()
	now := s.broker.Now()
	s.copied, s.device, s.members = 0, device{}, map[string]*mqttsession.Share{}
	for _, w := range s.worlds {
		w.restart(now)
		s.postponeLeases(w)
	}
	for _, t := range s.tokens {
		t.held = nil
	}
	for i := range s.producers {
		s.producers[i].heard, s.producers[i].skipped = false, false
	}
	s.copyJournal()
	s.check(true)
}

func (s *simulation) open() {
	var err error
	s.options.Disk = watchedDisk{s.disk, s}
	s.options.Pace = s.awaitTurn
	s.await(func(context.Context) { s.broker, err = broker.Open(s.options) }, shard.Checkpointer)
	if err == nil {
		s.mqtt = mqttsession.New(s.broker)
	}
	s.logf("open: %v", err)
	switch {
	case err == nil:
	case s.isFull(err) && !s.isCut():
		// Only the reserve promises room for a start, and the fault ignores that.
		if free, _ := s.disk.Free(); free > 2000 {
			s.failf("opening with %d bytes free: %v", free, err)
		}
		s.freeDisk()
	default:
		s.excuse("opening", err)
		s.tally[cutInRecovery]++
		s.crash()
	}
}
