package broker_test

import (
	"bytes"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// folder is a real data folder.
type folder struct {
	t   *testing.T
	dir string
	log logBuffer
}

type logBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) has(text string) bool {
	l.Lock()
	defer l.Unlock()
	return strings.Contains(l.text.String(), text)
}

func newFolder(t *testing.T) *folder { return &folder{t: t, dir: t.TempDir()} }

func (f *folder) tryOpen() (*broker.Broker, error) {
	return broker.Open(broker.Options{Dir: f.dir, MinFree: api.None, Logger: slog.New(slog.NewTextHandler(&f.log, nil))})
}

func (f *folder) open() *rig { return newRig(f.t, must(f.tryOpen())) }

// copy gives, while a broker rests in the folder, what a kill would leave.
func (f *folder) copy() *folder {
	c := newFolder(f.t)
	ok(os.CopyFS(c.dir, os.DirFS(f.dir)))
	return c
}

// only returns the one file that matches a pattern.
func (f *folder) only(pattern string) string {
	f.t.Helper()
	names := must(filepath.Glob(filepath.Join(f.dir, pattern)))
	if len(names) != 1 {
		f.t.Fatalf("%s matches %v", pattern, names)
	}
	return names[0]
}

func edit(name string, change func([]byte) []byte) {
	ok(os.WriteFile(name, change(must(os.ReadFile(name))), 0o600))
}

func (f *folder) contents() map[string]string {
	files := map[string]string{}
	ok(filepath.WalkDir(f.dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = string(must(os.ReadFile(name)))
		}
		return err
	}))
	return files
}

// refuses requires that a start fails, says why, and changes no file but the state.
func (f *folder) refuses(kind error, mention string) {
	f.t.Helper()
	before := f.contents()
	b, err := f.tryOpen()
	if err == nil {
		b.Close()
	}
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), mention) {
		f.t.Fatalf("opening gives %v, want %q with a mention of %q", err, kind, mention)
	}
	after := f.contents()
	for name, content := range before {
		if now, kept := after[name]; !kept || (now != content && filepath.Base(name) != "state.db") {
			f.t.Errorf("the refused start has changed %s", name)
		}
	}
}

// storedFolder is closed, with 100 messages in the topic and the queue "orders".
func storedFolder(t *testing.T) *folder {
	f := newFolder(t)
	r := f.open()
	r.createOrders(api.TopicConfig{}, api.QueueConfig{})
	r.publishEach(0, 100, 1000)
	ok(r.broker.Close())
	return f
}

func TestNewerFormatIsRefused(t *testing.T) {
	f := storedFolder(t)
	edit(f.only("FORMAT"), func([]byte) []byte { return []byte("fanlog data format 3\n") })
	f.refuses(api.ErrInvalid, "upgrade fanlog")
}

func TestFormatSavedByAnEditorIsRead(t *testing.T) {
	f := storedFolder(t)
	edit(f.only("FORMAT"), func([]byte) []byte { return []byte("\ufefffanlog data format 1\r\n\r\n") })
	f.open().wantLog(0, 100)
}

func TestFolderThatLacksAPartIsRefused(t *testing.T) {
	whole := storedFolder(t)
	for part, mention := range map[string]string{"state.db": "state.db", "FORMAT": "FORMAT", "journal": "journal", "logs": ".log"} {
		f := whole.copy()
		ok(os.RemoveAll(f.only(part)))
		f.refuses(api.ErrDamaged, mention)
	}
}

func TestFolderInUseIsRefused(t *testing.T) {
	f := storedFolder(t)
	r := f.open()
	if _, err := f.tryOpen(); !errors.Is(err, state.ErrLocked) || !strings.Contains(err.Error(), f.dir) {
		t.Fatalf("a second broker gets %v", err)
	}
	r.publishEach(100, 101, 10)
	ok(r.broker.Close())
	f.open().wantLog(0, 101)
}

func TestNamesThatDifferInCaseShareNoFiles(t *testing.T) {
	f := newFolder(t)
	r := f.open()
	for _, name := range []string{"Orders", "orders"} {
		must(must(r.CreateTopic(r.ctx, name, api.TopicConfig{Partitions: 1})).Publish(r.ctx, nil, []byte(name)))
	}
	ok(r.broker.Close())
	logs := must(os.ReadDir(f.only("logs")))
	if len(logs) != 2 || strings.EqualFold(logs[0].Name(), logs[1].Name()) {
		t.Fatalf("the logs are in %v", logs)
	}
}

func TestPowerCutAfterAKilledFirstStartLeavesAFolderThatOpens(t *testing.T) {
	for seed := range uint64(512) {
		sim := disk.NewSim(seed)
		backend := state.NewMemory(func() error { return sim.Step() })
		for _, next := range []func(*disk.Sim) *disk.Sim{(*disk.Sim).Restart, (*disk.Sim).Reboot} {
			sim.CutAfter(1 + int(seed%8))
			if b, err := broker.Open(broker.Options{Disk: sim, State: backend}); err == nil {
				t.Fatalf("seed %d: the start was not cut short, and closed with %v", seed, b.Close())
			}
			sim, seed = next(sim), seed/8
		}
		ok(must(broker.Open(broker.Options{Disk: sim, State: backend})).Close())
	}
}
