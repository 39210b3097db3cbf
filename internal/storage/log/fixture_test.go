package log

import (
	"bytes"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

var orders = record.Source{Log: 7}

const firstSegment = "logs/orders@7/0/00000000000000000000"

// fixture is a store and its state, which can be closed and opened again.
type fixture struct {
	*Store
	t       testing.TB
	disk    disk.Disk
	options Options
	backend state.Backend
	state   *state.Store
}

func newFixture(t testing.TB, d disk.Disk, o Options) *fixture {
	f := &fixture{t: t, disk: d, options: o}
	f.backend = state.NewMemory(func() error {
		if sim, ok := f.disk.(*disk.Sim); ok {
			return sim.Step()
		}
		return nil
	})
	f.reopen()
	t.Cleanup(f.close)
	return f
}

func (f *fixture) close() {
	if f.Store != nil {
		f.Close()
	}
	if f.state != nil {
		f.state.Close()
	}
}

func (f *fixture) tryReopen() (err error) {
	f.close()
	f.state, err = state.Open(f.backend)
	f.check(err)
	f.Store, err = Open(f.disk, f.state, f.options)
	return err
}

func (f *fixture) reopen() { f.t.Helper(); f.check(f.tryReopen()) }

func (f *fixture) check(err error) {
	if err != nil {
		f.t.Helper()
		f.t.Fatal(err)
	}
}

// tryCheckpoint calls committed, if it is not nil, once the state is.
func (f *fixture) tryCheckpoint(committed func()) error {
	c, err := f.Freeze(f.state)
	if err != nil {
		return err
	}
	frozen := f.state.Freeze()
	if err := c.Sync(); err != nil {
		return err
	}
	if err := frozen.Commit(); err != nil {
		return err
	}
	if committed != nil {
		committed()
	}
	return c.Committed()
}

func (f *fixture) checkpoint() { f.t.Helper(); f.check(f.tryCheckpoint(nil)) }

// fill appends blocks to the partition of orders, and returns it.
func (f *fixture) fill(blocks, records, valueSize int) *Partition {
	p := f.Create(orders, "orders")
	for range blocks {
		p.Append(blockAt(p.End(), records, valueSize))
		f.check(f.Ripe().Write())
	}
	return p
}

// timeOf is the broker time of the block with that base.
func timeOf(base record.Offset) record.Time { return 1000 + 10*record.Time(base) }

func valueOf(o record.Offset, size int) []byte {
	return fmt.Appendf(bytes.Repeat([]byte{'v'}, size), "<%d>", o)
}

func blockAt(base record.Offset, records, valueSize int) *record.Block {
	values := make([][]byte, records)
	for i := range values {
		values[i] = valueOf(base+record.Offset(i), valueSize)
	}
	return blockOf(base, values...)
}

func blockOf(base record.Offset, values ...[]byte) *record.Block {
	var builder record.Builder
	for i, value := range values {
		builder.Add(&record.Record{Place: i, Topic: "orders", Value: value})
	}
	b, err := record.NewBlock(record.Stamp{Base: base, Time: timeOf(base)}, builder.Finish(api.CompressionNone))
	if err != nil {
		panic(err)
	}
	return b
}

// readOne checks that the record at o is the one that was appended there.
func readOne(p *Partition, o record.Offset) error {
	b, err := p.Read(o)
	if err != nil {
		return err
	}
	if b == nil || b.Find(o) == b.Len() || b.Offset(b.Find(o)) != o {
		return ErrGone
	}
	var r record.Record
	b.Record(b.Find(o), &r)
	if !bytes.HasSuffix(r.Value, valueOf(o, 0)) {
		return fmt.Errorf("offset %d holds %q", o, r.Value)
	}
	return nil
}

func (f *fixture) wantReadable(p *Partition, from, to record.Offset) {
	f.t.Helper()
	for o := from; o < to; o++ {
		if err := readOne(p, o); err != nil {
			f.t.Fatalf("offset %d: %v", o, err)
		}
	}
}

// tree lists all that is under logs/, without the folders that hold something.
func (f *fixture) tree() (names []string) {
	var visit func(name string)
	visit = func(name string) {
		children, _ := f.disk.List(name)
		if len(children) == 0 && name != rootFolder {
			names = append(names, name)
		}
		for _, child := range children {
			visit(name + "/" + child)
		}
	}
	visit(rootFolder)
	return names
}

func (f *fixture) contents(name string) []byte {
	f.t.Helper()
	data, err := disk.ReadFile(f.disk, name)
	f.check(err)
	return data
}

// edit changes a file while the store is closed.
func (f *fixture) edit(name string, change func([]byte) []byte) {
	f.close()
	f.check(disk.WriteFile(f.disk, name, change(f.contents(name))))
}

// meter is a disk that counts what is done to it.
type meter struct {
	disk.Disk
	open, mostOpen, reads, logBytesRead, writes atomic.Int64
}

type meteredFile struct {
	disk.File
	meter *meter
	name  string
}

func (m *meter) Open(name string) (disk.File, error)   { return m.watch(name, m.Disk.Open) }
func (m *meter) Create(name string) (disk.File, error) { return m.watch(name, m.Disk.Create) }

func (m *meter) watch(name string, open func(string) (disk.File, error)) (disk.File, error) {
	f, err := open(name)
	if err != nil {
		return nil, err
	}
	m.mostOpen.Store(max(m.open.Add(1), m.mostOpen.Load()))
	return meteredFile{f, m, name}, nil
}

func (f meteredFile) ReadAt(p []byte, at int64) (int, error) {
	f.meter.reads.Add(1)
	if strings.HasSuffix(f.name, logSuffix) {
		f.meter.logBytesRead.Add(int64(len(p)))
	}
	return f.File.ReadAt(p, at)
}

func (f meteredFile) WriteAt(p []byte, at int64) (int, error) {
	f.meter.writes.Add(1)
	return f.File.WriteAt(p, at)
}

func (f meteredFile) Close() error {
	f.meter.open.Add(-1)
	return f.File.Close()
}
