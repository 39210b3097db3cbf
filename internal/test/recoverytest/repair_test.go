package recoverytest

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/shard/repair"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/state"
)

var spots = flag.Int("spots", 2, "in how many places to damage each file")

var repairing = repair.Options{Repair: true}

func flip(data string, at int, bit byte) string {
	return data[:at] + string([]byte{data[at] ^ bit}) + data[at+1:]
}

// damages returns ways to spoil a file, by name. It aims at bytes that are in use.
func damages(name, data string) map[string]func(files) {
	all := map[string]func(files){"removed": func(f files) { delete(f, name) }}
	random, count := rand.New(rand.NewPCG(1, uint64(len(name)))), *spots
	switch path.Ext(name) {
	case ".db":
		count *= 8
	case ".idx", ".timeIdx":
		count = 1
	}
	for range count {
		at, bit := random.IntN(len(data)), byte(1)<<random.IntN(8)
		for strings.Trim(data[max(at-8, 0):min(at+8, len(data))], "\x00") == "" {
			at = random.IntN(len(data))
		}
		all[fmt.Sprint("flipped at ", at)] = func(f files) { f[name] = flip(data, at, bit) }
		if len(all)%2 == 0 {
			all[fmt.Sprint("cut at ", at)] = func(f files) { f[name] = data[:at] }
		}
	}
	return all
}

func TestDamageToAnyFileIsHarmlessOrFoundAndRepaired(t *testing.T) {
	s := newShop(t)
	whole := s.exhaust(t, s.files.write(t))
	names := slices.Sorted(maps.Keys(s.files))
	for _, name := range names {
		for how, spoil := range damages(name, s.files[name]) {
			// Nothing tells the newest journal file, cut short, from one that a crash has ended.
			isNewest := !slices.ContainsFunc(names, func(other string) bool { return path.Ext(other) == ".journal" && other > name })
			if name == "FORMAT" || path.Ext(name) == ".journal" && isNewest && strings.HasPrefix(how, "cut") {
				continue
			}
			t.Run(name+" "+how, func(t *testing.T) {
				t.Parallel()
				spoiled := maps.Clone(s.files)
				spoil(spoiled)
				s.recoverFrom(t, name, spoiled, whole)
			})
		}
	}
}

func (s *shop) recoverFrom(t *testing.T, name string, spoiled files, whole holdings) {
	dir := spoiled.write(t)
	_, verdict := repair.Check(ctx, dir, repair.Options{})
	if !maps.Equal(readFiles(dir), spoiled) {
		t.Fatal("the check has changed the folder")
	}
	if verdict == nil {
		if !reflect.DeepEqual(s.exhaust(t, dir), whole) {
			t.Error("the check has passed a folder that has lost something")
		}
		return
	}
	if !errors.Is(verdict, api.ErrDamaged) {
		t.Fatal(verdict)
	}
	report, err := repair.Check(ctx, dir, repairing)
	text := strings.Join(report.Lines(), "\n")
	t.Log(text)
	if err != nil {
		t.Fatal(err)
	}
	isIndex := strings.HasSuffix(strings.ToLower(name), "idx")
	if bad, exists := spoiled[name]; exists && !isIndex && readFiles(report.SetAside)[name] != bad {
		t.Error("the bad bytes have not been set aside")
	}
	wantSound(t, dir)
	left := s.exhaust(t, dir)
	wantSound(t, dir)
	switch {
	case isIndex && !reflect.DeepEqual(left, whole):
		t.Error("an index has cost messages")
	case path.Ext(name) == ".log":
		wantLossesCounted(t, whole, left, text)
	case name == "state.db":
		wantSalvaged(t, whole, left, 0)
	case path.Ext(name) == ".journal" && len(spoiled[name]) == len(s.files[name]):
		wantSalvaged(t, whole, left, 1)
	}
}

func wantLossesCounted(t *testing.T, whole, left holdings, report string) {
	for place, values := range whole {
		lost := len(values) - len(left[place])
		if want := fmt.Sprintf("%s has lost %d unfinished", place, lost); strings.HasPrefix(place, "queue") && lost != 0 && !strings.Contains(report, want) {
			t.Errorf("the report does not say that %s", want)
		}
		for value := range left[place] {
			if !values[value] {
				t.Errorf("%.12q has come back to %s", value, place)
			}
		}
	}
}

func wantSalvaged(t *testing.T, whole, left holdings, mayLose int) {
	t.Helper()
	lost := map[string]bool{}
	for _, values := range whole {
		for value := range values {
			if !left.anywhere(value) {
				lost[value[:12]] = true
			}
		}
	}
	if len(lost) > mayLose {
		t.Errorf("sound messages are lost: %v", lost)
	}
}

// TestEachLostRecordIsFoundOrHarmless stands for the damage that no checksum shows.
func TestEachLostRecordIsFoundOrHarmless(t *testing.T) {
	s := newShop(t)
	whole := s.exhaust(t, s.files.write(t))
	editState := func(dir string, edit func(*state.Store)) {
		saved := must(state.Open(must(state.OpenBolt(filepath.Join(dir, "state.db")))))
		edit(saved)
		ok(errors.Join(saved.Freeze().Commit(), saved.Close()))
	}
	var keys [][]byte
	editState(s.files.write(t), func(saved *state.Store) {
		for key := range saved.Scan(nil, state.Key{}) {
			// Nothing refers to the highest log id, or to a retained message.
			if table := state.Table(key[0]); table != state.Retained && (table != state.Partitions || len(key) > 1) {
				keys = append(keys, key)
			}
		}
	})
	for _, key := range keys {
		t.Run(fmt.Sprintf("%x", key), func(t *testing.T) {
			t.Parallel()
			dir := s.files.write(t)
			editState(dir, func(saved *state.Store) { saved.Delete(key) })
			report, err := repair.Check(ctx, dir, repairing)
			t.Log(strings.Join(report.Lines(), "\n"))
			if err != nil || len(report.Damage) == 0 {
				t.Fatalf("the loss is not found and repaired: %v", err)
			}
			wantSound(t, dir)
			wantSalvaged(t, whole, s.exhaust(t, dir), 0)
			wantSound(t, dir)
		})
	}
}

// failingDisk refuses every change of a name after the first few.
type failingDisk struct {
	disk.Disk
	left *int
}

var errInterrupted = errors.New("interrupted")

func (d failingDisk) spend(change func() error) error {
	*d.left--
	if *d.left < 0 {
		return errInterrupted
	}
	return change()
}

func (d failingDisk) Create(name string) (f disk.File, err error) {
	err = d.spend(func() (err error) {
		f, err = d.Disk.Create(name)
		return err
	})
	return f, err
}

func (d failingDisk) Remove(name string) error {
	return d.spend(func() error { return d.Disk.Remove(name) })
}

func (d failingDisk) Rename(from, to string) error {
	return d.spend(func() error { return d.Disk.Rename(from, to) })
}

func TestInterruptedRepairCanBeRunAgain(t *testing.T) {
	s := newShop(t)
	whole := s.exhaust(t, s.files.write(t))
	const segment = "logs/orders@2/0/00000000000000000000.log"
	for name, spoil := range map[string]func(files){
		"state":   func(f files) { f["state.db"] = f["state.db"][:5000] },
		"segment": func(f files) { f[segment] = flip(f[segment], 50, 1) },
		"journal": func(f files) {
			for name, data := range f {
				if at := strings.Index(data, "message 51 "); at >= 0 && path.Ext(name) == ".journal" {
					f[name] = flip(data, at, 1)
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			spoiled := maps.Clone(s.files)
			spoil(spoiled)
			for changes, err := 0, errInterrupted; err != nil; changes++ {
				dir := spoiled.write(t)
				_, err = repair.CheckDisk(ctx, failingDisk{must(disk.NewOS(dir)), new(changes)}, repairing)
				if err != nil && !errors.Is(err, errInterrupted) || err == nil && changes == 0 {
					t.Fatalf("after %d changes: %v", changes, err)
				}
				must(repair.Check(ctx, dir, repairing))
				wantSound(t, dir)
				wantSalvaged(t, whole, s.exhaust(t, dir), map[bool]int{true: 0, false: 1}[name == "state"])
			}
		})
	}
}

func TestOldStateIsRepairedFromTheFiles(t *testing.T) {
	s := newShop(t)
	whole := s.exhaust(t, s.files.write(t))
	dir := s.files.write(t)
	for range 2 {
		core := open(dir)
		s.publish(core.Namespace(""), "orders/late", 1)
		ok(core.Close())
	}
	ok(os.WriteFile(filepath.Join(dir, "state.db"), []byte(s.files["state.db"]), 0o600))
	must(repair.Check(ctx, dir, repairing))
	wantSound(t, dir)
	left := s.exhaust(t, dir)
	wantSalvaged(t, whole, left, 0)
	if orders := `topic "orders" of namespace "default"`; len(left[orders]) != len(whole[orders])+2 {
		t.Errorf("orders has %d messages, and had %d before the last two", len(left[orders]), len(whole[orders]))
	}
}

func TestFolderInUseIsNeitherCheckedNorRepaired(t *testing.T) {
	dir := t.TempDir()
	defer open(dir).Close()
	for _, options := range []repair.Options{{}, repairing} {
		if _, err := repair.Check(ctx, dir, options); !errors.Is(err, state.ErrLocked) {
			t.Errorf("got %v", err)
		}
	}
}

func TestRepairLeavesASoundFolderAlone(t *testing.T) {
	s := newShop(t)
	dir := s.files.write(t)
	var done, total int64
	report := must(repair.Check(ctx, dir, repair.Options{Repair: true, Progress: func(d, t int64) { done, total = d, t }}))
	if !maps.Equal(readFiles(dir), s.files) || len(report.Lines()) > 0 || report.Entries == 0 || report.Queues != 3 || done != total || total == 0 {
		t.Errorf("after %d bytes of %d: %+v", done, total, report)
	}
}
