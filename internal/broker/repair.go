package broker

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/fanlog/fanlog/internal/disk"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/journal"
	"github.com/fanlog/fanlog/internal/log"
	"github.com/fanlog/fanlog/internal/queue"
	"github.com/fanlog/fanlog/internal/record"
	"github.com/fanlog/fanlog/internal/state"
)

// A repair takes effect in one step, when it commits the state. What it does
// before that, a second run does again. After it, the old journal can at worst
// be found damaged, and is then set aside with nothing in it to replay.

// draftStateFile takes the place of the state once it is whole.
const draftStateFile = "state.db.draft"

// leap is more than any counter can have advanced in what was lost.
const leap = 1 << 32

// salvageState gives a repair a new state, of what is sound in the old one.
func (x *examination) salvageState() error {
	if !x.Repair {
		x.noted("without its state, the rest of the folder cannot be checked")
		return nil
	}
	saved, err := createDraftState(x.disk)
	if err != nil {
		return err
	}
	x.machine, x.salvaged, x.inexact = newMachine(saved), true, true
	// What is left of the state may name an older format, and no migration may run twice.
	folderFormat, err := checkFormat(x.disk, nil, format.Newest)
	if err != nil {
		return err
	}
	defer func() { x.format = folderFormat }()
	file, err := os.Open(x.disk.Path(stateFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	losses, err := state.Salvage(file, saved)
	for _, loss := range losses {
		x.found("%s: %s", file.Name(), loss)
	}
	return errors.Join(err, x.loadMeta())
}

// createDraftState replaces any draft that is left, unless that is still locked.
func createDraftState(d disk.Disk) (*state.Store, error) {
	backend, err := state.CreateFile(d, draftStateFile)
	if err != nil {
		return nil, err
	}
	return state.Open(backend)
}

func (x *examination) did(format string, args ...any) { x.say(&x.report.Repairs, format, args...) }

func (x *examination) repair() error {
	// History is lost unless the journal can be replayed to its end.
	lostHistory := x.inexact || x.journalled.Damage != nil
	aside, err := newAside(x.disk)
	if err != nil {
		return err
	}
	x.report.SetAside = x.disk.Path(aside.dir)
	write := func() error { return aside.record(x.report) }
	steps := []func() error{write, func() error { return x.mendFiles(aside) }, x.reopen, x.replaySound, x.mendQueues}
	if lostHistory {
		steps = append(steps, x.skipLost, x.rescue)
	}
	steps = append(steps, write, x.commit)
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

func (x *examination) mendFiles(aside aside) error {
	switch {
	case x.inexact:
		if err := aside.copy(stateFile, 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		x.did("rebuilt the state of the records that were sound: look over the users, roles, settings and group offsets, since any may be missing or out of date")
	case x.journalled.Damage != nil:
		if err := x.survey.SetAsideUnsaved(aside.copy); err != nil {
			return err
		}
	default:
		// This makes durable the entries that are about to be applied.
		j, err := journal.Open(x.disk, journalDir, x.applied, journal.Options{})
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

func (x *examination) reopen() (err error) {
	if x.logs, err = log.Open(x.disk, x.state, log.Options{}); err != nil {
		return err
	}
	if err := x.loadCatalog(); err != nil {
		return err
	}
	if x.inexact {
		if err := x.keepClosed(); err != nil {
			return err
		}
	}
	for _, id := range slices.Sorted(maps.Keys(x.topics)) {
		x.topics[id].createPartitions(x.logs, x.topics[id].config.Partitions)
	}
	return nil
}

// createPartitions makes those of the first n that are missing. A hidden log
// keeps nothing for readers.
func (t *topic) createPartitions(logs *log.Store, n int) {
	for i := range n {
		if t.name != "" {
			logs.Create(t.source(i), t.name)
		} else {
			p := logs.Create(t.source(i), hiddenName)
			p.SetStart(p.End())
		}
	}
}

// replaySound applies the entries that follow on from an exact state. It comes
// before any message leaves a queue, or pulls would lease other messages than
// they did, and settles complete those.
func (x *examination) replaySound() error {
	for e, err := range x.entries() {
		if err != nil || x.inexact || e.index != x.applied+1 {
			return err
		}
		if err := errors.Join(x.applyEntry(e), x.logs.Flush(), x.ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// entries yields the sound entries that have not been applied.
func (x *examination) entries() iter.Seq2[*entry, error] {
	return func(yield func(*entry, error) bool) {
		for stored, err := range journal.Salvage(x.disk, journalDir, x.applied) {
			var e *entry
			if err == nil {
				e, err = decodeStored(stored)
			}
			if !yield(e, err) {
				return
			}
		}
	}
}

// stored is what the survey has found sound, and all that the replay has added.
func (x *examination) stored(source record.Source, offset record.Offset, count int) iter.Seq2[record.Offset, int] {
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

func (x *examination) mendQueues() error {
	x.save()
	for _, id := range slices.Sorted(maps.Keys(x.mailboxes)) {
		box := x.mailboxes[id]
		tally, err := queue.Audit(x.state, id, x.stored)
		if err == nil && !tally.Sound() {
			err = queue.Rebuild(x.state, id, box.Whole(), x.stored)
			box.Queue = x.queues.Open(id, box.Whole())
			x.did("%s has lost %d unfinished messages, and keeps %d; its leases have ended, and its completed messages are forgotten",
				box.title(), max(tally.Counted, tally.Found)-box.Unfinished(), box.Unfinished())
		}
		if err != nil {
			return err
		}
		if x.inexact {
			x.settleLooseEnds(box)
		}
	}
	x.save()
	x.logs.ClearPins()
	return queue.References(x.state, x.Pin)
}

// settleLooseEnds ends the work that a queue's head and settings have to agree on.
func (x *examination) settleLooseEnds(box *mailbox) {
	if box.StopFilling(); box.backfill != nil {
		x.did("%s was still being given its history: replay it to add the rest", box.title())
		box.backfill = nil
		x.saveMailbox(box)
	}
	if box.space == nil {
		x.discard(box)
	}
}

// skipLost moves each counter past whatever the lost history may have handed out.
func (x *examination) skipLost() error {
	x.renew()
	for _, t := range x.topics {
		for i := 0; i < t.config.Partitions && t.name != ""; i++ {
			p := x.logs.Partition(t.source(i))
			if x.format >= format.V2 {
				t.skipped = append(t.skipped, span{p.Source(), p.End(), p.End() + leap})
			}
			p.Skip(leap)
		}
		x.saveTopic(t)
	}
	x.did("moved ids and receipts on, and each partition's next offset by %d, so that none is used again", leap)
	return nil
}

// commit leaves the files that are due for deletion to the next start.
func (m *machine) commit() error {
	m.save()
	logs, err := m.logs.Freeze(m.state)
	if err == nil {
		err = errors.Join(m.damage(), logs.Sync())
	}
	if err != nil {
		return err
	}
	return m.state.Freeze().Commit()
}

func (x *examination) replaceJournal(aside aside) error {
	if x.salvaged {
		// Windows renames no open file. Until the journal is new, no broker starts.
		if err := errors.Join(x.close(), installDraftState(x.disk)); err != nil {
			return err
		}
	}
	names, err := x.disk.List(journalDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, name := range names {
		if err := aside.move(path.Join(journalDir, name)); err != nil {
			return err
		}
	}
	return startJournal(x.disk, x.applied)
}

func installDraftState(d disk.Disk) error {
	if err := d.Rename(draftStateFile, stateFile); err != nil {
		return err
	}
	return d.SyncDir(".")
}

// startJournal makes an empty journal that follows on from a state.
func startJournal(d disk.Disk, applied journal.Index) error {
	j, err := journal.Open(d, journalDir, applied, journal.Options{Replicated: true})
	if err != nil {
		return fmt.Errorf("starting a new journal: %w", err)
	}
	return j.Close()
}
