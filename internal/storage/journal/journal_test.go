package journal

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

const dir = "data/journal"

var small = Options{SegmentBytes: 4 << 10}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// entry returns an entry whose bytes follow from its index and term.
func entry(i Index, term uint64, size int) Entry {
	data := make([]byte, size)
	r := rand.NewPCG(uint64(i), term)
	for n := 0; n < size; n += 1 + n>>10 {
		data[n] = byte(r.Uint64()) | 1
	}
	return Entry{Index: i, Term: term, Type: uint8(i), Data: [][]byte{data[:size/3], nil, data[size/3:]}}
}

func same(got, want Entry) bool {
	return got.Index == want.Index && got.Term == want.Term && got.Type == want.Type &&
		len(got.Data) == 1 && bytes.Equal(got.Data[0], bytes.Join(want.Data, nil))
}

// grow appends and syncs count entries of 100 bytes, one at a time.
func grow(j *Journal, count int) *Journal {
	for range count {
		check(j.Append(entry(j.Last()+1, 1, 100)))
		check(j.Sync())
	}
	return j
}

func wantGrown(t *testing.T, j *Journal, first, last Index) {
	t.Helper()
	if j.First() != first || j.Last() != last {
		t.Fatalf("the journal holds %d to %d, want %d to %d", j.First(), j.Last(), first, last)
	}
	for i := first; i <= last; i++ {
		if got, err := j.Read(i); err != nil || !same(got, entry(i, 1, 100)) {
			t.Fatalf("entry %d is wrong: %v", i, err)
		}
	}
	for _, i := range []Index{first - 1, last + 1} {
		if _, err := j.Read(i); !errors.Is(err, ErrNotFound) {
			t.Fatalf("reading %d returned %v", i, err)
		}
	}
}

func TestEntriesOfAnySizeComeBack(t *testing.T) {
	sizes := []int{0, 30, directBytes, 300_000, 65 << 20, 1}
	sizes = append(sizes, slices.Repeat([]int{50_000}, 30)...)
	var want []Entry
	for n, size := range sizes {
		want = append(want, entry(Index(n+1), 7, size))
	}
	for _, d := range []disk.Disk{must(disk.NewOS(t.TempDir())), disk.NewMemory()} {
		j := must(Open(d, dir, 0, Options{}))
		for _, e := range want[:6] {
			check(j.Append(e))
		}
		check(j.Append(want[6:]...))
		for _, applied := range []Index{0, Index(len(want))} {
			check(j.Close())
			j = must(Open(d, dir, applied, Options{}))
			for _, e := range want {
				if !same(must(j.Read(e.Index)), e) {
					t.Fatalf("entry %d changed", e.Index)
				}
			}
		}
		check(j.Close())
	}
}

func TestBadCallsChangeNothing(t *testing.T) {
	j := grow(must(Open(disk.NewMemory(), dir, 0, small)), 5)
	check(j.TrimFront(2))
	huge := Entry{Index: 6, Data: slices.Repeat([][]byte{make([]byte, 1<<20)}, 1025)}
	for n, err := range []error{
		j.Append(entry(5, 1, 1)), j.Append(entry(7, 1, 1)), j.Append(entry(6, 1, 1), entry(8, 1, 1)),
		j.Append(huge), j.TrimFront(6), j.TrimBack(2), j.Reset(0),
	} {
		if err == nil {
			t.Errorf("call %d was accepted", n)
		}
	}
	wantGrown(t, grow(j, 1), 3, 6)
}

func TestTrimsAndReset(t *testing.T) {
	d := disk.NewMemory()
	j := grow(must(Open(d, dir, 0, small)), 100)
	check(j.Close())
	j = must(Open(d, dir, 100, small))
	check(j.TrimFront(30))
	check(j.TrimBack(50))
	wantGrown(t, grow(j, 11), 31, 60)
	for _, next := range []Index{1 << 40, 7} {
		check(j.Reset(next))
		wantGrown(t, grow(j, 50), next, next+49)
		check(j.TrimFront(next + 24))
		if got, want := j.Bytes(), int64(25*(frameHeaderSize+100)); got != want {
			t.Errorf("25 entries take %d bytes, want %d", got, want)
		}
	}
	check(j.TrimBack(j.First()))
	check(j.Close())
	wantGrown(t, must(Open(d, dir, 31, small)), 32, 31)
}

func TestReplicaGoesOnAfterItsSnapshot(t *testing.T) {
	d := disk.NewMemory()
	for _, applied := range []Index{10, 500} {
		j := must(Open(d, dir, applied, Options{Replicated: true}))
		wantGrown(t, grow(j, 3), applied+1, applied+3)
		check(j.Close())
	}
}

func TestClosedJournalRefusesCalls(t *testing.T) {
	j := grow(must(Open(disk.NewMemory(), dir, 0, small)), 1)
	check(j.Close())
	check(j.Close())
	_, err := j.Read(1)
	for n, err := range []error{err, j.Append(entry(2, 1, 1)), j.Sync(), j.TrimFront(1), j.TrimBack(1), j.Shrink()} {
		if !errors.Is(err, ErrClosed) {
			t.Errorf("call %d returned %v", n, err)
		}
	}
}

func TestFailedSyncIsSticky(t *testing.T) {
	d := disk.NewSim(1)
	j := must(Open(d, dir, 0, small))
	check(j.Append(entry(1, 1, 100)))
	d.FailNextSync()
	for n, err := range []error{j.Sync(), j.Sync(), j.Append(entry(2, 1, 100)), j.Close()} {
		if !errors.Is(err, disk.ErrSyncFailed) {
			t.Errorf("call %d returned %v", n, err)
		}
	}
}

func TestIdleJournalIsSmallAndQuiet(t *testing.T) {
	d := disk.NewSim(1)
	j := grow(must(Open(d, dir, 0, Options{SegmentBytes: 4 << 20})), 1)
	if d.Used() > 64<<10 {
		t.Errorf("a fresh journal takes %d bytes", d.Used())
	}
	for range 14 {
		check(j.Append(entry(j.Last()+1, 1, 1<<20)))
	}
	check(j.TrimFront(j.Last()))
	check(j.Shrink())
	if d.Used() > idleBytes || j.Bytes() != 0 {
		t.Errorf("an empty journal takes %d bytes and reports %d", d.Used(), j.Bytes())
	}
	steps := d.Steps()
	check(errors.Join(j.Sync(), j.TrimFront(j.Last()), j.Shrink()))
	if d.Steps() != steps {
		t.Errorf("an idle journal made %d changes to the disk", d.Steps()-steps)
	}
}

func TestSteadyLoadNeedsNoNewRoom(t *testing.T) {
	d := disk.NewSim(1)
	j := grow(must(Open(d, dir, 0, small)), 100)
	check(j.TrimFront(100))
	written := d.Written()
	d.SetCapacity(d.Used())
	for range 10 {
		check(grow(j, 60).TrimFront(j.Last()))
	}
	const markAfterSync = frameHeaderSize
	if each := (d.Written() - written) / 600; each > 2*(frameHeaderSize+100)+markAfterSync {
		t.Errorf("wrote %d bytes for each entry", each)
	}
}

// meter counts the bytes read from a disk.
type meter struct {
	disk.Disk
	read int
}

type meteredFile struct {
	disk.File
	*meter
}

func (m *meter) Open(name string) (disk.File, error) {
	f, err := m.Disk.Open(name)
	return meteredFile{f, m}, err
}

func (f meteredFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	f.read += n
	return n, err
}

func TestOpenAfterCleanStopReadsOnlyHeaders(t *testing.T) {
	d := &meter{Disk: disk.NewMemory()}
	check(grow(must(Open(d, dir, 0, small)), 100).Close())
	j := must(Open(d, dir, 100, small))
	if want := len(j.segments) * framesStart; d.read != want {
		t.Errorf("read %d bytes, want %d", d.read, want)
	}
	wantGrown(t, grow(j, 3), 1, 103)
}

func TestCheckpointsRunBesideAppends(t *testing.T) {
	d := disk.NewSim(1)
	j := must(Open(d, dir, 0, small))
	const count = 3000
	var others sync.WaitGroup
	appended, trimmable := make(chan Index, count), make(chan Index, count)
	others.Go(func() {
		for i := range appended {
			for _, i := range []Index{i, j.First()} {
				if e, err := j.Read(i); !errors.Is(err, ErrNotFound) && !same(e, entry(i, 1, 100)) {
					t.Errorf("entry %d is wrong: %v", i, err)
				}
			}
		}
	})
	others.Go(func() {
		for i := range trimmable {
			check(errors.Join(j.Sync(), j.TrimFront(i)))
			if i%100 == 0 {
				check(j.Shrink())
			}
		}
	})
	for i := Index(1); i <= count; i++ {
		check(j.Append(entry(i, 1, 100)))
		appended <- i
		trimmable <- i
	}
	close(appended)
	close(trimmable)
	others.Wait()
	if last := must(Open(d.Reboot(), dir, count, small)).Last(); last != count {
		t.Errorf("the journal ends at %d", last)
	}
}
