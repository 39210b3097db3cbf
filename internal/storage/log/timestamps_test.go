package log

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// appendDated appends blocks whose timestamps drift upwards in disorder, and returns those.
func appendDated(f *fixture, blocks int) (timestamps []record.Time) {
	p, random := f.Create(orders, "orders"), rand.New(rand.NewPCG(1, 2))
	for range blocks {
		var builder record.Builder
		for place := range 10 {
			r := record.Record{Place: place, Value: make([]byte, 4<<10), Timestamp: record.Time(p.End()) + 1 + record.Time(random.IntN(300))}
			builder.Add(&r)
			timestamps = append(timestamps, r.Timestamp)
		}
		b, err := record.NewBlock(record.Stamp{Base: p.End(), Time: timeOf(p.End())}, builder.Finish(api.CompressionNone))
		f.check(err)
		p.Append(b)
		f.check(f.Ripe().Write())
	}
	return timestamps
}

func expectSeeks(f *fixture, timestamps []record.Time) {
	f.t.Helper()
	p := f.Partition(orders)
	start := int(p.Start())
	for at := record.Time(1); int(at) < len(timestamps)+400; at += 37 {
		want := len(timestamps)
		if i := slices.IndexFunc(timestamps[start:], func(t record.Time) bool { return t >= at }); i >= 0 {
			want = start + i
		}
		if got, _, err := p.SeekTimestamp(at); err != nil || int(got) != want {
			f.t.Fatalf("SeekTimestamp(%d) = %d, %v, want %d", at, got, err, want)
		}
		end, err := p.EndOfTimestamps(1, at)
		if err != nil || slices.ContainsFunc(timestamps[max(int(end), start):], func(t record.Time) bool { return t < at }) {
			f.t.Fatalf("EndOfTimestamps(1, %d) = %d, %v", at, end, err)
		}
	}
}

// readCounter counts the bytes that are read from a disk's files.
type readCounter struct {
	disk.Disk
	bytes int
}

type countedReads struct {
	disk.File
	counter *readCounter
}

func (c *readCounter) Open(name string) (disk.File, error) {
	f, err := c.Disk.Open(name)
	if err != nil {
		return nil, err
	}
	return countedReads{f, c}, nil
}

func (f countedReads) ReadAt(p []byte, at int64) (int, error) {
	f.counter.bytes += len(p)
	return f.File.ReadAt(p, at)
}

func TestSeeksGoByTimestampsInAnyOrder(t *testing.T) {
	d := &readCounter{Disk: disk.NewMemory()}
	f := newFixture(t, d, Options{SegmentBytes: 3 << 20})
	timestamps := appendDated(f, 200)
	expectSeeks(f, timestamps)

	// Format 1 saved no zones, and its last segment goes on growing.
	for _, seg := range f.Partition(orders).segments {
		seg.timestamps = zoneMap{}
	}
	f.checkpoint()
	f.reopen()
	timestamps = append(timestamps, appendDated(f, 100)...)
	f.Partition(orders).SetStart(123)
	expectSeeks(f, timestamps)

	f.checkpoint()
	f.reopen()
	d.bytes = 0
	_, _, err := f.Partition(orders).SeekTimestamp(slices.Max(timestamps))
	if err != nil || d.bytes == 0 || d.bytes > 2*zoneBytes {
		t.Fatalf("a seek after a restart read %d bytes: %v", d.bytes, err)
	}
	expectSeeks(f, timestamps)
}
