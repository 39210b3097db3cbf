package broker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/disk"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/journal"
	"github.com/fanlog/fanlog/internal/log"
	"github.com/fanlog/fanlog/internal/queue"
	"github.com/fanlog/fanlog/internal/state"
)

// CheckOptions say how to check a data folder.
type CheckOptions struct {
	// Repair mends what is damaged. Without it nothing is changed.
	Repair bool
	// Progress, if set, hears how many of the folder's bytes have been read.
	Progress func(done, total int64)
}

// CheckReport is what a check has found, and what a repair has done, in sentences.
type CheckReport struct {
	Damage []string `json:"damage"`
	// Notes are what is unusual, but needs no repair.
	Notes   []string `json:"notes"`
	Repairs []string `json:"repairs"`
	// SetAside is the folder in which a repair has put the bad bytes, and this report.
	SetAside string `json:"set_aside,omitempty"`

	// What was found sound. Entries are those that wait in the journal.
	Entries  int64 `json:"journal_entries"`
	Queues   int64 `json:"queues"`
	Messages int64 `json:"messages"`
}

// Check verifies every checksum and cross-reference of a data folder that no
// broker has open. Damage that it leaves unrepaired is an [api.ErrDamaged].
func Check(ctx context.Context, dir string, options CheckOptions) (CheckReport, error) {
	d, err := openExistingFolder(dir)
	if err != nil {
		return CheckReport{}, err
	}
	return CheckDisk(ctx, d, options)
}

// CheckDisk is [Check] on a real folder, through a disk that a test can make fail.
func CheckDisk(ctx context.Context, d disk.Disk, options CheckOptions) (CheckReport, error) {
	x := &examination{
		CheckOptions: options, ctx: ctx, disk: d, total: bytesToCheck(d.Path(".")),
		report: CheckReport{Damage: []string{}, Notes: []string{}, Repairs: []string{}}, said: map[string]bool{},
	}
	var err error
	if x.member, err = allExist(d, ClusterFile); x.member && options.Repair {
		return x.report, api.ErrInvalid.Withf(`%s belongs to a node of a cluster, whose copies a repair would set apart: empty it, and the node will copy the cluster's data; if there is no other copy, run "fanlog cluster detach" first`, d.Path("."))
	}
	if err == nil {
		err = x.run()
	}
	switch {
	case err != nil || len(x.report.Damage) == 0:
	case options.Repair:
		if err = x.repair(); err != nil {
			err = fmt.Errorf("the repair has stopped, and can be run again: %w", err)
		}
	default:
		err = api.ErrDamaged.Withf(`%s is damaged: restore a backup, or run "fanlog check --repair"`, d.Path("."))
	}
	return x.report, errors.Join(markDamage(err), x.close())
}

func openExistingFolder(dir string) (disk.Disk, error) {
	if _, err := os.Stat(dir); err != nil {
		return nil, api.ErrNotFound.Withf("%q is no data folder (%v): check the path", dir, errors.Unwrap(err))
	}
	d, err := disk.NewOS(dir)
	if err != nil {
		return nil, err
	}
	names, err := d.List(".")
	if err != nil {
		return nil, err
	}
	found, err := checkFormat(d, names, format.Newest)
	if err == nil && found == 0 {
		return nil, api.ErrNotFound.Withf("%s is no data folder, as it has no file %s: check the path", d.Path("."), formatFile)
	}
	return d, err
}

// bytesToCheck is only for showing progress, so it passes over errors.
func bytesToCheck(dir string) (total int64) {
	for _, pattern := range []string{stateFile, journalDir + "/*.journal", logsDir + "/*/*/*.log"} {
		names, _ := fs.Glob(os.DirFS(dir), pattern)
		for _, name := range names {
			if info, err := os.Stat(filepath.Join(dir, name)); err == nil {
				total += info.Size()
			}
		}
	}
	return total
}

// examination is one run of [Check]. Until repair, what it puts in the machine's
// state stays in memory.
type examination struct {
	CheckOptions
	ctx         context.Context
	disk        disk.Disk
	report      CheckReport
	said        map[string]bool
	done, total int64
	member      bool // of a cluster

	*machine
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

func (x *examination) say(list *[]string, format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !x.said[text] {
		x.said[text], *list = true, append(*list, text)
	}
}

func (x *examination) found(format string, args ...any) { x.say(&x.report.Damage, format, args...) }

func (x *examination) noted(format string, args ...any) { x.say(&x.report.Notes, format, args...) }

func (x *examination) advance(bytes int64) error {
	if x.done = min(x.done+bytes, x.total); x.Progress != nil {
		x.Progress(x.done, x.total)
	}
	return x.ctx.Err()
}

func (x *examination) close() (err error) {
	if x.survey != nil {
		err = x.survey.Close()
	}
	if x.old != nil {
		err = errors.Join(err, x.old.Close())
	}
	if x.machine != nil && x.logs != nil {
		err = errors.Join(err, x.logs.Close())
	}
	if x.machine != nil {
		err = errors.Join(err, x.state.Close())
	}
	return err
}

func (x *examination) run() error {
	if err := x.examineState(); err != nil || x.machine == nil {
		return err
	}
	if err := x.examineJournal(); err != nil {
		return err
	}
	wasInexact := x.inexact
	if err := x.examineStored(); err != nil {
		return err
	}
	if x.inexact && !wasInexact {
		if err := errors.Join(x.survey.Close(), x.examineStored()); err != nil {
			return err
		}
	}
	return x.advance(x.total)
}

// examineState locks the folder. Without Repair, damage leaves it with no machine.
func (x *examination) examineState() (err error) {
	name, open := x.disk.Path(stateFile), state.ViewBolt
	if x.Repair {
		open = state.OpenBolt
	}
	if _, err := os.Lstat(name); errors.Is(err, fs.ErrNotExist) {
		x.found("%s is missing", name)
		return x.salvageState()
	}
	if x.old, err = open(name); err == nil {
		err = state.Verify(x.old, x.advance)
	}
	if damage, ok := errors.AsType[*state.DamageError](err); ok {
		x.found("%s: %s", damage.File, damage.Cause)
		return x.salvageState()
	}
	if err != nil {
		return err
	}
	saved, err := state.Open(x.old)
	if x.old = nil; err != nil {
		return err
	}
	x.machine = newMachine(saved)
	return x.loadMeta()
}

func (x *examination) examineJournal() (err error) {
	if x.journalled, err = journal.Inspect(x.disk, journalDir, x.applied, journal.Options{Replicated: x.member}); err != nil {
		return err
	}
	if damage, ok := errors.AsType[*journal.DamageError](x.journalled.Damage); ok {
		x.found("%s: %s", damage.File, damage.Cause)
	}
	if x.journalled.TornBytes > 0 {
		x.noted("the journal ends in %d bytes of a write that was cut short, which the next start sets aside", x.journalled.TornBytes)
	}
	x.inexact = x.inexact || x.journalled.StartsLate
	for stored, err := range journal.Salvage(x.disk, journalDir, x.applied) {
		if err != nil {
			return err
		}
		if _, err := decodeStored(stored); err != nil {
			return fmt.Errorf("entry %d of %s: %w", stored.Index, x.disk.Path(journalDir), err)
		}
		x.report.Entries++
		if err := x.advance(int64(len(stored.Data[0]))); err != nil {
			return err
		}
	}
	return nil
}

// examineStored reads the logs, and holds the state's records against them and
// against each other.
func (x *examination) examineStored() (err error) {
	if x.survey, err = log.Inspect(x.disk, x.state, x.inexact, x.advance); err != nil {
		return err
	}
	if err := x.reconcile(); err != nil {
		return err
	}
	// Loading the catalog decodes the records that nothing here has.
	loaded := newMachine(x.state)
	if err := loaded.loadCatalog(); err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(loaded.mailboxes)) {
		tally, err := queue.Audit(x.state, id, x.survey.Held)
		if err != nil {
			return err
		}
		name := loaded.mailboxes[id].title()
		if tally.Mismatch != "" {
			x.inexact = true
			x.found("%s: %s", name, tally.Mismatch)
		}
		if tally.Lost+tally.LostCompleted > 0 {
			x.found("%s refers to %d unfinished and %d completed messages that cannot be read", name, tally.Lost, tally.LostCompleted)
		}
	}
	if !x.inexact {
		if err := queue.References(x.state, x.survey.Refer); err != nil {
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
	x.report.Queues, x.report.Messages = int64(len(loaded.mailboxes)), x.survey.Records
	return nil
}

func (box *mailbox) title() string {
	if box.space == nil {
		return fmt.Sprintf("the deleted queue %q", box.name)
	}
	return fmt.Sprintf("queue %q of namespace %q", box.name, box.space.name)
}
