// Package repair checks a data folder that no broker has open, and mends it.
//
// A check changes nothing. A repair deletes nothing: it sets the bad bytes aside. It takes effect
// in one step, when it commits the state. What it does before that, a second run does again.
// After it, the old journal can at worst be found damaged, and is then set aside with nothing in it to replay.
package repair

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/journal"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Options say how to check a data folder.
type Options struct {
	// Repair mends what is damaged. Without it nothing is changed.
	Repair bool
	// Progress, if set, hears how many of the folder's bytes have been read.
	Progress func(done, total int64)
}

// Report is what a check has found, and what a repair has done, in sentences.
type Report struct {
	Damage []string `json:"damage"`
	// Notes are what is unusual, but needs no repair.
	Notes   []string `json:"notes"`
	Repairs []string `json:"repairs"`
	// SetAside is the folder in which a repair has put the bad bytes, and its report. Each shard
	// has its own, and this is the first.
	SetAside string `json:"set_aside,omitempty"`

	// What was found sound. Entries are those that wait in the journal.
	Entries  int64 `json:"journal_entries"`
	Queues   int64 `json:"queues"`
	Messages int64 `json:"messages"`
}

// Check verifies every checksum and cross-reference of a data folder that no broker has
// open, and of the shards in it. Damage that it leaves unrepaired is an [api.ErrDamaged].
func Check(ctx context.Context, dir string, options Options) (Report, error) {
	d, err := datadir.OpenExisting(dir)
	if err != nil {
		return Report{}, err
	}
	return CheckDisk(ctx, d, options)
}

// CheckDisk is [Check] on a real folder, through a disk that a test can make fail.
func CheckDisk(ctx context.Context, d disk.Disk, options Options) (Report, error) {
	ids, err := datadir.Shards(d)
	if err != nil {
		return Report{}, err
	}
	all := &progress{show: options.Progress, total: bytesToCheck(d.Path("."))}
	for _, id := range ids {
		all.total += bytesToCheck(d.Path(datadir.ShardDir(id)))
	}
	x := newChecker(ctx, d, options, all)
	kept, _ := datadir.OwnNamespace(d) // only a shard's folder has one
	x.namespace, x.slice = slice.Parse(kept)
	err = x.checkAndRepair()
	if err == nil || errors.Is(err, api.ErrDamaged) {
		err = errors.Join(err, x.checkShards(ids))
		all.advance(all.total)
	}
	return x.report, errors.Join(err, x.close())
}

// progress counts the bytes of all shards.
type progress struct {
	show        func(done, total int64)
	done, total int64
}

func (p *progress) advance(bytes int64) {
	p.done = min(p.done+bytes, p.total)
	if p.show != nil {
		p.show(p.done, p.total)
	}
}

func newChecker(ctx context.Context, d disk.Disk, options Options, all *progress) *checker {
	return &checker{
		Options: options, ctx: ctx, disk: d, progress: all, left: bytesToCheck(d.Path(".")),
		report: Report{Damage: []string{}, Notes: []string{}, Repairs: []string{}}, said: map[string]bool{},
	}
}

// checkAndRepair is for one shard's folder.
func (x *checker) checkAndRepair() (err error) {
	d := x.disk
	x.member, err = disk.Exists(d, datadir.ClusterFile)
	if x.member && x.Repair {
		return api.ErrInvalid.Withf(`%s belongs to a node of a cluster, whose copies a repair would set apart: empty it, and the node will copy the cluster's data; if there is no other copy, run "fanlog cluster detach" first`, d.Path("."))
	}
	if err == nil {
		err = x.run()
	}
	switch {
	case err != nil || len(x.report.Damage) == 0:
	case x.Repair:
		err = x.repair()
		if err != nil {
			err = fmt.Errorf("the repair has stopped, and can be run again: %w", err)
		} else {
			x.placements = placements{x.machine.Catalog().Placement()}
		}
	case x.member:
		err = api.ErrDamaged.Withf(`%s is damaged: empty it, and the node will copy the cluster's data; if there is no other copy, run "fanlog cluster detach" on it, and then a repair`, d.Path("."))
	default:
		err = api.ErrDamaged.Withf(`%s is damaged: restore a backup, or run "fanlog check --repair"`, d.Path("."))
	}
	return datadir.MarkDamage(err)
}

// bytesToCheck is only for showing progress, so it passes over errors.
func bytesToCheck(dir string) (total int64) {
	for _, pattern := range []string{datadir.StateFile, datadir.JournalDir + "/*.journal", datadir.LogsDir + "/*/*/*.log"} {
		names, _ := fs.Glob(os.DirFS(dir), pattern)
		for _, name := range names {
			if info, err := os.Stat(filepath.Join(dir, name)); err == nil {
				total += info.Size()
			}
		}
	}
	return total
}

// checker is the check of one shard. Until repair, what it puts in the machine's
// state stays in memory.
type checker struct {
	// wideQueues has the queues that the report counts for each wide namespace.
	wideQueues map[string]int64

	Options
	ctx      context.Context
	disk     disk.Disk
	report   Report
	said     map[string]bool
	progress *progress
	left     int64 // of this shard's bytes
	member   bool  // of a cluster
	// namespace is that of a shard other than 0, if it is known.
	namespace  string
	slice      slice.Slice
	placements placements

	machine    *machine.Machine // nil if the state is damaged, and is not to be repaired
	state      *state.Store
	logs       *log.Store // nil until the repair opens them
	survey     *log.Survey
	journalled journal.Verdict
	// salvaged says that the state is a new file, of what was sound in the old.
	salvaged bool
	// old is the damaged state, if it could be opened, for its lock.
	old state.Backend
	// inexact says that the state is not exactly a checkpoint that the journal
	// follows on from. A replay would then not do what was acknowledged.
	inexact bool
}

func (x *checker) say(list *[]string, format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !x.said[text] {
		x.said[text], *list = true, append(*list, text)
	}
}

func (x *checker) found(format string, args ...any) { x.say(&x.report.Damage, format, args...) }

func (x *checker) noted(format string, args ...any) { x.say(&x.report.Notes, format, args...) }

func (x *checker) advance(bytes int64) error {
	bytes = min(bytes, x.left)
	x.left -= bytes
	x.progress.advance(bytes)
	return x.ctx.Err()
}

func (x *checker) close() (err error) {
	if x.survey != nil {
		err = x.survey.Close()
	}
	if x.old != nil {
		err = errors.Join(err, x.old.Close())
	}
	if x.logs != nil {
		err = errors.Join(err, x.logs.Close())
	}
	if x.state != nil {
		err = errors.Join(err, x.state.Close())
	}
	return err
}

func (x *checker) run() error {
	if err := x.checkState(); err != nil || x.machine == nil {
		return err
	}
	if err := x.checkJournal(); err != nil {
		return err
	}
	if err := x.checkSlice(); err != nil {
		return err
	}
	wasInexact := x.inexact
	if err := x.checkStored(); err != nil {
		return err
	}
	if x.inexact && !wasInexact {
		if err := errors.Join(x.survey.Close(), x.checkStored()); err != nil {
			return err
		}
	}
	return x.advance(x.left)
}

func (x *checker) checkJournal() (err error) {
	x.journalled, err = journal.Inspect(x.disk, datadir.JournalDir, x.machine.Applied(), journal.Options{Replicated: x.member})
	if err != nil {
		return err
	}
	if damage, ok := errors.AsType[*journal.DamageError](x.journalled.Damage); ok {
		x.found("%s: %s", damage.File, damage.Cause)
	}
	if x.journalled.TornBytes > 0 {
		x.noted("the journal ends in %d bytes of a write that was cut short, which the next start sets aside", x.journalled.TornBytes)
	}
	x.inexact = x.inexact || x.journalled.StartsLate
	x.placements = placements{x.machine.Catalog().Placement()}
	for stored, err := range journal.Salvage(x.disk, datadir.JournalDir, x.machine.Applied()) {
		if err != nil {
			return err
		}
		e, err := machine.DecodeStored(stored)
		if err != nil {
			return fmt.Errorf("entry %d of %s: %w", stored.Index, x.disk.Path(datadir.JournalDir), err)
		}
		x.placements.note(e)
		x.report.Entries++
		if err := x.advance(int64(len(stored.Data[0]))); err != nil {
			return err
		}
	}
	return nil
}

// checkStored reads the logs, and holds the state's records against them and
// against each other.
func (x *checker) checkStored() (err error) {
	x.survey, err = log.Inspect(x.disk, x.state, x.inexact, x.advance)
	if err != nil {
		return err
	}
	if err := x.reconcile(); err != nil {
		return err
	}
	// Loading the catalog decodes the records that nothing here has.
	loaded, err := machine.New(x.state, new(sync.Mutex))
	if err == nil {
		err = loaded.Load(nil)
	}
	if err != nil {
		return err
	}
	if log, sound := loaded.Offline().AuditKeyIndexes(); !sound {
		x.inexact = true
		x.found("%s: the index of the keys of log %d does not fit together", x.disk.Path(datadir.StateFile), log)
	}
	queues := loaded.Offline().Queues()
	for _, q := range queues {
		tally, err := queue.Audit(x.state, q.ID(), x.survey.Held)
		if err != nil {
			return err
		}
		name := title(q)
		if tally.Mismatch != "" {
			x.inexact = true
			x.found("%s: %s", name, tally.Mismatch)
		}
		if tally.Lost+tally.LostCompleted > 0 {
			x.found("%s refers to %d unfinished and %s that cannot be read", name, tally.Lost, plural.Count(tally.LostCompleted, "completed message"))
		}
	}
	if miscounts, err := queue.AuditSelections(x.state); err != nil {
		return err
	} else if !miscounts.None() {
		x.inexact = true
		x.found("%s: the selections that queues share do not fit the queues' references to them", x.disk.Path(datadir.StateFile))
	}
	if !x.inexact {
		if err := machine.References(x.state, x.survey.Refer); err != nil {
			return err
		}
		x.survey.CheckPins()
	}
	for _, damage := range x.survey.Damage {
		x.found("%s", damage)
	}
	for _, note := range x.survey.Notes {
		x.noted("%s", note)
	}
	x.inexact = x.inexact || x.survey.Unaccounted
	x.report.Queues, x.report.Messages = int64(len(queues)), x.survey.Records
	return nil
}

// checkState locks the folder. Without Repair, damage leaves it with no machine.
func (x *checker) checkState() (err error) {
	name, open := x.disk.Path(datadir.StateFile), state.ViewBolt
	if x.Repair {
		open = state.OpenBolt
	}
	if _, err := os.Lstat(name); errors.Is(err, fs.ErrNotExist) {
		x.found("%s is missing", name)
		return x.salvageState()
	}
	x.old, err = open(name)
	if err == nil {
		err = state.Verify(x.old, x.advance)
	}
	if damage, ok := errors.AsType[*state.DamageError](err); ok {
		x.found("%s: %s", damage.File, damage.Cause)
		return x.salvageState()
	}
	if err != nil {
		return err
	}
	x.state, err = state.Open(x.old)
	x.old = nil
	if err == nil {
		x.machine, err = machine.New(x.state, new(sync.Mutex))
	}
	return err
}

func (x *checker) records() *table.Store { return x.machine.Offline().Store() }

func title(q machine.Queue) string {
	if q.Deleted() {
		return fmt.Sprintf("the deleted queue %q", q.Name())
	}
	return fmt.Sprintf("queue %q of namespace %q", q.Name(), q.FullName().Namespace)
}
