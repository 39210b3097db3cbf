package broker

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/disk"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/journal"
	"github.com/fanlog/fanlog/internal/log"
	"github.com/fanlog/fanlog/internal/record"
	"github.com/fanlog/fanlog/internal/state"
)

// recover loads the last checkpoint and replays the journal after it.
func (b *Broker) recover() error {
	d, backend, err := openFolder(&b.options, b.replica != nil || b.options.detaching)
	if err != nil {
		return markDamage(err)
	}
	saved, err := state.Open(backend)
	if err != nil {
		return markDamage(err)
	}
	b.machine, b.folderFormat = newMachine(saved), format.Oldest
	b.room.disk, b.room.reserve = d, b.options.MinFree
	if err := b.load(d); err != nil {
		return errors.Join(markDamage(err), b.closeFiles())
	}
	b.clock.start(b.now)
	b.meters.started, b.following = b.Now(), b.replica != nil
	for _, box := range b.touched {
		box.consumers, box.lastUsed = nil, 0 // who was heard in the replay is not here now
	}
	return nil
}

func (b *Broker) load(d disk.Disk) (err error) {
	if err := b.loadMeta(); err != nil {
		return err
	}
	// The journal is verified first, because opening the logs cuts them.
	committed, err := b.openJournal(d)
	if err != nil {
		return err
	}
	b.logs, err = log.Open(d, b.state, log.Options{SegmentBytes: b.options.SegmentBytes, SyncInOrder: b.pace != nil, Replicas: b.replicas(), Logger: b.logger})
	if err != nil {
		return err
	}
	if err := b.loadCatalog(); err != nil {
		return err
	}
	if err := b.noteSaved(b.applied); err != nil {
		return err
	}
	for index := b.applied + 1; index <= committed; index++ {
		if err := b.replay(index); err != nil {
			return b.inEntry(index, err)
		}
	}
	return nil
}

// openJournal returns the last entry that is known to count.
func (b *Broker) openJournal(d disk.Disk) (committed journal.Index, err error) {
	if b.replica != nil {
		return b.replica.Applied(), nil
	}
	b.journal, err = journal.Open(d, journalDir, b.applied, journal.Options{
		SegmentBytes: b.options.SegmentBytes, MakeRoom: b.room.dropBallast, Logger: b.logger, Replicated: b.options.detaching,
	})
	if err != nil {
		return 0, err
	}
	return b.journal.Last(), nil
}

func (b *Broker) inEntry(index journal.Index, err error) error {
	return fmt.Errorf("replaying entry %d of %s: %w", index, b.room.disk.Path(journalDir), err)
}

func (b *Broker) replay(index journal.Index) error {
	stored, err := b.journal.Read(index)
	if err != nil {
		return err
	}
	e, err := decodeStored(stored)
	if err != nil {
		return err
	}
	b.unsaved.Add(int64(len(stored.Data[0])))
	if err := b.applyEntry(e); err != nil {
		return err
	}
	return b.flushLogs()
}

func (b *Broker) closeFiles() error {
	var errs []error
	if b.logs != nil {
		errs = append(errs, b.logs.Close())
	}
	if b.journal != nil && b.replica == nil {
		errs = append(errs, b.journal.Close())
	}
	return errors.Join(append(errs, b.state.Close())...)
}

// markDamage makes the storage packages' own errors match those of the API.
func markDamage(err error) error {
	if errors.Is(err, state.ErrDamaged) || errors.Is(err, journal.ErrDamaged) {
		return taggedError{err, api.ErrDamaged.Withf("%v", err)}
	}
	return err
}

// begin starts a new epoch, before anything else can be proposed.
func (b *Broker) begin(v format.Version) error {
	if b.replica == nil { // so the entry is sure to count
		b.keeping.Lock()
		err := b.markFolder(v)
		b.keeping.Unlock()
		if err != nil {
			return err
		}
	}
	var random [4]byte
	rand.Read(random[:])
	op := &startOp{incarnation: record.Incarnation(binary.BigEndian.Uint32(random[:]) | 1), format: v}
	err := b.do(context.Background(), op)
	if errors.Is(err, api.ErrDiskFull) {
		// What has just been replayed may be all that takes the room.
		if err := b.tidyUp(&reclaimer{}, true); err != nil && !errors.Is(err, disk.ErrFull) {
			b.fail(err)
			return err
		}
		err = b.do(context.Background(), op)
	}
	b.mu.Lock()
	b.clock.catchUp(b.now) // with that of an earlier leader
	b.mu.Unlock()
	b.room.keepBallast()
	nudge(b.wakeCheckpointer) // no entry does, if the replay has left some unsaved
	return err
}

// startOp is the first operation of each start.
type startOp struct {
	incarnation record.Incarnation // taken only by a new data folder
	format      format.Version     // to rise to
}

func (*startOp) kind() opKind { return opStart }

func (op *startOp) code(c *codec.Coder) {
	codec.Uint(c, &op.incarnation)
	codeFormat(c, &op.format)
}

func (op *startOp) apply(m *machine) error {
	m.raiseFormat(op.format)
	m.epoch++
	m.disconnectAll()
	m.resumeQueues()
	if m.incarnation == 0 {
		m.incarnation = op.incarnation
	}
	_, err := m.ensureSpace(spaceRef{name: api.DefaultNamespace, limit: 1})
	return err
}
