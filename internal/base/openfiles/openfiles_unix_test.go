//go:build unix

package openfiles

import (
	"errors"
	"io/fs"
	"strings"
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

func TestAwaitGivesUpAndNamesTheRemedy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := Await(func() (int, error) { return 0, syscall.EMFILE })
		if !errors.Is(err, syscall.EMFILE) || !strings.Contains(err.Error(), "ulimit -n") {
			t.Errorf("the wait ends with %v", err)
		}
	})
}
