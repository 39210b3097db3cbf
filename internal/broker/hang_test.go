package broker_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// sleepyDisk makes the next sync take a minute, once it is told to.
type sleepyDisk struct {
	disk.Disk
	sleepy *atomic.Bool
}

type sleepyFile struct {
	disk.File
	sleepy *atomic.Bool
}

func (d sleepyDisk) Create(name string) (disk.File, error) {
	f, err := d.Disk.Create(name)
	return sleepyFile{f, d.sleepy}, err
}

func (f sleepyFile) Sync() error {
	if f.sleepy.Swap(false) {
		time.Sleep(time.Minute)
	}
	return f.File.Sync()
}

func TestABrokerIsNotReadyWhileItsDiskHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := sleepyDisk{disk.NewSim(1), new(atomic.Bool)}
		r := newRig(t, must(broker.Open(broker.Options{Disk: d, State: state.NewMemory(nil), MinFree: api.None})))
		r.createQueue("orders", api.QueueConfig{})
		pass(time.Minute) // for the checkpoints
		d.sleepy.Store(true)
		go r.publishEach(0, 1, 10)
		pass(shard.HangTime / 2)
		ok(r.broker.Shard().Ready())
		pass(shard.HangTime)
		if err := r.broker.Shard().Ready(); err == nil || !strings.Contains(err.Error(), "hangs") {
			t.Errorf("while a sync hangs it says %v", err)
		}
		pass(time.Minute)
		ok(r.broker.Shard().Ready())
		r.want("the queue", r.drain(r.queue()), []int{0})
	})
}
