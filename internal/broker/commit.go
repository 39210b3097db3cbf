package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fanlog/fanlog/internal/disk"
	"github.com/fanlog/fanlog/internal/journal"
)

// startCommitting starts two goroutines that take turns, so that one entry is
// written while the one before is applied, and yet no entry waits for a
// hand-over between the two. Each turn is a channel that holds one token.
func (b *Broker) startCommitting() {
	writing, applying := make(chan struct{}, 1), make(chan struct{}, 1)
	var buffer []byte // belongs to the turn to write
	for range 2 {
		b.workers.Go(func() {
			for {
				writing <- struct{}{}
				calls := b.proposals.take()
				if calls == nil {
					<-writing
					return
				}
				e := &entry{index: b.journal.Last() + 1, time: b.clock.now(), calls: calls}
				buffer = b.encode(buffer[:0], e)
				err := b.write(e, buffer)
				if cap(buffer) > 2*maxEntryBytes {
					buffer = nil
				}
				applying <- struct{}{}
				<-writing
				b.finish(e, err)
				<-applying
			}
		})
	}
	if b.options.Sync > 0 {
		b.workers.Go(b.syncAtIntervals)
	}
}

// write makes an entry as durable as its operations need. Its error is what
// their callers are told.
func (b *Broker) write(e *entry, data []byte) error {
	if b.Err() != nil {
		return context.Cause(b.running)
	}
	err := b.watch.Do(HangTime, func() error {
		return b.journal.Append(journal.Entry{Index: e.index, Data: [][]byte{data}})
	})
	if errors.Is(err, disk.ErrFull) {
		nudge(b.wakeCheckpointer)
		return b.room.refusal()
	}
	if err == nil && b.options.Sync == 0 && slices.ContainsFunc(e.calls, func(c *call) bool { return needsSync(c.op) }) {
		err = b.syncJournal()
	}
	if err != nil {
		b.fail(err)
		return outcomeUnknown(err)
	}
	b.noteUnsaved(len(data))
	return nil
}

// finish applies an entry, unless writing it failed, and answers its calls.
func (b *Broker) finish(e *entry, err error) {
	if err == nil {
		if fault := b.applyWritten(e); fault != nil {
			b.fail(fault)
			err = outcomeUnknown(fault)
		}
	}
	bytes := 0
	for _, c := range e.calls {
		if bytes += c.bytes; err != nil {
			c.err = err
		}
		c.answer(c.err)
	}
	for _, c := range e.refused {
		bytes += c.bytes
		c.answer(c.err)
	}
	if bytes > 0 {
		b.proposals.release(bytes)
	}
}

func (b *Broker) applyWritten(e *entry) error {
	before := b.Format()
	if err := b.applyAndFlush(e); err != nil || b.Format() == before {
		return err
	}
	b.keeping.Lock()
	defer b.keeping.Unlock()
	if err := b.markFolder(b.Format()); !errors.Is(err, disk.ErrFull) {
		return err
	}
	return nil // the next checkpoint tries again
}

func (b *Broker) applyAndFlush(e *entry) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	// Raft keeps some entries to itself, so only a broker on its own knows the next index.
	if (b.replica == nil && e.index != b.applied+1) || b.damage() != nil {
		return cmp.Or(b.Err(), b.damage()) // the broker has stopped, or is about to
	}
	if err := b.applyEntry(e); err != nil {
		return err
	}
	if b.following {
		b.forgetTouched()
	} else {
		b.attend()
	}
	if b.state.DirtyBytes() > maxDirtyStateBytes {
		nudge(b.wakeCheckpointer)
	}
	return b.flushLogs()
}

// forgetTouched is attend for a follower, which has no consumers or timers.
func (m *machine) forgetTouched() {
	for _, box := range m.touched {
		box.touched, box.consumers, box.lastUsed = false, nil, 0
	}
	clear(m.touched)
	m.touched = m.touched[:0]
}

// flushLogs writes out what apply has appended. On a full disk that stays in
// memory, and in the journal, while publishes are refused and consumers go on.
func (b *Broker) flushLogs() error {
	err := b.watch.Do(HangTime, b.logs.Flush)
	if errors.Is(err, disk.ErrFull) {
		b.room.exhaust()
		return nil
	}
	return err
}

func (b *Broker) syncAtIntervals() {
	ticker := time.NewTicker(b.options.Sync)
	defer ticker.Stop()
	for {
		select {
		case <-b.running.Done():
			return
		case <-ticker.C:
			if err := b.syncJournal(); err != nil {
				b.fail(err)
			}
		}
	}
}
