package log

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"testing"

	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// modelPartition is what a partition should hold.
type modelPartition struct {
	start, end record.Offset
	pins       []record.Offset
}

// workload does all that a broker does to its logs, beside a model of them.
type workload struct {
	*fixture
	random     *rand.Rand
	now, saved map[record.Source]modelPartition
	lastLog    record.LogID
	rewritten  int
}

func newWorkload(t *testing.T, seed uint64) (*workload, *disk.Sim) {
	sim := disk.NewSim(seed)
	return &workload{
		fixture: newFixture(t, sim, Options{SegmentBytes: 48 << 10, CacheBytes: 1, OpenFiles: 3}),
		random:  rand.New(rand.NewPCG(seed, 0)),
		now:     map[record.Source]modelPartition{},
	}, sim
}

func (w *workload) sources() []record.Source {
	return slices.SortedFunc(maps.Keys(w.now), func(a, b record.Source) int {
		return 10*(int(a.Log)-int(b.Log)) + int(a.Partition) - int(b.Partition)
	})
}

func (w *workload) run(rounds int) error {
	for round := range rounds {
		if round%4 == 0 {
			w.replaceLog()
		}
		for _, src := range w.sources() {
			if err := w.use(src); err != nil {
				return err
			}
		}
		w.Tidy(true)
		if round%3 == 1 {
			if _, err := w.Freeze(w.state); err != nil {
				return err
			}
			continue // The checkpoint is abandoned.
		}
		if err := w.tryCheckpoint(func() { w.saved = maps.Clone(w.now) }); err != nil {
			return err
		}
		if err := w.rewrite(); err != nil {
			return err
		}
	}
	return nil
}

func (w *workload) replaceLog() {
	for _, src := range w.sources() {
		w.Drop(src)
	}
	clear(w.now)
	w.lastLog++
	for n := range uint32(2) {
		src := record.Source{Log: w.lastLog, Partition: n}
		w.Create(src, "orders")
		w.now[src] = modelPartition{}
	}
}

func (w *workload) use(src record.Source) error {
	p, m := w.Partition(src), w.now[src]
	m.pins = slices.DeleteFunc(slices.Clone(m.pins), func(o record.Offset) bool {
		if w.random.IntN(2) == 0 {
			return false
		}
		p.Unpin(o, 1)
		return true
	})
	for range 1 + w.random.IntN(8) {
		b := blockAt(p.End(), 3, w.random.IntN(9000))
		p.Append(b)
		if w.random.IntN(3) > 0 {
			p.Pin(b.Base+1, 1)
			m.pins = append(m.pins, b.Base+1)
		}
		if err := w.Ripe().Write(); err != nil {
			return err
		}
	}
	p.SetStart(p.End() - record.Offset(4*src.Partition))
	m.start, m.end = p.Start(), p.End()
	w.now[src] = m
	return nil
}

func (w *workload) rewrite() error {
	offers := w.Sparse()
	for src, m := range w.saved {
		for _, o := range m.pins {
			offers.Mark(src, o, 1)
		}
	}
	for _, r := range offers {
		edition := r.segment.edition
		if err := r.Run(); err != nil {
			return err
		}
		if r.segment.edition != edition {
			w.rewritten++
		}
	}
	return nil
}

// verify checks that the store holds the last checkpoint and not a file more.
func (w *workload) verify() {
	w.t.Helper()
	w.now = map[record.Source]modelPartition{}
	maps.Copy(w.now, w.saved)
	if got := len(w.partitions.bySource); got != len(w.saved) {
		w.t.Fatalf("%d partitions, want %d", got, len(w.saved))
	}
	var want []string
	for src, m := range w.saved {
		p := w.Partition(src)
		if p.Start() != m.start || p.End() != m.end || p.Pinned() != int64(len(m.pins)) {
			w.t.Fatalf("%v is %d to %d with %d pins, want %+v", src, p.Start(), p.End(), p.Pinned(), m)
		}
		w.wantReadable(p, m.start, m.end)
		for _, o := range m.pins {
			w.wantReadable(p, o, o+1)
		}
		for _, seg := range p.segments {
			want = append(want, seg.stem+logSuffix, seg.stem+offsetsSuffix, seg.stem+timesSuffix)
		}
	}
	slices.Sort(want)
	got := slices.DeleteFunc(w.tree(), func(name string) bool { return path.Ext(name) == "" })
	if !slices.Equal(got, want) {
		w.t.Fatalf("files = %v, want %v", got, want)
	}
}

func TestACrashAtAnyStepReturnsToTheLastCheckpoint(t *testing.T) {
	const rounds = 7
	for seed := range uint64(2) {
		whole, sim := newWorkload(t, seed)
		whole.check(whole.run(rounds))
		if whole.rewritten == 0 {
			t.Fatal("the workload rewrites nothing")
		}
		for step := 1; step <= sim.Steps(); step++ {
			t.Run(fmt.Sprintf("seed %d step %d", seed, step), func(t *testing.T) {
				t.Parallel()
				w, sim := newWorkload(t, seed)
				sim.CutAfter(step)
				if err := w.run(rounds); err != nil && !errors.Is(err, disk.ErrPowerCut) {
					t.Fatal(err)
				}
				// The first crash may spare the page cache, and the second hits recovery.
				if step%2 == int(seed) {
					sim = sim.Restart()
				} else {
					sim = sim.Reboot()
				}
				sim.CutAfter(1 + w.random.IntN(12))
				w.disk = sim
				if err := w.tryReopen(); err != nil && !errors.Is(err, disk.ErrPowerCut) {
					t.Fatal(err)
				}
				sim = sim.Restart()
				w.disk = sim
				w.reopen()
				w.verify()

				for _, src := range w.sources() {
					w.check(w.use(src))
				}
				w.check(w.tryCheckpoint(func() { w.saved = maps.Clone(w.now) }))
				w.disk = sim.Reboot()
				w.reopen()
				w.verify()
			})
		}
	}
}

func TestAKillInARewriteAndThenAPowerCutLoseNothing(t *testing.T) {
	for step, finished := 1, false; !finished; step++ {
		sim := disk.NewSim(uint64(step))
		f := newFixture(t, sim, Options{SegmentBytes: 100_000})
		f.fill(10, 5, 1000).Pin(33, 1)
		offers := f.offer(f.Partition(orders))
		offers.Mark(orders, 33, 1)
		sim.CutAfter(step)
		finished = offers[0].Run() == nil

		sim = sim.Restart()
		f.disk = sim
		f.reopen()
		f.checkpoint()
		for range 10 {
			f.disk = sim.Reboot()
			f.reopen()
			f.wantReadable(f.Partition(orders), 33, 34)
		}
	}
}
