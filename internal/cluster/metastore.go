package cluster

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/lock"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/journal"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// metaStore is the [datadir.ClusterFile]: a state store with one record, which is all
// that a node must remember beside the broker's data. Its lock is the folder's.
type metaStore struct {
	mu       lock.Mutex // held for a change, which a reader never waits for
	store    *state.Store
	metadata atomic.Pointer[metadata]
	watch    *disk.Watch // the replica's, once that is open
	// broken is why a term could not be saved. Nothing may be promised after that.
	broken atomic.Pointer[error]
}

// termKey is Raft's name for its term.
const termKey = "CurrentTerm"

// metadata is that record.
type metadata struct {
	cluster, node string
	// catchUp is how far the journal must come before the node votes: see rejoin.go.
	catchUp journal.Index
	// Raft's term and vote, under the keys that it chooses.
	values   []value
	snapshot snapshotMark
	founder  bool
	// wrong is why the data must be copied again, if it must.
	wrong string
}

type value struct {
	key, text string
	number    uint64
}

// snapshotMark is an entry that the saved state covers, and the members as of then.
// The journal goes on from it, and may go further back.
type snapshotMark struct {
	index        journal.Index
	term         uint64
	members      []raft.Server
	membersIndex uint64
}

func (f *metadata) code(c *codec.Coder) {
	codec.String(c, &f.cluster)
	codec.String(c, &f.node)
	codec.Uint(c, &f.catchUp)
	codec.Slice(c, &f.values, func(c *codec.Coder, v *value) {
		codec.String(c, &v.key)
		codec.String(c, &v.text)
		codec.Uint(c, &v.number)
	})
	codec.Uint(c, &f.snapshot.index)
	codec.Uint(c, &f.snapshot.term)
	codec.Slice(c, &f.snapshot.members, func(c *codec.Coder, s *raft.Server) {
		codec.String(c, &s.ID)
		codec.String(c, &s.Address)
		codec.Int(c, &s.Suffrage)
	})
	codec.Uint(c, &f.snapshot.membersIndex)
	codec.Since(c, format.V2, func(c *codec.Coder) { // no other node reads these
		codec.Bool(c, &f.founder)
		codec.String(c, &f.wrong)
	})
}

// openMetaStore returns nil if the folder belongs to no cluster.
func openMetaStore(d disk.Disk) (*metaStore, error) {
	if exists, err := disk.Exists(d, datadir.ClusterFile); !exists {
		return nil, err
	}
	l, err := newMetaStore(state.OpenFile(d, datadir.ClusterFile))
	if err == nil {
		record, _ := l.store.Get(state.Meta.Key())
		err = errors.Join(l.store.Err(), codec.Decode(record, l.metadata.Load().code))
		if err != nil || l.read().cluster == "" {
			err = errors.Join(state.ErrDamaged, err, l.close())
		}
	}
	if errors.Is(err, state.ErrDamaged) {
		return nil, api.ErrDamaged.Withf("%s is damaged: empty the folder, and the node will copy the cluster's data", d.Path(datadir.ClusterFile))
	}
	return l, err
}

func newMetaStore(backend state.Backend, err error) (*metaStore, error) {
	if err != nil {
		return nil, err
	}
	store, err := state.Open(backend)
	l := &metaStore{store: store, watch: disk.NewWatch(func(bool) {})}
	l.metadata.Store(new(metadata))
	return l, err
}

// createMetaStore makes a folder that of a node, in one step.
func createMetaStore(d disk.Disk, f metadata) (*metaStore, error) {
	const draft = datadir.ClusterFile + ".draft"
	l, err := newMetaStore(state.CreateFile(d, draft))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(l.change(func(to *metadata) { *to = f }), l.close()); err != nil {
		return nil, err
	}
	if err := errors.Join(d.RenameNew(draft, datadir.ClusterFile), d.SyncDir(".")); err != nil {
		return nil, err
	}
	return openMetaStore(d)
}

func (l *metaStore) close() error { return l.store.Close() }

// read returns the metadata, whose lists never change.
func (l *metaStore) read() metadata { return *l.metadata.Load() }

// change returns once the change is on disk.
func (l *metaStore) change(change func(*metadata)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.broken.Load(); err != nil {
		return *err
	}
	f := l.read()
	f.values = slices.Clone(f.values)
	change(&f)
	l.store.Put(state.Meta.Key(), codec.Encode(nil, f.code))
	if err := l.watch.Do(shard.HangTime, l.store.Freeze().Commit); err != nil {
		return err
	}
	l.metadata.Store(&f)
	return nil
}

func (l *metaStore) get(key string) value {
	for _, v := range l.read().values {
		if v.key == key {
			return v
		}
	}
	return value{}
}

func (l *metaStore) set(values ...value) error {
	return l.change(func(f *metadata) {
		for _, v := range values {
			f.values = append(slices.DeleteFunc(f.values, func(old value) bool { return old.key == v.key }), v)
		}
	})
}

// term is the newest that the node has promised.
func (l *metaStore) term() uint64 { return l.get(termKey).number }
