package datadir

import (
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// restorer makes the folders of a backup that has been verified.
type restorer struct {
	name   string
	kept   []extent
	read   func(extent) io.Reader
	report RestoreReport
}

// run finishes shard 0's folder last, so that no broker starts on a part of the backup.
func (r *restorer) run(dir string) error {
	d, err := disk.NewOS(dir)
	if err != nil {
		return err
	}
	root, err := r.unpack(d, r.name, r.kept[0], r.fitPlacement)
	if err != nil {
		return err
	}
	for _, e := range r.kept[1:] {
		s := root.Catalog().Placement().Shard(e.Shard)
		if s == nil { // it was created after shard 0's snapshot
			continue
		}
		if err := r.restoreShard(d, s, e); err != nil {
			return err
		}
	}
	return finishRestored(d, root)
}

func (r *restorer) restoreShard(root disk.Disk, s *placement.Shard, e extent) error {
	if err := MakeShard(root, s.ID, s.Keeps()); err != nil {
		return err
	}
	d := disk.Sub(root, ShardDir(s.ID))
	m, err := r.unpack(d, partName(r.name, s.ID), e, func(*machine.Machine) error { return nil })
	if err != nil {
		return err
	}
	return finishRestored(d, m)
}

// fitPlacement makes shard 0's map that of the backup. They differ by the namespaces that were
// created or deleted while it was taken. A wide one stays only with all its slices.
func (r *restorer) fitPlacement(m *machine.Machine) error {
	old := m.Catalog().Placement()
	next := old.Next()
	isMissing := func(id placement.ShardID) bool {
		isKept := slices.ContainsFunc(r.kept, func(e extent) bool { return e.Shard == id })
		return !isKept || old.Shard(id).State == placement.Deleting
	}
	for _, s := range old.Shards {
		if s.ID == placement.Root || !slices.ContainsFunc(old.ShardsOf(s.Namespace), isMissing) {
			next.Shard(s.ID).State = placement.Ready
		} else {
			next.DeleteShard(s.ID)
		}
	}
	if !old.IsUsed() || next.Equal(old) {
		return nil
	}
	var out machine.Effects
	op := &machine.PlaceOp{Map: *next, Limit: math.MaxInt}
	if err := m.Apply(machine.Entry{Index: m.Applied() + 1, Ops: []machine.Op{op}}, &out); err != nil {
		return err
	}
	return out.Results[0].Err
}

// unpack leaves a snapshot's state as a draft, and returns its machine, which is closed.
func (r *restorer) unpack(d disk.Disk, name string, e extent, adjust func(*machine.Machine) error) (*machine.Machine, error) {
	saved, err := CreateDraftState(d)
	if err != nil {
		return nil, err
	}
	var m *machine.Machine
	err = receiveSnapshot(d, saved, name, r.read(e))
	if err == nil {
		m, err = machine.New(saved, new(sync.Mutex))
	}
	if err == nil {
		err = r.branchOff(d, m, saved, adjust)
	}
	return m, errors.Join(err, saved.Close())
}

// branchOff makes of a copy a shard of its own, with its queues paused.
func (r *restorer) branchOff(d disk.Disk, m *machine.Machine, saved *state.Store, adjust func(*machine.Machine) error) (err error) {
	logs, err := log.Open(d, saved, log.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, logs.Close()) }()
	if err := m.Load(logs); err != nil {
		return err
	}
	if err := adjust(m); err != nil {
		return err
	}
	for _, q := range m.Offline().Queues() {
		if !q.Deleted() {
			m.Offline().Pause(q)
		}
		if !q.Deleted() && m.Catalog().Slice().IsFirst() {
			r.report.Queues++
		}
	}
	if asOf := m.Time().Time(); asOf.After(r.report.AsOf) {
		r.report.AsOf = asOf
	}
	m.Offline().Renew(rand.Uint64)
	return Commit(m, saved, logs)
}

func finishRestored(d disk.Disk, m *machine.Machine) error {
	if err := StartJournal(d, m.Applied()); err != nil {
		return err
	}
	if err := InstallDraftState(d); err != nil {
		return err
	}
	return writeFormatFile(d, m.Catalog().Format())
}
