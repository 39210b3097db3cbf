package resp

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// slowDisk counts its syncs, and takes as long over each as a real one.
type slowDisk struct {
	disk.Disk
	syncs atomic.Int64
}

type slowFile struct {
	disk.File
	on *slowDisk
}

func (d *slowDisk) Create(name string) (disk.File, error) { return d.wrap(d.Disk.Create(name)) }
func (d *slowDisk) Open(name string) (disk.File, error)   { return d.wrap(d.Disk.Open(name)) }

func (d *slowDisk) wrap(f disk.File, err error) (disk.File, error) {
	if err != nil {
		return nil, err
	}
	return slowFile{f, d}, nil
}

func (f slowFile) Sync() error {
	f.on.syncs.Add(1)
	time.Sleep(time.Millisecond)
	return f.File.Sync()
}

func TestPipelinedPublishesShareCommits(t *testing.T) {
	const n = 1000
	slow := &slowDisk{Disk: disk.NewMemory()}
	p := openDoorWith(t, broker.Options{Disk: slow, State: state.NewMemory(nil)}).connect()
	before := slow.syncs.Load()
	p.send(strings.Repeat(frame("FL.PUBLISH", "default", packMessages("t/a", "x")), n))
	for range n {
		must(t, p.reply().Err())
	}
	if syncs := slow.syncs.Load() - before; syncs == 0 || syncs > n/4 {
		t.Fatalf("%d publishes took %d syncs", n, syncs)
	}
}
