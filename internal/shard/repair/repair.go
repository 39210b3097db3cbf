package repair

import (
	"errors"
	"io/fs"
	"iter"
	"math/rand/v2"
	"os"
	"path"
	"sync"

	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table/keyindex"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/journal"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

func (x *checker) did(format string, args ...any) { x.say(&x.report.Repairs, format, args...) }

func (x *checker) repair() error {
	// History is lost unless the journal can be replayed to its end.
	lostHistory := x.inexact || x.journalled.Damage != nil
	aside, err := newAside(x.disk)
	if err != nil {
		return err
	}
	x.report.SetAside = x.disk.Path(aside.dir)
	write := func() error { return aside.record(x.report) }
	steps := []func() error{write, func() error { return x.mendFiles(aside) }, x.reopen, x.replaySound, x.mendKeyIndexes, x.mendQueues}
	if lostHistory {
		steps = append(steps, x.skipLost, x.rescue)
	}
	steps = append(steps, write, func() error { return datadir.Commit(x.machine, x.state, x.logs) })
	if lostHistory {
		steps = append(steps, func() error { return x.replaceJournal(aside) })
	}
	for _, step := range steps {
		if err := x.ctx.Err(); err != nil {
			return err
		}
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (x *checker) mendFiles(aside aside) error {
	switch {
	case x.inexact:
		if err := aside.copy(datadir.StateFile, 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		x.did("rebuilt the state of the records that were sound: look over the users, roles, settings and group offsets, since any may be missing or out of date")
	case x.journalled.Damage != nil:
		if err := x.survey.SetAsideUnsaved(aside.copy); err != nil {
			return err
		}
	default:
		// This makes durable the entries that are about to be applied.
		j, err := journal.Open(x.disk, datadir.JournalDir, x.machine.Applied(), journal.Options{})
		if err == nil {
			err = j.Close()
		}
		if err != nil {
			return err
		}
	}
	if len(x.survey.Damage) > 0 {
		x.did("left each segment with its sound blocks and fresh indexes")
	}
	return errors.Join(x.survey.Mend(x.state, aside.copy), x.survey.Close())
}

// replaySound applies the entries that follow on from an exact state. It comes
// before any message leaves a queue, or pulls would lease other messages than
// they did, and settles complete those.
func (x *checker) replaySound() error {
	for e, err := range x.entries() {
		if err != nil || x.inexact || e.Index != x.machine.Applied()+1 {
			return err
		}
		if err := errors.Join(x.machine.Apply(e, new(machine.Effects)), x.logs.Ripe().Write(), x.ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// entries yields the sound entries that have not been applied.
func (x *checker) entries() iter.Seq2[machine.Entry, error] {
	return func(yield func(machine.Entry, error) bool) {
		for stored, err := range journal.Salvage(x.disk, datadir.JournalDir, x.machine.Applied()) {
			var e machine.Entry
			if err == nil {
				e, err = machine.DecodeStored(stored)
			}
			if !yield(e, err) {
				return
			}
		}
	}
}

// stored is what the survey has found sound, and all that the replay has added.
func (x *checker) stored(source record.Source, offset record.Offset, count int) iter.Seq2[record.Offset, int] {
	return func(yield func(record.Offset, int) bool) {
		for from, n := range x.survey.Held(source, offset, count) {
			if !yield(from, n) {
				return
			}
		}
		if from, end := max(offset, x.survey.End(source)), offset+record.Offset(count); from < end && !x.inexact {
			yield(from, int(end-from))
		}
	}
}

func (x *checker) replaceJournal(aside aside) error {
	if x.salvaged {
		// Windows renames no open file. Until the journal is new, no broker starts.
		if err := errors.Join(x.close(), datadir.InstallDraftState(x.disk)); err != nil {
			return err
		}
	}
	names, err := disk.Names(x.disk, datadir.JournalDir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := aside.move(path.Join(datadir.JournalDir, name)); err != nil {
			return err
		}
	}
	return datadir.StartJournal(x.disk, x.machine.Applied())
}

// salvageState gives a repair a new state, of what is sound in the old one.
func (x *checker) salvageState() error {
	if !x.Repair {
		x.noted("without its state, the rest of the folder cannot be checked")
		return nil
	}
	active, err := datadir.ReadFormat(x.disk, nil, format.Newest)
	if err != nil {
		return err
	}
	x.state, err = datadir.CreateDraftState(x.disk)
	if err != nil {
		return err
	}
	x.salvaged, x.inexact = true, true
	if err := x.salvageRecords(); err != nil {
		return err
	}
	x.machine, err = machine.New(x.state, new(sync.Mutex))
	// What is left of the state may name an older format, and no migration may run twice.
	x.machine.Offline().SetFormat(active)
	return err
}

func (x *checker) salvageRecords() error {
	file, err := os.Open(x.disk.Path(datadir.StateFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	losses, err := state.Salvage(file, x.state)
	for _, loss := range losses {
		x.found("%s: %s", file.Name(), loss)
	}
	return err
}

func (x *checker) reopen() (err error) {
	if x.inexact && keyindex.Reset(x.state) {
		x.did("compacted topics will be indexed again: until then readers may see replaced messages, and a deleted key can return if its old value was still on disk")
	}
	x.logs, err = log.Open(x.disk, x.state, log.Options{})
	if err == nil {
		err = x.machine.Load(x.logs)
	}
	if err != nil {
		return err
	}
	x.machine.Offline().CreatePartitions()
	if x.inexact {
		return x.keepClosed()
	}
	return nil
}

// keepClosed cares for the accounts of a state that has lost records.
func (x *checker) keepClosed() error {
	// The next start then creates whatever its configuration lists and the state has lost.
	x.machine.Offline().ForgetDeclared()
	marked, err := disk.Exists(x.disk, datadir.AuthFile)
	c := x.machine.Catalog()
	// Format 1 has no note, so nothing says that there were no users.
	if closed := marked || c.Accounts().HadUsers() || c.Format() == format.V1; err != nil || !closed {
		return err
	}
	if c.Accounts().IsEmpty() {
		x.did("the state has no users, and may have lost them, so nobody can connect: start the broker with FANLOG_ADMIN_PASSWORD, with users in its configuration, or with --auth off")
	}
	return datadir.WriteAuthFile(x.disk)
}

func (x *checker) mendKeyIndexes() error {
	x.machine.Offline().ForgetLostSurvivors(func(source record.Source, offset record.Offset) bool {
		for range x.stored(source, offset, 1) {
			return true
		}
		return false
	})
	return x.machine.Damage()
}

func (x *checker) mendQueues() error {
	x.machine.Save()
	offline := x.machine.Offline()
	for _, q := range offline.Queues() {
		tally, err := queue.Audit(x.state, q.ID(), x.stored)
		if err == nil && !tally.Sound() {
			err = queue.Rebuild(x.state, q.ID(), q.Config(), x.stored)
			offline.Reopen(q)
			kept := x.machine.View().Of(q).Unfinished()
			x.did("%s has lost %s, and keeps %d; its leases have ended, and its completed messages are forgotten",
				title(q), plural.Count(max(tally.Counted, tally.Found)-kept, "unfinished message"), kept)
		}
		if err != nil {
			return err
		}
		if x.inexact && offline.EndWork(q) {
			x.did("%s was still being given its history: replay it to add the rest", title(q))
		}
	}
	return offline.CountReferences()
}

// skipLost moves each counter past whatever the lost history may have handed out.
func (x *checker) skipLost() error {
	x.machine.Offline().BecomeSlice(x.slice)
	x.machine.Offline().Renew(rand.Uint64)
	if x.slice.IsWide() {
		x.did("the next start compares this shard's definitions with the others of namespace %q; results and dead letters that were passing between them may be lost, or come twice", x.namespace)
	}
	x.machine.Offline().SkipOffsets()
	x.did("moved ids and receipts on, and each partition's next offset by %d, so that none is used again", machine.Leap)
	return nil
}
