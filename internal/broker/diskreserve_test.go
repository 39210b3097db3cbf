package broker_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/test/capped"
)

// fill publishes from a number on until the disk stays full, and returns the next.
func (r *rig) fill(next int) int {
	r.t.Helper()
	for rested := false; ; {
		err := r.publishBatch(next, next+10, 10_000)
		switch {
		case err == nil:
			next, rested = next+10, false
		case !errors.Is(err, api.ErrDiskFull) || !strings.Contains(err.Error(), "min_free"):
			r.t.Fatalf("a publish gives %v", err)
		case rested:
			return next
		default:
			rested = true
			pass(10 * time.Second) // a checkpoint gives back the journal's share
		}
	}
}

// rideOutFullDisk needs a bubble, and a disk of some MiB with a reserve.
func rideOutFullDisk(r *rig, restart func(*rig) *rig) {
	r.createQueue("orders", api.QueueConfig{KeepCompleted: api.None})
	end := r.fill(0)
	r = restart(r)
	end = r.fill(end)
	if got := r.counts().Pending; got != int64(end) || end < 100 {
		r.t.Fatalf("%d messages are pending, of %d that were acknowledged", got, end)
	}

	numbers, receipts := r.pull(r.queue(), 5)
	r.want("a pull", numbers, upTo(0, 5))
	ok(r.queue().Complete(r.ctx, receipts...))
	if purged := must(r.queue().Purge(r.ctx, api.PurgeOptions{All: true})); purged != int64(end-5) {
		r.t.Fatalf("%d messages are purged, of %d", purged, end-5)
	}
	pass(10 * time.Second)
	again := r.fill(end)
	if again-end < end*9/10 {
		r.t.Errorf("%d messages fit at first, and %d after the purge", end, again-end)
	}
	r = restart(r)
	r.want("the queue", r.drain(r.queue()), upTo(end, again))
}

func TestFullDiskRefusesPublishesAndServesConsumers(t *testing.T) {
	for name, left := range map[string]func(*disk.Sim) *disk.Sim{"kill": (*disk.Sim).Restart, "power cut": (*disk.Sim).Reboot} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := newHost(t, broker.Options{MinFree: 1 << 20})
				m.disk.SetCapacity(8 << 20)
				rideOutFullDisk(m.open(), func(r *rig) *rig { return m.crash(r, left) })
			})
		})
	}
}

func TestPublishingResumesWhenAnotherProgramGivesRoomBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newHost(t, broker.Options{MinFree: 1 << 20})
		r := m.open()
		r.createOrders(api.TopicConfig{}, api.QueueConfig{})
		r.publishEach(0, 10, 100)
		m.disk.SetCapacity(m.disk.Used() + 250_000) // the broker finds out in mid-write
		end := r.fill(10)
		r.wantLog(0, end)
		r.want("the queue", r.drain(r.queue()), upTo(0, end))

		m.disk.SetCapacity(-1)
		r.publishEach(end, end+1, 100)
		r = m.crash(r, (*disk.Sim).Reboot)
		r.wantLog(0, end+1)
		r.want("the queue", r.drain(r.queue()), []int{end})
	})
}

func TestDiskThatOthersFillToTheLastByteStillServesConsumers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newHost(t, broker.Options{MinFree: 4 << 20})
		r := m.open()
		r.createQueue("orders", api.QueueConfig{KeepCompleted: api.None})
		ok(r.publishBatch(0, 500, 10_000))
		pass(10 * time.Second)
		ok(r.broker.Close())
		m.disk.SetCapacity(m.disk.Used())

		r = m.open()
		if err := r.publishBatch(0, 1, 100); !errors.Is(err, api.ErrDiskFull) {
			t.Fatalf("a publish gives %v", err)
		}
		r.want("the queue", r.drain(r.queue()), upTo(0, 500))
		pass(10 * time.Second)
		if used := m.disk.Used(); used > 2<<20 {
			t.Errorf("%d bytes are still in use", used)
		}
	})
}

func TestBrokerThatIsKilledOnAFullDiskStartsAndServesConsumers(t *testing.T) {
	capped.To(t, 128<<20)
	for _, size := range []int{100, 10_000, 500_000} {
		synctest.Test(t, func(t *testing.T) {
			m := newHost(t, broker.Options{MinFree: 4 << 20})
			m.options.State = nil // so that it needs room too
			fillUp := func() { m.disk.SetCapacity(m.disk.Used()) }
			r := m.open()
			r.createQueue("orders", api.QueueConfig{KeepCompleted: api.None})
			r.publishEach(0, 100, 10_000)
			end := 100
			for fillUp(); r.publishBatch(end, end+1, size) == nil; fillUp() {
				end++
			}
			const kills = 3
			for n := range kills {
				for range 5 {
					fillUp()
					pass(time.Second)
				}
				fillUp()
				r = m.crash(r, (*disk.Sim).Restart)
				fillUp()
				numbers, receipts := r.pull(r.queue(), 10)
				r.want("a pull", numbers, upTo(10*n, 10*n+10))
				ok(r.queue().Complete(r.ctx, receipts...))
			}
			if purged := must(r.queue().Purge(r.ctx, api.PurgeOptions{All: true})); purged != int64(end-10*kills) {
				t.Errorf("%d messages are purged, of %d", purged, end-10*kills)
			}
		})
	}
}
