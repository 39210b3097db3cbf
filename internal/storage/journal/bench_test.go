package journal

import (
	"fmt"
	"testing"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

// BenchmarkCommit sets one Append and Sync beside the two plain ways to do the
// same with a file. The journal is trimmed every 32 MiB, as by a checkpoint.
func BenchmarkCommit(b *testing.B) {
	const lap = 32 << 20
	for _, size := range []int{200, 75_000, 300_000} {
		e := entry(0, 1, size)
		b.Run(fmt.Sprint(size, "B/journal"), func(b *testing.B) {
			j := must(Open(must(disk.NewOS(b.TempDir())), dir, 0, Options{}))
			defer j.Close()
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for e.Index = 1; b.Loop(); e.Index++ {
				check(j.Append(e))
				check(j.Sync())
				if j.Bytes() > lap {
					check(j.TrimFront(e.Index))
				}
			}
		})
		for _, way := range []string{"overwrite", "grow"} {
			b.Run(fmt.Sprint(size, "B/", way), func(b *testing.B) {
				f := must(must(disk.NewOS(b.TempDir())).Create("f"))
				defer f.Close()
				for at := 0; way == "overwrite" && at < lap; at += len(zeros) {
					must(f.WriteAt(zeros[:], int64(at)))
				}
				check(f.Sync())
				data := make([]byte, size)
				b.SetBytes(int64(size))
				for at := 0; b.Loop(); at += size {
					if way == "overwrite" && at+size > lap {
						at = 0
					}
					must(f.WriteAt(data, int64(at)))
					check(f.Sync())
				}
			})
		}
	}
}

func longJournal(b *testing.B, count Index) disk.Disk {
	d := must(disk.NewOS(b.TempDir()))
	j := must(Open(d, dir, 0, Options{}))
	e := entry(0, 1, 200)
	for e.Index = 1; e.Index <= count; e.Index++ {
		check(j.Append(e))
	}
	check(j.Close())
	return d
}

func BenchmarkOpen(b *testing.B) {
	const count = 250_000
	d := longJournal(b, count)
	for _, applied := range []Index{count, 0} {
		b.Run(fmt.Sprint(count-applied, " to verify"), func(b *testing.B) {
			for b.Loop() {
				check(must(Open(d, dir, applied, Options{})).Close())
			}
		})
	}
}

func BenchmarkReplay(b *testing.B) {
	const count = 100_000
	j := must(Open(longJournal(b, count), dir, 0, Options{}))
	defer j.Close()
	for i := Index(0); b.Loop(); i++ {
		must(j.Read(1 + i%count))
	}
}
