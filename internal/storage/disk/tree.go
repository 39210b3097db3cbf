package disk

import (
	"errors"
	"io/fs"
	"path"
	"slices"
)

// Names returns those in a folder, of which a missing one has none.
func Names(d Disk, dir string) ([]string, error) {
	names, err := d.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return names, err
}

// Exists reports whether a file or a folder has that name.
func Exists(d Disk, name string) (bool, error) {
	names, err := Names(d, path.Dir(name))
	return slices.Contains(names, path.Base(name)), err
}

// RemoveAll deletes a file, or a folder with all that it holds. A missing one is no error.
func RemoveAll(d Disk, name string) error {
	refusal := d.Remove(name)
	if refusal == nil || errors.Is(refusal, fs.ErrNotExist) {
		return nil
	}
	children, err := d.List(name)
	if err != nil {
		return refusal
	}
	for _, child := range children {
		if err := RemoveAll(d, path.Join(name, child)); err != nil {
			return err
		}
	}
	return d.Remove(name)
}

// Sub returns the part of d under the folder dir.
func Sub(d Disk, dir string) Disk { return sub{d, dir} }

type sub struct {
	whole Disk
	dir   string
}

func (s sub) at(name string) string { return path.Join(s.dir, name) }

func (s sub) Create(name string) (File, error)  { return s.whole.Create(s.at(name)) }
func (s sub) Open(name string) (File, error)    { return s.whole.Open(s.at(name)) }
func (s sub) Remove(name string) error          { return s.whole.Remove(s.at(name)) }
func (s sub) Rename(from, to string) error      { return s.whole.Rename(s.at(from), s.at(to)) }
func (s sub) RenameNew(from, to string) error   { return s.whole.RenameNew(s.at(from), s.at(to)) }
func (s sub) MkdirAll(dir string) error         { return s.whole.MkdirAll(s.at(dir)) }
func (s sub) List(dir string) ([]string, error) { return s.whole.List(s.at(dir)) }
func (s sub) SyncDir(dir string) error          { return s.whole.SyncDir(s.at(dir)) }
func (s sub) Free() (int64, error)              { return s.whole.Free() }
func (s sub) Path(name string) string           { return s.whole.Path(s.at(name)) }
func (s sub) Native() bool                      { return s.whole.Native() }

// MakeDurableFolder makes a folder and those above it, and syncs their names.
func MakeDurableFolder(d Disk, dir string) error {
	err := d.MkdirAll(dir)
	for ; err == nil && dir != "."; dir = path.Dir(dir) {
		err = d.SyncDir(path.Dir(dir))
	}
	return err
}
