package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

// writeNewFile makes a file that appears only once write has succeeded, and all of it is on disk.
func writeNewFile(name string, write func(*os.File) error) error {
	if err := refuseExisting(name); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(name), filepath.Base(name)+".partial-")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", name, errors.Unwrap(err))
	}
	defer os.Remove(draft.Name())
	err = write(draft)
	if err == nil {
		err = draft.Sync()
	}
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return installFile(draft.Name(), name)
}

func refuseExisting(name string) error {
	if _, err := os.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, fmt.Errorf("%s exists, and fanlog overwrites nothing: choose another name", name))
	}
	return nil
}

// installFile durably gives a file its name, in the same folder.
func installFile(draft, name string) error {
	if err := refuseExisting(name); err != nil {
		return err
	}
	folder, err := disk.NewOS(filepath.Dir(name))
	if err != nil {
		return err
	}
	if err := folder.Rename(filepath.Base(draft), filepath.Base(name)); err != nil {
		return err
	}
	return folder.SyncDir(".")
}
