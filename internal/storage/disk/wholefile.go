package disk

import (
	"errors"
	"io"
	"path"
)

// WriteFile durably replaces the file name with data. After a crash it holds
// all of the old bytes or all of the new, and name+".tmp" may be left beside
// it until the next call. Calls for one name must not overlap.
func WriteFile(d Disk, name string, data []byte) error {
	temp := name + ".tmp"
	f, err := d.Create(temp)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(data, 0)
	if err == nil {
		err = f.Sync()
	}
	err = errors.Join(err, f.Close())
	if err == nil {
		err = d.Rename(temp, name)
	}
	if err != nil {
		_ = d.Remove(temp) // Only to give the space back: err is the cause to report.
		return err
	}
	return d.SyncDir(path.Dir(name))
}

// ReadFile returns all the bytes of a file.
func ReadFile(d Disk, name string) ([]byte, error) {
	f, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(io.NewSectionReader(f, 0, size), data); err != nil {
		return nil, err
	}
	return data, nil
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
