package repair

import (
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

const asideDir = "set-aside"

// aside is the folder in which one repair keeps what it takes out of use, under
// the names that it had. No broker reads or deletes it.
type aside struct {
	disk disk.Disk
	dir  string
}

func newAside(d disk.Disk) (aside, error) {
	names, err := disk.Names(d, asideDir)
	if err != nil {
		return aside{}, err
	}
	n := len(names) + 1
	for slices.Contains(names, strconv.Itoa(n)) {
		n++
	}
	a := aside{d, path.Join(asideDir, strconv.Itoa(n))}
	return a, disk.MakeDurableFolder(d, a.dir)
}

// copy keeps a file's bytes from a position on.
func (a aside) copy(name string, from int64) error {
	f, err := a.disk.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil {
		return err
	}
	if from > 0 {
		name += fmt.Sprint(".from-", from)
	}
	return disk.Fill(a.disk, path.Join(a.dir, name), io.NewSectionReader(f, from, size-from), size-from)
}

func (a aside) move(name string) error {
	to := path.Join(a.dir, name)
	if err := disk.MakeDurableFolder(a.disk, path.Dir(to)); err != nil {
		return err
	}
	if err := a.disk.Rename(name, to); err != nil {
		return err
	}
	return errors.Join(a.disk.SyncDir(path.Dir(to)), a.disk.SyncDir(path.Dir(name)))
}

// record writes the report ahead of the changes, which a second run cannot see past.
func (a aside) record(r Report) error {
	return disk.WriteFile(a.disk, path.Join(a.dir, "REPORT"), []byte(strings.Join(r.Lines(), "\n")+"\n"))
}

// Lines returns the report's sentences, each after a word for its kind.
func (r Report) Lines() (lines []string) {
	for _, kind := range []struct {
		label string
		list  []string
	}{{"note: ", r.Notes}, {"damage: ", r.Damage}, {"repair: ", r.Repairs}} {
		for _, sentence := range kind.list {
			lines = append(lines, kind.label+sentence)
		}
	}
	return lines
}
