//go:build unix

package openfiles

import (
	"errors"
	"io/fs"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestAwaitOutlastsOnlyAWantOfFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		causes, tries := []error{syscall.EMFILE, syscall.ENFILE, syscall.ENOENT}, 0
		got, err := Await("file", func() (int, error) {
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
		_, err := Await("file", func() (int, error) { return 0, syscall.EMFILE })
		if !errors.Is(err, syscall.EMFILE) || !strings.Contains(err.Error(), "ulimit -n") {
			t.Errorf("the wait ends with %v", err)
		}
	})
}

func TestAFoldersFileIsAwaitedUntilItGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		warnings, ended := make(chan struct{}, 2), make(chan error, 2)
		f := Persist("/data", func() { warnings <- struct{}{} })
		for _, path := range []string{"/data/journal/1", "/data2/journal/1"} {
			go func() {
				_, err := Await(path, func() (int, error) { return 0, syscall.EMFILE })
				ended <- err
			}()
		}
		time.Sleep(2 * time.Minute)
		if len(ended) != 1 || len(warnings) != 1 || !f.Starves() {
			t.Errorf("%d waits have ended, with %d warnings, and Starves is %v", len(ended), len(warnings), f.Starves())
		}
		f.GiveUp()
		if err := errors.Join(<-ended, <-ended); !errors.Is(err, syscall.EMFILE) || f.Starves() {
			t.Errorf("the waits end with %v, and Starves is %v", err, f.Starves())
		}
	})
}
