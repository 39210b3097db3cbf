package journal

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

const grownFrame = frameHeaderSize + 100

func segmentName(n segmentNumber) string { return path.Join(dir, n.name(segmentSuffix)) }

func files(d disk.Disk) map[string]string {
	all := map[string]string{}
	for _, name := range must(d.List(dir)) {
		all[name] = string(must(disk.ReadFile(d, path.Join(dir, name))))
	}
	return all
}

func edit(d disk.Disk, name string, change func([]byte) []byte) {
	check(disk.WriteFile(d, name, change(must(disk.ReadFile(d, name)))))
}

func flip(d disk.Disk, name string, at int) {
	edit(d, name, func(b []byte) []byte { b[at] ^= 1 << (at % 8); return b })
}

func wantDamage(t *testing.T, d disk.Disk, applied Index, mentions ...string) {
	t.Helper()
	before := files(d)
	_, err := Open(d, dir, applied, small)
	if !errors.Is(err, ErrDamaged) {
		t.Fatalf("Open returned %v, want damage that mentions %q", err, mentions)
	}
	for _, want := range mentions {
		if !strings.Contains(err.Error(), want) {
			t.Fatalf("%q does not mention %q", err, want)
		}
	}
	if !maps.Equal(before, files(d)) {
		t.Fatal("Open changed a damaged journal")
	}
}

func TestAnyFlippedBitInASyncedEntryIsDamage(t *testing.T) {
	for _, closed := range []bool{true, false} {
		d := disk.NewMemory()
		j := grow(must(Open(d, dir, 0, small)), 25)
		if closed {
			check(j.Close())
		}
		for _, s := range j.segments {
			name := segmentName(s.number)
			try := func(at int, where string) {
				flip(d, name, at)
				wantDamage(t, d, 0, name, where)
				flip(d, name, at)
			}
			for at := range headerSize {
				try(at, "header")
			}
			for i := s.first; i < s.next(); i++ {
				start := int(s.offsets[i-s.first])
				for at := range grownFrame {
					try(start+at, fmt.Sprintf("entry %d at byte %d", i, start))
				}
			}
		}
	}
}

func TestMissingPiecesAreDamage(t *testing.T) {
	remove := func(numbers ...segmentNumber) func(disk.Disk) {
		return func(d disk.Disk) {
			for _, n := range numbers {
				check(d.Remove(segmentName(n)))
			}
		}
	}
	shorten := func(n segmentNumber, to int) func(disk.Disk) {
		return func(d disk.Disk) { edit(d, segmentName(n), func(b []byte) []byte { return b[:to] }) }
	}
	for name, c := range map[string]struct {
		harm     func(disk.Disk)
		applied  Index
		mentions string
	}{
		"first file":       {remove(1), 5, segmentName(2)},
		"middle file":      {remove(2), 5, segmentName(3)},
		"last file":        {remove(3), 5, "3.journal, is missing"},
		"every file":       {remove(1, 2, 3), 5, dir},
		"newer state":      {remove(), 51, "entry 51"},
		"emptied file":     {shorten(3, 0), 5, segmentName(3)},
		"short last file":  {shorten(3, framesStart+grownFrame), 5, "entry 42"},
		"short, applied":   {shorten(3, framesStart+grownFrame), 50, "entry 42"},
		"short older file": {shorten(1, framesStart+grownFrame), 0, "entry 2"},
	} {
		t.Run(name, func(t *testing.T) {
			d := disk.NewMemory()
			check(grow(must(Open(d, dir, 0, small)), 50).Close())
			c.harm(d)
			wantDamage(t, d, c.applied, c.mentions)
		})
	}
}

func TestDamageThatOpenSkippedIsNeverServed(t *testing.T) {
	for _, at := range []int{10, frameHeaderSize + 10} {
		d := disk.NewMemory()
		check(grow(must(Open(d, dir, 0, small)), 5).Close())
		flip(d, segmentName(1), framesStart+2*grownFrame+at)
		j := must(Open(d, dir, 5, small))
		must(j.Read(2))
		if _, err := j.Read(3); !errors.Is(err, ErrDamaged) {
			t.Errorf("Read returned %v", err)
		}
	}
}

func TestUnreadableNoteLosesNothing(t *testing.T) {
	for at := range noteSize {
		d := disk.NewMemory()
		check(grow(must(Open(d, dir, 0, small)), 5).Close())
		flip(d, segmentName(1), noteStart+at)
		wantGrown(t, must(Open(d, dir, 5, small)), 1, 5)
	}
}

// reopen returns the journal, what it logged and what it has set aside.
func reopen(d disk.Disk, applied Index, o Options) (j *Journal, logged, setAside string) {
	var log strings.Builder
	o.Logger = slog.New(slog.NewTextHandler(&log, nil))
	j = must(Open(d, dir, applied, o))
	for name, content := range files(d) {
		if strings.HasSuffix(name, ".torn") {
			setAside += content
		}
	}
	return j, log.String(), setAside
}

func TestTornTailIsSetAsideAndLogged(t *testing.T) {
	const end = framesStart + 100*grownFrame
	garbage := func(b []byte) []byte {
		return bytes.Join([][]byte{b[framesStart:][:grownFrame/2], make([]byte, 4096), []byte("garbage")}, nil)
	}
	for name, tear := range map[string]func([]byte) []byte{
		"after the last entry": func(b []byte) []byte { return append(b[:end:end], garbage(b)...) },
		"after the file":       func(b []byte) []byte { return append(b, garbage(b)...) },
	} {
		t.Run(name, func(t *testing.T) {
			d := disk.NewSim(1)
			grow(must(Open(d, dir, 0, Options{})), 100)
			want := string(garbage(must(disk.ReadFile(d, segmentName(1)))))
			edit(d, segmentName(1), tear)
			j, logged, setAside := reopen(d, 0, Options{})
			if !strings.Contains(logged, segmentName(1)) || !strings.HasSuffix(setAside, want) {
				t.Errorf("logged %q and set aside %d bytes", logged, len(setAside))
			}
			wantGrown(t, grow(j, 1), 1, 101)
			wantGrown(t, must(Open(d.Reboot(), dir, 0, Options{})), 1, 101)
		})
	}
}

func TestTornTailIsCutOnAFullDisk(t *testing.T) {
	d := disk.NewSim(1)
	grow(must(Open(d, dir, 0, small)), 3)
	edit(d, segmentName(1), func(b []byte) []byte { return append(b, "garbage"...) })
	d.SetCapacity(d.Used())
	j, logged, _ := reopen(d, 0, small)
	wantGrown(t, j, 1, 3)
	if !strings.Contains(logged, "no room") {
		t.Errorf("logged %q", logged)
	}
}

func TestZerosAndRecycledBytesAreNoTornTail(t *testing.T) {
	for count := range 45 {
		d := disk.NewSim(1)
		j := grow(must(Open(d, dir, 0, small)), 50)
		check(j.TrimFront(50))
		grow(j, count)
		j, logged, setAside := reopen(d.Reboot(), 50, small)
		wantGrown(t, j, 41, Index(50+count))
		if logged != "" || setAside != "" {
			t.Fatalf("after %d entries: logged %q and set aside %d bytes", count, logged, len(setAside))
		}
	}
}

// FuzzFrames writes any bytes anywhere into a journal. It must be refused
// untouched, or else hold its entries and go on working.
func FuzzFrames(f *testing.F) {
	h := header{number: 1, first: 1, salt: 0x0123456789abcdef}
	file := append(h.encode(), make([]byte, framesStart-headerSize)...)
	for i := Index(1); i <= 3; i++ {
		e := entry(i, 1, 100)
		file = append(newFrame(e, h.salt, i-1).appendHeader(file, h.salt), bytes.Join(e.Data, nil)...)
	}
	f.Add(uint16(framesStart), []byte{0}, false)
	f.Add(uint16(len(file)), file[framesStart:], false)
	f.Add(uint16(len(file)), frame{index: 4, length: MaxEntryBytes}.appendHeader(nil, h.salt), true)
	f.Add(uint16(len(file)), frame{index: 4, mark: true}.appendHeader(nil, h.salt), true)
	f.Fuzz(func(t *testing.T, at uint16, patch []byte, fixSum bool) {
		if fixSum && len(patch) >= frameHeaderSize {
			patch = append(appendSum(bytes.Clone(patch[:frameHeaderSize-4]), 0), patch[frameHeaderSize:]...)
		}
		d := disk.NewMemory()
		check(errors.Join(d.MkdirAll(dir), disk.WriteFile(d, segmentName(1), file)))
		must(must(d.Open(segmentName(1))).WriteAt(patch, int64(at%2048)))
		j, err := Open(d, dir, 2, small)
		if err != nil {
			wantDamage(t, d, 2)
			return
		}
		last := grow(j, 1).Last()
		for i := Index(1); i <= last; i++ {
			e, err := j.Read(i)
			if err != nil && (i > 2 || !errors.Is(err, ErrDamaged)) || err == nil && !fixSum && !same(e, entry(i, 1, 100)) {
				t.Fatalf("entry %d is wrong: %v", i, err)
			}
		}
		if got := must(Open(d, dir, last, small)).Last(); got != last {
			t.Fatalf("the journal ended at %d, and now at %d", last, got)
		}
	})
}
