package shard

import (
	"crypto/rand"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/size"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/storage/disk"
)

// freeCheckBytes is how much may be published between looks at the free space,
// which other programs use up too.
const freeCheckBytes = 16 << 20

// maxBallastBytes lets consumers settle thousands of times.
const maxBallastBytes = 1 << 20

// diskReserve refuses publishes while the disk is nearly full, so that what is left
// serves the settles, checkpoints and rewrites that free some.
type diskReserve struct {
	disk    disk.Disk
	reserve int64
	// allowance is what may still be written before the next look.
	allowance atomic.Int64
	// full is set while checkpoints find no space.
	full atomic.Bool
	// fullest is nil unless the broker leads, and knows of other replicas' disks.
	fullest atomic.Pointer[replicaDisk]

	// Other programs do not respect the reserve, so a file holds a part of it.
	ballast struct {
		sync.Mutex
		kept bool // by this process
	}
}

// replicaDisk is the disk of another node.
type replicaDisk struct {
	node string
	free atomic.Int64 // as it last said, less what has been published since
}

// claim asks for space to publish so many bytes of messages.
func (r *diskReserve) claim(bytes int) error {
	needed := 2 * int64(bytes) // in the journal, and in a log
	if err := r.claimOwn(needed); err != nil {
		return err
	}
	other := r.fullest.Load()
	if other == nil || other.free.Add(-needed) >= r.reserve {
		return nil
	}
	other.free.Add(needed)
	return api.ErrDiskFull.Withf("the disk of node %q is full, or below its reserve (min_free) of %s: free some space there, or consume or purge queues",
		other.node, size.Text(r.reserve))
}

func (r *diskReserve) claimOwn(needed int64) error {
	if r.allowance.Add(-needed) >= 0 {
		return nil
	}
	free, err := r.disk.Free()
	if err != nil {
		return api.ErrUnavailable.Withf("cannot tell how much room %s has: %v", r.disk.Path("."), err)
	}
	if free-needed < r.reserve {
		r.exhaust()
		return r.refusal()
	}
	r.allowance.Store(min(free-needed-r.reserve, freeCheckBytes))
	return nil
}

// concerns returns one for each disk that is near the reserve.
func (r *diskReserve) concerns(ownFree int64) (list []api.Concern) {
	note := func(where string, free int64) {
		verb := "will be refused"
		if free < r.reserve {
			verb = "are refused"
		}
		if free/4 < r.reserve {
			list = append(list, api.Concern{Kind: api.ConcernDisk, Detail: fmt.Sprintf(
				"%d MiB are free%s, and publishes %s below %s: consume or purge the largest queues, shorten retention, or add disk",
				free>>20, where, verb, size.Text(r.reserve))})
		}
	}
	if !disk.Volatile(r.disk) {
		note("", ownFree)
	}
	if other := r.fullest.Load(); other != nil {
		note(fmt.Sprintf(" on node %q", other.node), other.free.Load())
	}
	return list
}

// exhaust makes the next claim look at the disk.
func (r *diskReserve) exhaust() { r.allowance.Store(0) }

func (r *diskReserve) refusal() error {
	return api.ErrDiskFull.Withf("the disk of the data folder is full, or below its reserve (min_free) of %s: free some space, or consume or purge queues",
		size.Text(r.reserve))
}

// keepBallast makes the ballast, if there is space to spare. Nothing is lost
// without it, so a failure only waits for the next call.
func (r *diskReserve) keepBallast() {
	r.ballast.Lock()
	defer r.ballast.Unlock()
	size := min(r.reserve/2, maxBallastBytes)
	if r.ballast.kept || size == 0 || disk.Volatile(r.disk) {
		return
	}
	if free, err := r.disk.Free(); err != nil || free < r.reserve {
		return
	}
	f, err := r.disk.Open(datadir.BallastFile)
	if err != nil {
		f, err = r.disk.Create(datadir.BallastFile)
		if err != nil {
			return
		}
	}
	defer f.Close()
	had, err := f.Size()
	if err == nil && had < size {
		filler := make([]byte, size)
		rand.Read(filler) // a file system may compress zeros away
		_, err = f.WriteAt(filler, 0)
	}
	r.ballast.kept = err == nil
}

// dropBallast reports whether it has freed any space.
func (r *diskReserve) dropBallast() bool {
	r.exhaust()
	r.ballast.Lock()
	defer r.ballast.Unlock()
	r.ballast.kept = false
	return r.disk.Remove(datadir.BallastFile) == nil
}
