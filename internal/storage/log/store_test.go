package log

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/record"
)

func TestBlocksAreReadBackFromRealFiles(t *testing.T) {
	d, err := disk.NewOS(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	f := newFixture(t, d, Options{})
	p := f.fill(3, 2, 10)
	f.wantReadable(p, 0, 6)
	if files := f.tree(); len(files) > 0 {
		t.Fatalf("files before any write = %v", files)
	}
	f.fill(1, 1, 3*gatherBytes)
	f.fill(3, 1, 10)
	f.checkpoint()
	f.fill(1, 1, 2*worthWriting)
	f.reopen()

	p = f.Partition(orders)
	f.wantReadable(p, 0, 10)
	if b, err := p.Read(10); p.End() != 10 || b != nil || err != nil {
		t.Errorf("the log ends at %d, and a read there gives %v, %v", p.End(), b, err)
	}
	if got, want := f.tree(), []string{firstSegment + ".idx", firstSegment + ".log", firstSegment + ".timeIdx"}; !slices.Equal(got, want) {
		t.Errorf("files = %v, want %v", got, want)
	}
	if size := len(f.contents(firstSegment + logSuffix)); int64(size) != p.Bytes() {
		t.Errorf("the file has %d bytes and the partition %d", size, p.Bytes())
	}
	f.reopen()
	f.close()
	if _, err := f.Partition(orders).Read(0); !errors.Is(err, api.ErrClosed) {
		t.Errorf("a read after Close gives %v", err)
	}
}

func TestAnyNameGivesASafeFolder(t *testing.T) {
	for name, want := range map[string]string{
		"orders":                 "logs/orders@7/0",
		"../a/b\\c:\x00":         "logs/.._a_b_c__@7/0",
		"CON.orders":             "logs/CON_orders@7/0",
		strings.Repeat("n", 999): "logs/" + strings.Repeat("n", 200) + "@7/0",
	} {
		if got := partitionFolder(name, orders); got != want {
			t.Errorf("the folder of %q is %q, want %q", name, got, want)
		}
	}
}

func TestSeeksAgreeWithARecount(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	f := newFixture(t, disk.NewMemory(), Options{SegmentBytes: 200 << 10, CacheBytes: 100 << 10})
	p := f.Create(orders, "orders")
	var blocks []*record.Block
	for step := range 1500 {
		size := random.IntN(300)
		if random.IntN(50) == 0 {
			size = random.IntN(3 * slotBytes / 2)
		}
		blocks = append(blocks, blockAt(p.End(), 1+random.IntN(4), size))
		p.Append(blocks[len(blocks)-1])
		f.check(f.Ripe().Write())
		if random.IntN(20) == 0 {
			p.SetStart(p.Start() + record.Offset(random.IntN(60)))
		}
		if step%400 == 399 {
			f.checkpoint()
			f.reopen()
			p = f.Partition(orders)
		}
		at, budget := timeOf(record.Offset(random.Int64N(int64(p.End())+9)))+record.Time(random.IntN(2)), random.Int64N(p.Bytes()+999)
		wantAt, wantWithin, wantBytes := p.End(), p.End(), int64(0)
		for _, b := range slices.Backward(blocks) {
			if b.End() <= p.Start() {
				break
			}
			if b.Time >= at {
				wantAt = max(b.Base, p.Start())
			}
			wantBytes += int64(len(b.AppendHeader(nil, 0)) + len(b.Body()))
			if wantBytes <= budget {
				wantWithin = max(b.Base, p.Start())
			}
		}
		gotAt, errAt := p.OffsetAt(at)
		gotWithin, errWithin := p.OffsetWithin(budget)
		f.check(errors.Join(errAt, errWithin))
		if gotAt != wantAt || gotWithin != wantWithin || p.Bytes() != wantBytes {
			t.Fatalf("step %d: at, within, bytes = %d, %d, %d, want %d, %d, %d", step, gotAt, gotWithin, p.Bytes(), wantAt, wantWithin, wantBytes)
		}
		o := p.Start() + record.Offset(random.Int64N(int64(p.End()-p.Start())+1))
		f.wantReadable(p, o, min(o+5, p.End()))
	}
}

func TestDiskWorkIsBounded(t *testing.T) {
	const blocks = 40_000
	m := &meter{Disk: disk.NewMemory()}
	f := newFixture(t, m, Options{})
	f.fill(blocks, 1, 100)
	f.checkpoint()
	if writes := m.writes.Load(); writes > blocks/50 {
		t.Errorf("%d small blocks took %d writes", blocks, writes)
	}
	f.reopen()
	if reads := m.reads.Load(); reads != 0 {
		t.Errorf("opening took %d reads", reads)
	}
	p := f.Partition(orders)
	f.wantReadable(p, 31_000, 31_001)
	if o, err := p.OffsetAt(timeOf(12_345)); o != 12_345 || err != nil {
		t.Fatalf("OffsetAt = %d, %v", o, err)
	}
	if read := m.logBytesRead.Load(); read > 3*slotBytes {
		t.Errorf("two seeks read %d bytes", read)
	}
	f.wantReadable(p, 0, blocks)
	if reads := m.reads.Load(); reads > blocks/20 {
		t.Errorf("%d small blocks took %d reads", blocks, reads)
	}

	p.SetStart(500)
	p.Bytes()
	m.reads.Store(0)
	for at := range timeOf(500) {
		if o, err := p.OffsetAt(at); o != 500 || err != nil {
			t.Fatalf("OffsetAt(%d) = %d, %v", at, o, err)
		}
	}
	if o, err := p.OffsetWithin(p.Bytes()); o != 500 || err != nil || m.reads.Load() != 0 {
		t.Errorf("retention with nothing to do got %d, %v after %d reads", o, err, m.reads.Load())
	}
}

func TestHeapDoesNotGrowWithTheData(t *testing.T) {
	d, err := disk.NewOS(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	f := newFixture(t, d, Options{CacheBytes: 1 << 20})
	p, b := f.Create(orders, "orders"), blockAt(0, 50, 0)
	heapAt := func(records record.Offset) int64 {
		for p.End() < records {
			p.Append(b.Restamp(record.Stamp{Base: p.End()}))
			f.check(f.Ripe().Write())
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	if small, large := heapAt(1_000_000), heapAt(10_000_000); large > small+256<<10 {
		t.Errorf("the heap grew from %d to %d bytes", small, large)
	}
}

func TestManyPartitionsShareFewFilesAndBoundedBuffers(t *testing.T) {
	const partitions, openFiles = 5000, 16
	sim := disk.NewSim(1)
	m := &meter{Disk: sim}
	f := newFixture(t, m, Options{OpenFiles: openFiles})
	b := blockAt(0, 1, 2000)
	for n := range uint32(partitions) {
		f.Create(record.Source{Log: 1, Partition: n}, "wide").Append(b)
		f.check(f.Ripe().Write())
		if buffered, _ := f.Backlog(); buffered > DefaultBufferedBytes {
			t.Fatalf("%d bytes are buffered", buffered)
		}
	}
	f.checkpoint()
	f.close()
	m.Disk = sim.Reboot()
	f.reopen()
	for n := range uint32(partitions) {
		f.wantReadable(f.Partition(record.Source{Log: 1, Partition: n}), 0, 1)
	}
	f.close()
	if m.mostOpen.Load() > openFiles || m.open.Load() != 0 {
		t.Errorf("%d files were open at once, and %d still are", m.mostOpen.Load(), m.open.Load())
	}
}

func TestWritingResumesAfterAFullDisk(t *testing.T) {
	for capacity := int64(0); capacity < 100_000; capacity += 9_973 {
		sim := disk.NewSim(1)
		f := newFixture(t, sim, Options{CacheBytes: 1})
		sim.SetCapacity(capacity)
		p := f.Create(orders, "orders")
		for range 100 {
			p.Append(blockAt(p.End(), 1, 1000))
		}
		if flush, freeze := f.Ripe().Write(), f.tryCheckpoint(nil); !errors.Is(flush, disk.ErrFull) || !errors.Is(freeze, disk.ErrFull) {
			t.Fatalf("on a full disk Flush gives %v and Freeze %v", flush, freeze)
		}
		f.wantReadable(p, 0, 100)
		sim.SetCapacity(-1)
		f.fill(1, 1, 10)
		f.checkpoint()
		f.disk = sim.Reboot()
		f.reopen()
		f.wantReadable(f.Partition(orders), 0, 101)
	}
}

func TestNoCheckpointFollowsAFailedSync(t *testing.T) {
	sim := disk.NewSim(1)
	f := newFixture(t, sim, Options{})
	f.fill(1, 1, 10)
	sim.FailNextSync()
	for range 2 {
		if err := f.tryCheckpoint(nil); !errors.Is(err, disk.ErrSyncFailed) {
			t.Fatalf("checkpoint = %v", err)
		}
	}
}

func BenchmarkAppend(b *testing.B) {
	for name, records := range map[string]int{"1": 1, "500": 500} {
		b.Run(name, func(b *testing.B) {
			d, err := disk.NewOS(b.TempDir())
			if err != nil {
				b.Fatal(err)
			}
			f := newFixture(b, d, Options{})
			p, block := f.Create(orders, "orders"), blockAt(0, records, 124)
			for b.Loop() {
				p.Append(block.Restamp(record.Stamp{Base: p.End()}))
				f.check(f.Ripe().Write())
			}
			b.ReportMetric(float64(p.End())/b.Elapsed().Seconds(), "records/s")
		})
	}
}

func BenchmarkCachedRead(b *testing.B) {
	p := newFixture(b, disk.NewMemory(), Options{}).fill(50_000, 1, 124)
	for o := record.Offset(0); b.Loop(); o++ {
		if _, err := p.Read(o % 50_000); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkPinAndUnpin(b *testing.B) {
	p := newFixture(b, disk.NewMemory(), Options{}).fill(1, 500, 124)
	for b.Loop() {
		p.Pin(0, 500)
		p.Unpin(0, 500)
	}
}
