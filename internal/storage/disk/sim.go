package disk

import (
	"errors"
	"math/rand/v2"
	"sync"
	"time"
)

var (
	// ErrPowerCut is the error of every call to a [Sim] that has lost power.
	ErrPowerCut = errors.New("the simulated disk lost power")
	// ErrSyncFailed is the error of the sync after [Sim.FailNextSync].
	ErrSyncFailed = errors.New("the simulated disk failed to sync")
)

// Sim is a disk in memory that can lose power, fill up, flip bits, and sync
// slowly or not at all. The same seed and the same calls give the same outcome.
//
// Its mutating calls, or steps, are Create, Remove, Rename, RenameNew, MkdirAll,
// SyncDir, WriteAt, Truncate, Sync and [Sim.Step].
type Sim struct {
	*drive // its mutex guards the fields below too

	steps    int
	cutAt    int // the step at which power fails, or 0
	cut      bool
	failSync bool
	written  int64
}

// drive is the part of a Sim that outlives a process.
type drive struct {
	mu       sync.Mutex
	files    *memory
	random   *rand.Rand
	capacity int64
	syncTime time.Duration
	changed  chan struct{} // closed to make the syncs that wait look again
}

// NewSim returns an empty simulated disk.
func NewSim(seed uint64) *Sim { return newSim(seed, newFolder(), plenty) }

func newSim(seed uint64, root *node, capacity int64) *Sim {
	record := func(folder *node, c nameChange) {
		folder.past().nameChanges = append(folder.past().nameChanges, c)
	}
	return &Sim{drive: &drive{
		files:    &memory{root: root, named: record},
		random:   rand.New(rand.NewPCG(seed, 0)),
		capacity: capacity,
	}}
}

// CutAfter makes power fail at the n-th step from now, 1 being the next. That
// step may be done wholly, partly or not at all; it and every later call fail.
func (s *Sim) CutAfter(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cutAt = s.steps + n
	s.cut = s.cut || n <= 0
	s.wakeSyncs()
}

// Cut makes power fail now.
func (s *Sim) Cut() { s.CutAfter(0) }

// Steps returns the number of steps so far.
func (s *Sim) Steps() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.steps
}

// Step counts a change made elsewhere as a step, so that power can fail there.
func (s *Sim) Step() error { return s.step(func() error { return nil }) }

// Reboot cuts the power and returns a new disk, as large and as slow, with all
// that was synced and a random part of the rest: any unsynced 512-byte sector,
// length or change of name may be lost, whatever became of those around it.
// Each call draws another outcome.
func (s *Sim) Reboot() *Sim {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cut = true
	s.wakeSyncs()
	next := newSim(s.random.Uint64(), s.files.root.survivor(s.random, map[*move]bool{}), s.capacity)
	next.syncTime = s.syncTime
	return next
}

// Restart treats the cut as the death of the process alone. It returns the disk
// that the next process sees: nothing is lost, and nothing is newly durable.
func (s *Sim) Restart() *Sim {
	s.Cut()
	return &Sim{drive: s.drive}
}

// FailNextSync makes the next Sync or SyncDir fail with [ErrSyncFailed]. Bytes
// that it should have saved stay readable, but no later sync saves them.
func (s *Sim) FailNextSync() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failSync = true
}

// SetCapacity limits [Sim.Used]: a write that would pass the limit is cut short
// and fails with [ErrFull]. A negative capacity lifts the limit.
func (s *Sim) SetCapacity(bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.capacity = bytes
	if bytes < 0 {
		s.capacity = plenty
	}
}

// Written returns the number of bytes written so far.
func (s *Sim) Written() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.written
}

// Used returns the total length of the files that have a name.
func (s *Sim) Used() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.files.root.bytes()
}

func (s *Sim) free() int64 {
	if s.capacity == plenty {
		return plenty
	}
	return max(0, s.capacity-s.files.root.bytes())
}

// powered runs call unless the power is off.
func (s *Sim) powered(call func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cut {
		return ErrPowerCut
	}
	return call()
}

// step runs a mutating call. The one at which power fails still runs: being
// unsynced, its effect is left to luck like any other.
func (s *Sim) step(call func() error) error {
	return s.powered(func() error {
		s.steps++
		s.cut = s.steps == s.cutAt
		if err := call(); !s.cut {
			return err
		}
		s.wakeSyncs()
		return ErrPowerCut
	})
}

func (s *Sim) sync(n *node, name string) error {
	switch {
	case s.cut:
	case s.failSync:
		s.failSync = false
		n.failSync(newLuck(s.random))
		return pathError("sync", name, ErrSyncFailed)
	default:
		n.sync()
	}
	return nil
}

// Create implements [Disk].
func (s *Sim) Create(name string) (File, error) { return s.open(s.step, s.files.Create, name) }

// Open implements [Disk].
func (s *Sim) Open(name string) (File, error) { return s.open(s.powered, s.files.Open, name) }

func (s *Sim) open(run func(func() error) error, open func(string) (File, error), name string) (File, error) {
	var f File
	if err := run(func() (err error) { f, err = open(name); return err }); err != nil {
		return nil, err
	}
	return simFile{s, f.(*memoryFile)}, nil
}

// Remove implements [Disk].
func (s *Sim) Remove(name string) error {
	return s.step(func() error { return s.files.Remove(name) })
}

// Rename implements [Disk]. Between two folders it is durable once either is synced.
func (s *Sim) Rename(from, to string) error {
	return s.step(func() error { return s.files.Rename(from, to) })
}

// RenameNew implements [Disk].
func (s *Sim) RenameNew(from, to string) error {
	return s.step(func() error { return s.files.RenameNew(from, to) })
}

// MkdirAll implements [Disk].
func (s *Sim) MkdirAll(dir string) error {
	return s.step(func() error { return s.files.MkdirAll(dir) })
}

// List implements [Disk].
func (s *Sim) List(dir string) (names []string, err error) {
	err = s.powered(func() error { names, err = s.files.List(dir); return err })
	return names, err
}

// SyncDir implements [Disk].
func (s *Sim) SyncDir(dir string) error {
	return s.slowStep(func() error {
		folder, err := s.files.folder(dir, false)
		if err != nil {
			return pathError("sync", dir, err)
		}
		return s.sync(folder, dir)
	})
}

// Free implements [Disk].
func (s *Sim) Free() (free int64, err error) {
	err = s.powered(func() error { free = s.free(); return nil })
	return free, err
}

// Path implements [Disk].
func (s *Sim) Path(name string) string { return s.files.Path(name) }

// Native implements [Disk].
func (s *Sim) Native() bool { return false }

type simFile struct {
	sim  *Sim
	file *memoryFile
}

// step runs a mutating call on the file's node.
func (f simFile) step(op string, offset int64, call func(*node) error) error {
	return f.sim.step(func() error {
		n, err := f.file.use(op, offset)
		if err != nil {
			return err
		}
		return call(n)
	})
}

func (f simFile) WriteAt(p []byte, offset int64) (written int, err error) {
	err = f.step("write", offset, func(n *node) error {
		fits := max(0, min(int64(len(p)), n.content.size+f.sim.free()-offset))
		n.content.write(p[:fits], offset)
		n.recordWrite(offset, fits)
		f.sim.written += fits
		written = int(fits)
		if written < len(p) {
			return pathError("write", f.file.name, ErrFull)
		}
		return nil
	})
	return written, err
}

func (f simFile) Truncate(size int64) error {
	return f.step("truncate", size, func(n *node) error {
		if size > n.content.size+f.sim.free() {
			return pathError("truncate", f.file.name, ErrFull)
		}
		n.content.truncate(size)
		n.recordTruncate()
		return nil
	})
}

func (f simFile) Sync() error {
	return f.sim.slowStep(func() error {
		n, err := f.file.use("sync", 0)
		if err != nil {
			return err
		}
		return f.sim.sync(n, f.file.name)
	})
}

func (f simFile) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.sim.powered(func() error { n, err = f.file.ReadAt(p, offset); return err })
	return n, err
}

func (f simFile) Size() (size int64, err error) {
	err = f.sim.powered(func() error { size, err = f.file.Size(); return err })
	return size, err
}

func (f simFile) StartWriteback(int64, int64) {}

func (f simFile) Close() error { return f.sim.powered(f.file.Close) }
