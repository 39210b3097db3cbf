//go:build unix

package openfiles

import (
	"errors"
	"io/fs"
	"syscall"
	"testing"
	"testing/synctest"
)

func TestAwaitOutlastsOnlyAWantOfFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		causes, tries := []error{syscall.EMFILE, syscall.ENFILE, syscall.ENOENT}, 0
		got, err := Await(func() (int, error) {
			tries++
			return tries, &fs.PathError{Op: "open", Err: causes[tries-1]}
		})
		if got != 3 || !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("try %d gives %v", got, err)
		}
	})
}
