package state

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

// tight makes a few keys enough for merges of several slices.
var tight = limits{budget: 6 * entryOverhead, staleFloor: 100, sliceKeys: 3, sliceBytes: 1 << 20}

type contents map[string]string

func (c contents) keys(from, prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c)), func(k string) bool {
		return k < from || !strings.HasPrefix(k, prefix)
	})
}

func readAll(r Reader) contents {
	all := contents{}
	for k, v := range r.Scan(nil, nil) {
		all[string(k)] = string(v)
	}
	return all
}

// faulty lets a test fail, or act in the middle of, any backend's writes.
type faulty struct {
	Backend
	beforeWrite func() error
}

func (f faulty) write(b bucket, changes []entry) error {
	if err := f.beforeWrite(); err != nil {
		return err
	}
	return f.Backend.write(b, changes)
}

// A model runs a Store beside plain maps.
type model struct {
	open            func() Backend
	beforeWrite     func() error
	store           *Store
	live, committed contents
	pending         []frozenContents // oldest first
	snapshots       []snapshotContents
}

type frozenContents struct {
	*Checkpoint
	want contents
}

type snapshotContents struct {
	*Snapshot
	want contents
}

func text(least, most int) *rapid.Generator[string] {
	return rapid.StringOfN(rapid.SampledFrom([]rune{0, 'a', 'b'}), least, most, -1)
}

var (
	anyKey    = text(1, 3)
	anyPrefix = text(0, 2)
)

func (m *model) reopen(t *rapid.T) {
	if m.store != nil {
		must(t, m.store.Close())
	}
	var err error
	m.store, err = Open(faulty{m.open(), func() error { return m.beforeWrite() }})
	must(t, err)
	m.store.limits = tight
	m.live, m.pending, m.snapshots = maps.Clone(m.committed), nil, nil
	expect(t, m.store, m.committed)
}

func (m *model) put(t *rapid.T) {
	for _, key := range rapid.SliceOfN(anyKey, 1, 8).Draw(t, "keys") {
		value := text(0, 4).Draw(t, "value")
		if rapid.IntRange(0, 50).Draw(t, "large") == 25 {
			value = strings.Repeat(value, pieceSize)
		}
		m.store.Put([]byte(key), []byte(value))
		m.live[key] = value
	}
}

func (m *model) delete(t *rapid.T) {
	key := anyKey.Draw(t, "key")
	m.store.Delete([]byte(key))
	delete(m.live, key)
}

func (m *model) drain(t *rapid.T) {
	prefix := anyPrefix.Draw(t, "prefix")
	want := m.live.keys("", prefix)
	var got []string
	for key := range m.store.Scan(nil, []byte(prefix)) {
		got = append(got, string(key))
		m.store.Delete(key)
		delete(m.live, string(key))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("drained %q, want %q", got, want)
	}
}

func (m *model) freeze(*rapid.T) {
	m.pending = append(m.pending, frozenContents{m.store.Freeze(), maps.Clone(m.live)})
}

func (m *model) snapshot(*rapid.T) {
	m.snapshots = append(m.snapshots, snapshotContents{m.store.Snapshot(), m.committed})
	if len(m.snapshots) > 3 {
		m.snapshots[0].Close()
		m.snapshots = m.snapshots[1:]
	}
}

// commit commits any pending checkpoint, uses the store between its writes, and
// may fail one of them.
func (m *model) commit(t *rapid.T) {
	if len(m.pending) == 0 {
		m.freeze(t)
	}
	i := rapid.IntRange(0, len(m.pending)-1).Draw(t, "checkpoint")
	var wantErr error
	m.beforeWrite = func() error {
		switch rapid.IntRange(0, 11).Draw(t, "meanwhile") {
		case 3:
			wantErr = disk.ErrFull
		case 4:
			m.snapshot(t)
		case 5:
			m.drain(t)
		case 6:
			m.put(t)
		case 7:
			m.freeze(t)
		}
		return wantErr
	}
	if err := m.pending[i].Commit(); !errors.Is(err, wantErr) {
		t.Fatalf("Commit returned %v, want %v", err, wantErr)
	}
	if wantErr == nil {
		must(t, m.pending[0].Commit()) // Done or overtaken: it must change nothing.
		m.committed, m.pending = m.pending[i].want, m.pending[i+1:]
	}
}

func (m *model) check(t *rapid.T) {
	key, from, prefix := anyKey.Draw(t, "get"), text(0, 3).Draw(t, "from"), anyPrefix.Draw(t, "prefix")
	probe := func(r Reader, want contents) {
		value, ok := r.Get([]byte(key))
		if wantValue, wantOK := want[key]; ok != wantOK || string(value) != wantValue {
			t.Fatalf("Get(%q) = %.9q, %t; want %.9q, %t", key, value, ok, wantValue, wantOK)
		}
		keys := want.keys(from, prefix)
		first, value, ok := r.Seek([]byte(from), []byte(prefix))
		if ok != (len(keys) > 0) || ok && (string(first) != keys[0] || string(value) != want[keys[0]]) {
			t.Fatalf("Seek(%q, %q) = %q, %.9q, %t; want the first of %q", from, prefix, first, value, ok, keys)
		}
	}
	probe(m.store, m.live)
	for _, s := range m.snapshots {
		probe(s, s.want)
	}
}

func (m *model) scan(t *rapid.T) {
	expect(t, m.store, m.live)
	for _, s := range m.snapshots {
		expect(t, s, s.want)
	}
}

func runModel(t *rapid.T, open func() Backend) {
	m := &model{open: open, committed: contents{}}
	m.reopen(t)
	defer func() { must(t, m.store.Close()) }()
	for range 3 {
		t.Repeat(map[string]func(*rapid.T){
			"": m.check, "put": m.put, "put more": m.put, "delete": m.delete, "drain": m.drain, "scan": m.scan,
			"freeze": m.freeze, "commit": m.commit, "commit more": m.commit, "snapshot": m.snapshot,
		})
		m.scan(t)
		m.reopen(t)
	}
}

func TestMemoryStoreActsLikeAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := NewMemory(nil)
		runModel(t, func() Backend { return b })
	})
}

func TestBoltStoreActsLikeAMap(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.db")
	rapid.Check(t, func(t *rapid.T) {
		must(t, os.RemoveAll(path))
		runModel(t, func() Backend { return openUnsynced(t, path) })
	})
}
