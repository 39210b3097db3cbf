package clustersim

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"time"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

// repair ends a fault. Until then, later ones overlap it.
type repair struct {
	due  time.Time
	what string
	undo func() // called with the world's lock
}

// impose starts a fault, with the world's lock, that lasts so long.
func (w *world) impose(what string, d time.Duration, do, undo func()) {
	w.notef(byFault, "%s, for %v", what, d.Round(time.Millisecond))
	w.locked(do)
	w.repairs = append(w.repairs, repair{time.Now().Add(d), what, undo})
	slices.SortStableFunc(w.repairs, func(a, b repair) int { return a.due.Compare(b.due) })
}

func (w *world) repairNext() {
	next := w.repairs[0]
	w.repairs = w.repairs[1:]
	w.notef(byFault, "over: %s", next.what)
	w.locked(next.undo)
}

func (w *world) repairAll() {
	for len(w.repairs) > 0 {
		w.repairNext()
	}
}

// pass lets time go by, and ends the faults that are due. It returns early with a host
// that comes from moments, which may be nil.
func (w *world) pass(d time.Duration, moments <-chan *host) *host {
	for end := time.After(d); ; {
		var due <-chan time.Time
		if len(w.repairs) > 0 {
			due = time.After(time.Until(w.repairs[0].due))
		}
		select {
		case <-due:
			w.repairNext()
		case h := <-moments:
			return h
		case <-end:
			return nil
		case <-w.running.Done():
			return nil
		}
	}
}

// crash kills a node, or cuts its power, and starts it again later.
func (w *world) crash(h *host, powerCut bool, d time.Duration) {
	what := h.id + " is killed"
	if powerCut {
		what = h.id + " loses power"
	}
	w.impose(what, d, func() { w.kill(h, powerCut) }, func() { w.restart(h) })
}

func (w *world) restart(h *host) {
	if slices.Contains(w.members, h) {
		w.start(h)
	}
}

// crashAtStep cuts a node's power in the middle of its disk's work.
func (w *world) crashAtStep(h *host, steps int, d time.Duration) {
	w.crashOnceEnded(h, w.doom(h, steps), d)
}

// doom makes a host's disk fail at a later step, and returns its process if it has one.
func (w *world) doom(h *host, steps int) *process {
	w.mu.Lock()
	defer w.mu.Unlock()
	if h.process != nil {
		w.notef(byFault, "%s's disk fails in %d steps", h.id, steps)
		h.process.doomed = true
		h.disk.CutAfter(steps)
	}
	return h.process
}

func (w *world) crashOnceEnded(h *host, p *process, d time.Duration) {
	if p != nil {
		select {
		case <-p.ended:
		case <-time.After(300 * time.Millisecond):
		}
	}
	w.crash(h, true, d)
}

// mayLose reports whether the cluster's promise covers the loss of this host's data. It needs the lock.
func (w *world) mayLose(h *host) bool {
	lost := 1
	for _, other := range w.members {
		if other != h && other.isLost() {
			lost++
		}
	}
	for id := range w.shards {
		if slices.ContainsFunc(w.votersOf(id), func(voters []*host) bool { return 2*lost >= len(voters) }) {
			return false
		}
	}
	return w.shrinking == 0
}

// empty kills a node and, if the promise allows, gives it a new disk.
func (w *world) empty(h *host, d time.Duration) {
	w.crash(h, false, d)
	w.locked(func() {
		if w.mayLose(h) {
			w.notef(byFault, "%s is emptied", h.id)
			w.replaceDisk(h)
		}
	})
}

func (w *world) slowDisk(h *host, syncTime, d time.Duration) {
	what := fmt.Sprintf("%s's syncs take %v", h.id, syncTime)
	if syncTime == disk.Forever {
		what = h.id + "'s disk hangs"
	}
	w.impose(what, d, func() {
		h.syncTimes = append(h.syncTimes, syncTime)
		w.tuneDisk(h)
	}, func() {
		h.syncTimes = withoutOne(h.syncTimes, syncTime)
		w.tuneDisk(h)
	})
}

// fillDisk leaves a host only so much free space.
func (w *world) fillDisk(h *host, free int64, d time.Duration) {
	var limit int64
	w.impose(fmt.Sprintf("%s's disk has %d bytes left", h.id, free), d, func() {
		limit = h.disk.Used() + free
		h.limits, h.copying = append(h.limits, limit), true
		if h.process != nil {
			h.process.wasFull = true
		}
		w.tuneDisk(h)
	}, func() {
		h.limits = withoutOne(h.limits, limit)
		w.tuneDisk(h)
	})
}

func withoutOne[T comparable](list []T, item T) []T {
	i := slices.Index(list, item)
	return slices.Delete(list, i, i+1)
}

// flipBit damages any one file under a folder of the host, if the promise allows.
func (w *world) flipBit(r *rand.Rand, h *host, dir string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	names := filesUnder(h.disk, dir)
	if len(names) == 0 || !w.mayLose(h) {
		return
	}
	name := pick(r, names...)
	if data, err := disk.ReadFile(h.disk, name); err == nil && len(data) > 0 {
		w.flip(h, name, r.Int64N(8*int64(len(data))))
	}
}

// flipLastEntry damages the end of the journal of a host that is down, if the promise allows.
func (w *world) flipLastEntry(r *rand.Rand, h *host) {
	const smallestFrame = 48
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range slices.Backward(filesUnder(h.disk, "journal")) {
		data, err := disk.ReadFile(h.disk, name)
		if err != nil || path.Ext(name) != ".journal" || !w.mayLose(h) {
			continue
		}
		// The file's salt starts each frame, and last of all the mark.
		if mark := bytes.LastIndex(data, data[32:40]); mark > 1024 {
			w.flip(h, name, 8*int64(mark)-1-r.Int64N(8*smallestFrame))
		}
		return
	}
}

// flip needs the lock.
func (w *world) flip(h *host, name string, bit int64) {
	if path.Ext(name) == ".journal" && h.process == nil && slices.Contains(h.flipped, name) {
		return // after a power cut, two flips in the last write look like a torn one: see docs/guarantees.md
	}
	if w.creating > 0 {
		return // the shard may begin on only two nodes, before the damage is found
	}
	if h.disk.FlipBit(name, bit) == nil { // or else the node has just cut or deleted the file
		w.notef(byFault, "a bit flips in byte %d of %s's %s", bit/8, h.id, name)
		h.flipped = append(h.flipped, name)
	}
}

func filesUnder(d disk.Disk, name string) (files []string) {
	children, err := d.List(name)
	if err != nil {
		return []string{name}
	}
	for _, child := range children {
		files = append(files, filesUnder(d, path.Join(name, child))...)
	}
	return files
}

// sever puts a fault on the routes from some hosts to others, and back too if asked.
func (w *world) sever(from, to []*host, bothWays bool, fault link, d time.Duration) {
	var routes []route
	for _, a := range from {
		for _, b := range to {
			if a != b {
				routes = append(routes, route{a.address, b.address})
			}
			if a != b && bothWays {
				routes = append(routes, route{b.address, a.address})
			}
		}
	}
	what := fmt.Sprintf("the links from %s to %s (and back: %v) have %+v", names(from), names(to), bothWays, fault)
	w.impose(what, d, func() { w.network.impair(routes, fault, +1) }, func() { w.network.impair(routes, fault, -1) })
}

func names(hosts []*host) (ids string) {
	for _, h := range hosts {
		ids += h.id
	}
	return ids
}
