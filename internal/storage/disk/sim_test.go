package disk_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

// outcomes returns all that look finds after many reboots, sorted.
func outcomes(d *disk.Sim, look func(disk.Disk) string) []string {
	var seen []string
	for range 500 {
		seen = append(seen, look(d.Reboot()))
	}
	slices.Sort(seen)
	return slices.Compact(seen)
}

// sectors shows the file f as one letter for each sector, and 0 for zeros.
func sectors(d disk.Disk) (letters string) {
	for sector := range slices.Chunk(must(disk.ReadFile(d, "f")), 512) {
		letters += string(max(sector[0], '0'))
	}
	return letters
}

func names(d disk.Disk) string { return strings.Join(must(d.List(".")), "") }

func fill(letter string, sectors int) []byte { return bytes.Repeat([]byte(letter), 512*sectors) }

func TestRebootLosesAnyOfWhatWasNotSynced(t *testing.T) {
	for name, c := range map[string]struct {
		do   func(d *disk.Sim, f disk.File)
		look func(disk.Disk) string
		want string
	}{
		"overwrite": {func(_ *disk.Sim, f disk.File) { must(f.WriteAt(fill("b", 2), 0)) }, sectors, "aa ab ba bb"},
		"append":    {func(_ *disk.Sim, f disk.File) { must(f.WriteAt(fill("b", 2), 1024)) }, sectors, "aa aa0 aa00 aa0b aab aab0 aabb"},
		"truncate":  {func(_ *disk.Sim, f disk.File) { check(f.Truncate(512)) }, sectors, "a aa"},
		"synced":    {func(_ *disk.Sim, f disk.File) { must(f.WriteAt(fill("b", 2), 512)); check(f.Sync()) }, sectors, "abb"},
		"names":     {func(d *disk.Sim, _ disk.File) { check(d.Rename("f", "g")); check(d.MkdirAll("x")) }, names, "f fx g gx"},
		"file sync": {func(d *disk.Sim, _ disk.File) { check(must(d.Create("g")).Sync()) }, names, "f fg"},
		"dir sync":  {func(d *disk.Sim, _ disk.File) { check(d.Rename("f", "g")); check(d.SyncDir(".")) }, names, "g"},
	} {
		d := disk.NewSim(1)
		check(disk.WriteFile(d, "f", fill("a", 2)))
		c.do(d, must(d.Open("f")))
		if got := strings.Join(outcomes(d.Restart(), c.look), " "); got != c.want {
			t.Errorf("%s: outcomes are %q, want %q", name, got, c.want)
		}
	}
}

func TestSeedDecidesTheOutcome(t *testing.T) {
	run := func(seed uint64) string {
		d := disk.NewSim(seed)
		check(disk.WriteFile(d, "f", nil))
		check(disk.WriteFile(d, "g", nil))
		must(must(d.Open("f")).WriteAt(fill("a", 64), 0))
		return sectors(d.Reboot())
	}
	for seed := range uint64(30) {
		if a, b := run(seed), run(seed); a != b {
			t.Fatalf("seed %d gave %s and then %s", seed, a, b)
		}
	}
}

func TestPowerFailsAtTheChosenStep(t *testing.T) {
	d := disk.NewSim(1)
	f := must(d.Create("f"))
	d.CutAfter(2)
	check(d.Step())
	must(f.Size())
	for n, err := range []error{f.Sync(), d.Step(), errorOf(f.Size()), errorOf(d.Open("f")), errorOf(d.List("."))} {
		if !errors.Is(err, disk.ErrPowerCut) {
			t.Errorf("call %d after the cut returned %v", n, err)
		}
	}
	if d.Steps() != 3 {
		t.Errorf("counted %d steps, want 3", d.Steps())
	}
}

func TestLaterSyncDoesNotMakeUpForAFailedOne(t *testing.T) {
	lost := false
	for seed := range uint64(20) {
		d := disk.NewSim(seed)
		check(disk.WriteFile(d, "f", fill("a", 1)))
		f := must(d.Open("f"))
		must(f.WriteAt(fill("b", 1), 0))
		d.FailNextSync()
		if err := f.Sync(); !errors.Is(err, disk.ErrSyncFailed) || sectors(d) != "b" {
			t.Fatalf("sync returned %v and left %q", err, sectors(d))
		}
		check(f.Sync())
		lost = lost || sectors(d.Reboot()) == "a"
	}
	if !lost {
		t.Error("the write always survived")
	}
}

func TestFullDiskCutsAWriteShort(t *testing.T) {
	d := disk.NewSim(1)
	d.SetCapacity(4)
	f := must(d.Create("f"))
	if n, err := f.WriteAt([]byte("abcdef"), 0); n != 4 || !errors.Is(err, disk.ErrFull) {
		t.Fatalf("wrote %d bytes, %v", n, err)
	}
	must(f.WriteAt([]byte("X"), 0))
	if err := disk.WriteFile(d, "f", []byte("new")); !errors.Is(err, disk.ErrFull) || names(d) != "f" {
		t.Fatalf("WriteFile returned %v and left %q", err, names(d))
	}
	wantFile(t, d, "f", "Xbcd")
	if d.Used() != 4 || d.Written() != 5 || must(d.Free()) != 0 {
		t.Errorf("used %d, written %d, free %d", d.Used(), d.Written(), must(d.Free()))
	}
	d.SetCapacity(-1)
	must(f.WriteAt([]byte("ef"), 4))
}

func TestWriteFileIsAtomicAndDurable(t *testing.T) {
	for step := 1; ; step++ {
		d := disk.NewSim(1)
		check(disk.WriteFile(d, "f", fill("a", 2)))
		d.CutAfter(step)
		err := disk.WriteFile(d, "f", fill("b", 3))
		for _, got := range outcomes(d, sectors) {
			if got != "bbb" && (got != "aa" || err == nil) {
				t.Fatalf("a cut at step %d (%v) left %q", step, err, got)
			}
		}
		if err == nil {
			return
		}
	}
}

func TestARenameBetweenFoldersIsLostWholeOrNotAtAll(t *testing.T) {
	d := disk.NewSim(1)
	check(disk.MakeDurableFolder(d, "x"))
	check(disk.WriteFile(d, "f", nil))
	check(d.Rename("f", "x/g"))
	both := func(d disk.Disk) string { return names(d) + names(disk.Sub(d, "x")) }
	if got := outcomes(d.Restart(), both); !slices.Equal(got, []string{"fx", "xg"}) {
		t.Errorf("outcomes are %q", got)
	}
}

func TestASyncTakesItsTimeUnlessThePowerFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, start := disk.NewSim(1), time.Now()
		f := must(d.Create("f"))
		d.SetSyncTime(disk.Forever)
		time.AfterFunc(time.Hour, func() { d.SetSyncTime(time.Second) })
		if err := errors.Join(f.Sync(), d.SyncDir(".")); err != nil || time.Since(start) != time.Hour+time.Second {
			t.Errorf("a hung and a slow sync took %v, %v", time.Since(start), err)
		}
		d.SetSyncTime(disk.Forever)
		time.AfterFunc(time.Hour, d.Cut)
		if err := f.Sync(); !errors.Is(err, disk.ErrPowerCut) {
			t.Errorf("a hung sync returned %v after a power cut", err)
		}
	})
}

func TestAFlippedBitOutlastsAPowerCut(t *testing.T) {
	d := disk.NewSim(1)
	check(disk.WriteFile(d, "f", []byte("abc")))
	check(d.FlipBit("f", 8+5))
	wantFile(t, d, "f", "aBc")
	wantFile(t, d.Reboot(), "f", "aBc")
}
