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

// graceBytes is enough for some thousands of queues.
const graceBytes = 8 << 20

// maxBallastBytes lets consumers settle thousands of times.
const maxBallastBytes = 1 << 20

// ballastStep is what the journal gets beyond the entry at hand. It gets little at a
// time, since the logs and other programs take whatever it leaves.
const ballastStep = 16 << 10

// diskReserve refuses publishes while the disk is nearly full, so that what is left
// serves the settles, checkpoints and rewrites that free some.
type diskReserve struct {
	disk    disk.Disk
	reserve int64
	account *account
	// graceUsed is what claimGrowth has let pass since it last found space.
	graceUsed atomic.Int64
	// full is set while checkpoints find no space.
	full atomic.Bool
	// fullest is nil unless the broker leads, and knows of other replicas' disks.
	fullest atomic.Pointer[replicaDisk]

	// Other programs do not respect the reserve, so a file holds a part of it.
	ballast struct {
		sync.Mutex
		kept bool  // by this process
		most int64 // the largest that this process has seen it
	}
}

// replicaDisk is the disk of another node.
type replicaDisk struct {
	node string
	free atomic.Int64 // as it last said, less what has been published since
}

// claimGrowth asks for space for names and settings. A few may be added below the reserve, as a
// start or a consumer may need them.
func (r *diskReserve) claimGrowth(bytes int) error {
	if bytes == 0 {
		return nil
	}
	needed := 3 * int64(bytes) // in the journal, and in the state before and after a merge
	err := r.claim(needed)
	if err == nil {
		r.graceUsed.Store(0)
	} else if r.graceUsed.Add(needed) > r.account.budget.share(graceBytes) {
		r.graceUsed.Add(-needed)
		return err
	}
	return nil
}

// room returns what copies for consumers may take: all above the reserve, or else a little of what is left.
func (r *diskReserve) room() int64 {
	free, _ := r.free() // without an answer, nothing is to spare
	if other := r.fullest.Load(); other != nil {
		free = min(free, other.free.Load())
	}
	return r.account.budget.shareExactly(max(free-r.reserve, free/256, 0))
}

// free leaves out what the logs of all shards have yet to write.
func (r *diskReserve) free() (int64, error) {
	free, err := r.disk.Free()
	return free - r.account.budget.unwritten(), err
}

// claim asks for so much space.
func (r *diskReserve) claim(needed int64) error {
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
	if r.account.allowance.Add(-needed) >= 0 {
		return nil
	}
	free, err := r.free()
	if err != nil {
		return api.ErrUnavailable.Withf("cannot tell how much room %s has: %v", r.disk.Path("."), err)
	}
	if free-needed < r.reserve {
		r.exhaust()
		return r.refusal()
	}
	r.account.allowance.Store(r.account.budget.shareExactly(min(free-needed-r.reserve, freeCheckBytes)))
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

// exhaust makes the next claim of any shard look at the disk.
func (r *diskReserve) exhaust() { r.account.budget.exhaust() }

func (r *diskReserve) refusal() error {
	return api.ErrDiskFull.Withf("the disk of the data folder is full, or below its reserve (min_free) of %s: free some space, or consume or purge queues",
		size.Text(r.reserve))
}

// keepBallast makes the ballast, if there is space to spare. Nothing is lost
// without it, so a failure only waits for the next call.
func (r *diskReserve) keepBallast() {
	r.ballast.Lock()
	defer r.ballast.Unlock()
	size := min(r.account.budget.shareExactly(r.reserve/2), r.account.budget.share(maxBallastBytes))
	if r.ballast.kept || size == 0 || disk.Volatile(r.disk) {
		return
	}
	if free, err := r.disk.Free(); err != nil || free < min(r.reserve, 4*size) {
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

// freeForCheckpoint gives up three quarters of the ballast, and reports whether that has
// freed any space. The rest is the journal's.
func (r *diskReserve) freeForCheckpoint() bool {
	return r.shrinkBallast(func(_, most int64) int64 { return most / 4 })
}

// freeForJournal gives up enough of the ballast for an entry, and reports whether it has. It
// leaves an eighth, so that the next start finds room whatever this process has been asked.
func (r *diskReserve) freeForJournal(bytes int64) bool {
	return r.shrinkBallast(func(size, most int64) int64 {
		floor := most / 8
		if bytes > (size-floor)/2 { // one large entry must not take the room of many settles
			return size
		}
		return max(size-bytes-ballastStep, floor)
	})
}

func (r *diskReserve) shrinkBallast(keep func(size, most int64) int64) bool {
	r.exhaust()
	r.ballast.Lock()
	defer r.ballast.Unlock()
	f, err := r.disk.Open(datadir.BallastFile)
	if err != nil {
		return false
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil {
		return false
	}
	r.ballast.kept, r.ballast.most = false, max(r.ballast.most, size)
	left := keep(size, r.ballast.most)
	return left < size && f.Truncate(left) == nil
}
