package disk

import (
	"errors"
	"io"
	"path"
)

// MakeDurableFolder makes a folder and those above it, and syncs their names.
func MakeDurableFolder(d Disk, dir string) error {
	err := d.MkdirAll(dir)
	for ; err == nil && dir != "."; dir = path.Dir(dir) {
		err = d.SyncDir(path.Dir(dir))
	}
	return err
}

// Fill durably makes a file, and its folder, of the next size bytes of r.
func Fill(d Disk, name string, r io.Reader, size int64) error {
	if err := MakeDurableFolder(d, path.Dir(name)); err != nil {
		return err
	}
	f, err := d.Create(name)
	if err != nil {
		return err
	}
	_, err = io.CopyN(io.NewOffsetWriter(f, 0), r, size)
	if err == nil {
		err = f.Sync()
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	return d.SyncDir(path.Dir(name))
}
