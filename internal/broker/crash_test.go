package broker_test

import (
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/storage/disk"
)

func TestFailedSyncIsNeverASuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newHost(t, broker.Options{})
		r := m.open()
		r.createOrders(api.TopicConfig{}, api.QueueConfig{})
		r.publishEach(0, 10, 1000)
		m.disk.FailNextSync()
		if err := r.publishBatch(10, 12, 1000); !errors.Is(err, api.ErrOutcomeUnknown) {
			t.Fatalf("the publish whose sync fails gives %v", err)
		}
		if err := r.publishBatch(20, 21, 1000); !errors.Is(err, api.ErrUnavailable) {
			t.Fatalf("the next gives %v", err)
		}
		<-r.broker.Done()
		if !errors.Is(r.broker.Close(), disk.ErrSyncFailed) {
			t.Fatalf("Close gives %v", r.broker.Close())
		}

		// The system still has the pages that it failed to write, but calls them clean.
		r = m.crash(r, (*disk.Sim).Restart)
		found := must(r.read(0))
		if !slices.Equal(found, upTo(0, 10)) {
			r.want("the log", found, upTo(0, 12))
		}
		r.publishEach(len(found), 15, 1000)
		m.crash(r, (*disk.Sim).Reboot).wantLog(0, 15)
	})
}

func TestFailedSyncInACheckpointStopsTheBrokerAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newHost(t, broker.Options{})
		r := m.open()
		r.createOrders(api.TopicConfig{}, api.QueueConfig{})
		r.publishEach(0, 10, 1000)
		m.disk.FailNextSync()
		pass(time.Minute)
		if !errors.Is(r.broker.Err(), disk.ErrSyncFailed) {
			t.Fatalf("the broker's fault is %v", r.broker.Err())
		}
		r = m.crash(r, (*disk.Sim).Restart)
		pass(time.Minute)
		m.crash(r, (*disk.Sim).Reboot).wantLog(0, 10)
	})
}

// onLog calls itself for each line of a log.
type onLog func()

func (f onLog) Write(p []byte) (int, error) { f(); return len(p), nil }

func TestCallThatMeetsAFaultHalfWayIsNotAcknowledged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r *rig
		var err error
		publish := onLog(func() { err = r.publishBatch(1, 2, 10) })
		m := newHost(t, broker.Options{Logger: slog.New(slog.NewTextHandler(publish, &slog.HandlerOptions{Level: slog.LevelError}))})
		r = m.open()
		r.createQueue("orders", api.QueueConfig{})
		r.publishEach(0, 1, 10)
		m.disk.FailNextSync()
		pass(time.Minute)
		if !errors.Is(err, api.ErrUnavailable) {
			t.Fatalf("a publish while the checkpoint's fault is being logged gives %v", err)
		}
	})
}

func TestDedupHoldsAcrossAKill(t *testing.T) {
	for _, beforeKill := range []time.Duration{0, time.Minute} { // in the journal, and in a checkpoint
		synctest.Test(t, func(t *testing.T) {
			m := newHost(t, broker.Options{})
			r := m.open()
			r.createOrders(api.TopicConfig{}, api.QueueConfig{})
			message := numbered(0, 10)
			message.DedupID = "order-0"
			first := must(r.Publish(r.ctx, message))
			pass(beforeKill)
			r = m.crash(r, (*disk.Sim).Reboot)
			if again := must(r.Publish(r.ctx, message)); !again.Duplicate || again.ID != first.ID {
				t.Fatalf("the first publish gave %+v, and the second %+v", first, again)
			}
			r.wantLog(0, 1)
			r.want("the queue", r.drain(r.queue()), []int{0})
		})
	}
}

func TestDeletedTopicNeverComesBack(t *testing.T) {
	for step, finished := 1, false; !finished; step++ {
		for _, left := range []func(*disk.Sim) *disk.Sim{(*disk.Sim).Restart, (*disk.Sim).Reboot} {
			synctest.Test(t, func(t *testing.T) { finished = recreateTopic(t, step, left) })
		}
	}
}

// recreateTopic crashes at a step, and reports whether all was done before it.
func recreateTopic(t *testing.T, step int, left func(*disk.Sim) *disk.Sim) (finished bool) {
	m := newHost(t, broker.Options{SegmentBytes: 2000})
	r := m.open()
	r.createOrders(api.TopicConfig{}, api.QueueConfig{})
	r.publishEach(0, 6, 500)
	pass(time.Minute)

	m.disk.CutAfter(step)
	deleted := r.DeleteTopic(r.ctx, "orders", api.DeleteTopicOptions{Force: true}) == nil
	_, err := r.CreateTopic(r.ctx, "orders", api.TopicConfig{Partitions: 1})
	published := err == nil && r.publishBatch(100, 102, 500) == nil
	pass(time.Minute)
	finished = m.disk.Step() == nil

	r = m.crash(r, left)
	must(r.EnsureTopic(r.ctx, "orders", api.TopicConfig{Partitions: 1}))
	pass(time.Minute)
	found := must(r.read(0))
	old, fresh := slices.Equal(found, upTo(0, 6)), slices.Equal(found, upTo(100, 102))
	if (old && deleted) || (published && !fresh) || (!old && !fresh && found != nil) {
		t.Fatalf("after a crash at step %d the topic has %v; deleted: %v, published: %v", step, found, deleted, published)
	}
	r.want("the queue", r.drain(r.queue()), found)
	if logs := must(m.disk.List("logs")); len(logs) != min(len(found), 1) {
		t.Fatalf("after a crash at step %d the logs are %v", step, logs)
	}
	return finished
}

func TestRecoveredBrokerTakesACheckpointUnasked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newHost(t, broker.Options{})
		r := m.open()
		r.createOrders(api.TopicConfig{}, api.QueueConfig{})
		r.publishEach(0, 10, 1000)
		r = m.crash(r, (*disk.Sim).Restart)
		pass(10 * time.Second)
		if _, entries, err := r.broker.Shard().Entries(1); len(entries) > 0 || err != nil {
			t.Fatalf("the journal keeps %d entries: %v", len(entries), err)
		}
	})
}

// The simulator makes one call at a time. Here many share entries, and race with
// checkpoints and rewrites, when the power fails.
func TestPowerCutUnderLoadKeepsAllThatWasAcknowledged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newHost(t, broker.Options{SegmentBytes: 4000, CheckpointBytes: 3000})
		r := m.open()
		r.createQueue("orders", api.QueueConfig{KeepCompleted: 3, Lease: time.Second, Grace: api.None})
		var l ledger
		for round := range 40 {
			m.disk.CutAfter(20 + 13*round)
			q := r.queue()
			var clients sync.WaitGroup
			for range 4 {
				clients.Go(func() { l.publish(r) })
				clients.Go(func() { l.consume(r, q) })
			}
			clients.Wait()
			r = m.crash(r, (*disk.Sim).Reboot)
			pass(5 * time.Second)
			l.audit(t, r.drain(r.queue()))
		}
	})
}

// ledger says of each message whether the queue must have it, must not, or may.
type ledger struct {
	sync.Mutex
	fates []fate
}

type fate int

const (
	inDoubt fate = iota
	owed
	over
)

func (l *ledger) publish(r *rig) {
	for err := error(nil); err == nil; {
		l.Lock()
		n := len(l.fates)
		l.fates = append(l.fates, owed, owed)
		l.Unlock()
		err = r.publishBatch(n, n+2, 100)
		if errors.Is(err, api.ErrOutcomeUnknown) {
			l.set(inDoubt, n, n+1)
		} else if err != nil {
			l.set(over, n, n+1)
		}
	}
}

func (l *ledger) consume(r *rig, q api.Queue) {
	for {
		got, err := q.Pull(r.ctx, api.PullOptions{Limit: 2, Wait: time.Minute})
		if err != nil {
			return
		}
		// The second is left to its lease.
		if err := q.Complete(r.ctx, got[0].Receipt); err == nil {
			l.set(over, numberOf(got[0].Record))
		} else if errors.Is(err, api.ErrOutcomeUnknown) {
			l.set(inDoubt, numberOf(got[0].Record))
		}
	}
}

func (l *ledger) set(f fate, numbers ...int) {
	l.Lock()
	defer l.Unlock()
	for _, n := range numbers {
		l.fates[n] = f
	}
}

func (l *ledger) audit(t *testing.T, found []int) {
	for _, n := range found {
		if l.fates[n] == over {
			t.Fatalf("message %d was refused or completed, and is delivered", n)
		}
		l.fates[n] = over
	}
	if n := slices.Index(l.fates, owed); n >= 0 {
		t.Fatalf("message %d was acknowledged, and is lost", n)
	}
	for n := range l.fates {
		l.fates[n] = over
	}
}
