package shard

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/journal"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// recover loads the last checkpoint and replays the journal after it.
func (s *Shard) recover() error {
	o := &s.options
	d, err := o.Folder()
	if err != nil {
		return err
	}
	backend := o.State
	if backend == nil && o.Memory {
		backend = state.NewMemory(nil)
	}
	s.state, err = datadir.Open(d, backend, o.Format, s.replica != nil || o.detaching)
	if err != nil {
		return datadir.MarkDamage(err)
	}
	s.reserve.disk, s.reserve.reserve = d, o.MinFree
	if err := s.load(d); err != nil {
		return errors.Join(datadir.MarkDamage(err), s.closeFiles())
	}
	s.clock.start(s.machine.Time())
	s.authFile.read(d)
	return nil
}

func (s *Shard) load(d disk.Disk) (err error) {
	s.machine, err = machine.New(s.state, &s.catalog)
	if err != nil {
		return err
	}
	// The journal is verified first, because opening the logs cuts them.
	committed, err := s.openJournal(d)
	if err != nil {
		return err
	}
	options := log.Options{Shared: s.options.Budget.logs, SegmentBytes: s.options.SegmentBytes, SyncInOrder: s.options.Pace != nil, Logger: s.logger}
	if s.replica != nil {
		options.Replicas = s.options.Replicas
	}
	s.logs, err = log.Open(d, s.state, options)
	if err != nil {
		return err
	}
	s.janitor.logs = s.logs
	s.account.open(s.logs.Unwritten)
	s.account.limitForReads(s.machine)
	s.equipCheckpointer()
	defer s.checkpointer.noteMemory()
	s.equipCompactor()
	if err := s.machine.Load(s.logs); err != nil {
		return err
	}
	if err := s.checkpointer.release(s.machine.Applied()); err != nil {
		return err
	}
	for index := s.machine.Applied() + 1; index <= committed; index++ {
		if err := s.replay(index); err != nil {
			return s.inEntry(index, err)
		}
	}
	return nil
}

// openJournal returns the last entry that is known to count.
func (s *Shard) openJournal(d disk.Disk) (committed journal.Index, err error) {
	if s.replica != nil {
		return s.replica.Applied(), nil
	}
	s.journal, err = journal.Open(d, datadir.JournalDir, s.machine.Applied(), journal.Options{
		SegmentBytes: s.options.SegmentBytes, FreeSpace: s.reserve.freeForJournal, Logger: s.logger, Replicated: s.options.detaching,
	})
	if err != nil {
		return 0, err
	}
	return s.journal.Last(), nil
}

func (s *Shard) equipCheckpointer() {
	c := &s.checkpointer
	c.every, c.wake, c.journal, c.logs, c.state = s.options.CheckpointBytes, make(chan struct{}, 1), s.journal, s.logs, s.state
	c.account, c.reserve, c.watch, c.logger = s.account, &s.reserve, s.watch, s.logger
	c.hold, c.fail, c.format = s.proposals.hold, s.fail, s.Format
	c.pace = func() bool { return s.awaitPace(Checkpointer) }
	c.locked = func(use func(*machine.Machine)) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.finishUnfinished()
		use(s.machine)
	}
	if s.replica != nil {
		c.replicated = s.replica.noteSaved
	}
}

func (s *Shard) inEntry(index journal.Index, err error) error {
	return fmt.Errorf("replaying entry %d of %s: %w", index, s.reserve.disk.Path(datadir.JournalDir), err)
}

func (s *Shard) replay(index journal.Index) error {
	stored, err := s.journal.Read(index)
	if err != nil {
		return err
	}
	e, err := machine.DecodeStored(stored)
	if err != nil {
		return err
	}
	s.checkpointer.unsaved.Add(int64(len(stored.Data[0])))
	s.limitForEntry()
	if err := s.machine.Apply(e, &s.effects); err != nil {
		return err
	}
	return s.writeLogs(s.logs.Ripe())
}

func (s *Shard) closeFiles() error {
	s.account.close()
	var errs []error
	if s.logs != nil {
		errs = append(errs, s.logs.Close())
	}
	if s.journal != nil && s.replica == nil {
		errs = append(errs, s.journal.Close())
	}
	return errors.Join(append(errs, s.state.Close())...)
}

// begin starts a new epoch in format v or a later one, before anything else can be proposed.
func (s *Shard) begin(c committer, v format.Version) error {
	if s.replica == nil { // so the entry is sure to count
		if err := s.checkpointer.markFolderNow(v); err != nil {
			return err
		}
	}
	s.mu.Lock()
	s.catalog.Lock()
	s.committer, s.following = c, false
	s.catalog.Unlock()
	s.mu.Unlock()
	s.startCommitting(c)

	op := &machine.StartOp{Incarnation: record.Incarnation(random() | 1), Format: v, Slice: s.options.Slice}
	err := s.Do(context.Background(), op)
	if errors.Is(err, api.ErrDiskFull) {
		// What has just been replayed may be all that takes the space.
		if err := s.checkpointer.tidyUp(true); err != nil && !errors.Is(err, disk.ErrFull) {
			s.fail(err)
			return err
		}
		err = s.Do(context.Background(), op)
	}
	s.mu.Lock()
	s.clock.catchUp(s.machine.Time()) // with that of an earlier leader
	s.mu.Unlock()
	s.reserve.keepBallast()
	nudge(s.checkpointer.wake) // no entry does, if the replay has left some unsaved
	return err
}

// Seed readies a folder, with data or without, to be a cluster's first. It returns
// the index that its state covers.
func Seed(options Options) (journal.Index, error) {
	s, err := Open(options)
	if err != nil {
		return 0, err
	}
	err = errors.Join(s.begin(newLocalCommitter(s), s.options.Format), s.Close())
	return s.machine.Applied(), err
}

// Detach makes a node's state that of a broker on its own, with all that its journal
// holds, committed or not. The caller then removes the cluster's file.
func Detach(dir string) error {
	s, err := Open(Options{Dir: dir, detaching: true})
	if err != nil {
		return err
	}
	if err := s.begin(newLocalCommitter(s), s.options.Format); err != nil {
		return errors.Join(err, s.Close())
	}
	// The cluster may have gone further, and given out ids and receipts that this must not.
	s.Resign()
	s.machine.Offline().Renew(random)
	return errors.Join(s.Close(), s.machine.Damage())
}

// random draws from crypto/rand, which a simulator can seed.
func random() uint64 {
	var b [8]byte
	rand.Read(b[:])
	return binary.BigEndian.Uint64(b[:])
}
