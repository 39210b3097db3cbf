package clustertest

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

// diary is what the test has done to one cluster and what the nodes have logged, in order.
type diary struct {
	t     *testing.T
	began time.Time

	mu    sync.Mutex
	lines []string
}

func newDiary(t *testing.T) *diary {
	d := &diary{t: t, began: time.Now()}
	t.Cleanup(d.keepIfFailed)
	return d
}

// now is the time in all histories.
func (d *diary) now() int64 { return int64(time.Since(d.began)) }

func (d *diary) note(format string, args ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lines = append(d.lines, fmt.Sprintf("%8.3f ", time.Since(d.began).Seconds())+fmt.Sprintf(format, args...))
}

func (d *diary) keepIfFailed() {
	if !d.t.Failed() {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.t.Logf("the diary ends:\n%s", strings.Join(d.lines[max(len(d.lines)-40, 0):], "\n"))
	f, err := os.CreateTemp("", "clustertest-*.log")
	must(d.t, err)
	defer f.Close()
	_, err = f.WriteString(strings.Join(d.lines, "\n"))
	must(d.t, err)
	d.t.Logf("all of it is in %s", f.Name())
}

// await polls for what sends the test no signal, until check has no complaint.
func (d *diary) await(what string, check func() error) {
	d.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if d.t.Failed() || time.Now().After(deadline) {
			d.t.Fatalf("waiting for %s: %v", what, err)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
