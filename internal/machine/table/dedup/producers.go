package dedup

import (
	"math"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Sequence places a batch among those that its producer sends to one partition.
// Unlike a [RequestID], which numbers calls and lets them pass each other, it
// numbers messages, and a batch is stored only right after the one before it.
type Sequence struct {
	// Producer comes from [NewProducerID].
	Producer uint64
	// Epoch is raised by a producer that starts again from 0.
	Epoch uint16
	// First is the number of the batch's first message. After MaxInt32 comes 0.
	First int32
}

// Code lists its fields.
func (s *Sequence) Code(c *codec.Coder) {
	codec.Uint(c, &s.Producer)
	codec.Uint(c, &s.Epoch)
	codec.Int(c, &s.First)
}

// Refusals of a [Sequence].
var (
	ErrOutOfSequence = &api.Error{Code: "out_of_sequence", Message: "the batch does not follow the producer's last"}
	ErrStaleEpoch    = &api.Error{Code: "stale_epoch", Message: "the producer has a newer epoch"}
)

const (
	// producerLife is how long a producer may be silent in a partition and be remembered.
	producerLife = 24 * time.Hour
	// keptBatches is how many batches a producer may have unanswered.
	keptBatches = 5
	// serialBits is the low part of a producer's id. The rest is the second of its issue.
	serialBits = 30
	// maxForgottenProducers bounds one step of forgetting.
	maxForgottenProducers = 1024
)

// producerState is what is known of one producer in one partition. It stays in the state store:
//
//	ProducerStates       producer  user  namespace  topic  partition    the state
//	ProducerExpiry  time  that key                                 when to look at it again
//
// The user keeps one login from posing as another's producer. The topic goes by
// name, because a producer counts on through its deletion and a new creation.
type producerState struct {
	heard   record.Time
	epoch   uint16
	batches []storedBatch // the last few, oldest first; none in a state that is not known
}

func (p *producerState) code(c *codec.Coder) {
	codec.Int(c, &p.heard)
	codec.Uint(c, &p.epoch)
	codec.Slice(c, &p.batches, func(c *codec.Coder, b *storedBatch) {
		codec.Int(c, &b.first)
		codec.Int(c, &b.count)
		codec.Int(c, &b.offset)
	})
}

// Admit decides whether a batch is the next one, or a repeat of that at offset.
func (t Producers) Admit(at Partition, s Sequence, count int, now record.Time) (offset record.Offset, repeat bool, err error) {
	p := t.load(at.key(s.Producer))
	var expected int32
	switch known := len(p.batches) > 0; {
	case !known && int64(s.Producer>>serialBits) <= now.Add(-producerLife).Time().Unix():
		return 0, false, nil // its state may have been forgotten
	case known && s.Epoch < p.epoch:
		return 0, false, ErrStaleEpoch.Withf("producer %d has moved on from epoch %d to %d", s.Producer, s.Epoch, p.epoch)
	case known && s.Epoch == p.epoch:
		if i := slices.IndexFunc(p.batches, func(b storedBatch) bool { return b.first == s.First && b.count == count }); i >= 0 {
			return p.batches[i].offset, true, nil
		}
		last := p.batches[len(p.batches)-1]
		expected = (last.first + int32(last.count)) & math.MaxInt32
	}
	if s.First != expected {
		return 0, false, ErrOutOfSequence.Withf("producer %d sent sequence %d where %d is next: send the batches in order", s.Producer, s.First, expected)
	}
	return 0, false, nil
}

type storedBatch struct {
	first  int32
	count  int
	offset record.Offset
}

// Advance notes that a batch has been stored at an offset.
func (t Producers) Advance(at Partition, s Sequence, count int, offset record.Offset, now record.Time) {
	key := at.key(s.Producer)
	p := t.load(key)
	if len(p.batches) == 0 {
		t.scheduleExpiry(key, now)
	}
	if s.Epoch != p.epoch {
		p.batches = nil
	}
	p.heard, p.epoch = now, s.Epoch
	p.batches = append(p.batches[max(0, len(p.batches)+1-keptBatches):], storedBatch{s.First, count, offset})
	t.store.Save(key, p.code)
}

func (t Producers) scheduleExpiry(key state.Key, heard record.Time) {
	t.store.Save(append(state.ProducerExpiry.Key().Uint64(uint64(heard.Add(producerLife))), key...), func(c *codec.Coder) { codec.Int(c, &heard) })
}

// dueKey returns the expiry key of a state whose time may have passed, or nil.
func (t Producers) dueKey(now record.Time) state.Key {
	if key, _, ok := t.store.Seek(state.ProducerExpiry.Key(), state.ProducerExpiry.Key()); ok && record.Time(table.KeyNumber(key)) <= now {
		return slices.Clone(key)
	}
	return nil
}

// Forget deletes some of the states that have fallen silent.
func (t Producers) Forget(now record.Time) {
	for range maxForgottenProducers {
		due := t.dueKey(now)
		if due == nil {
			return
		}
		t.store.Delete(due)
		key := due[1+8:]
		if heard := t.load(key).heard; heard.Add(producerLife) > now {
			t.scheduleExpiry(key, heard)
		} else {
			t.store.Delete(key)
		}
	}
}

// NewProducerID makes one from a number that is never used twice.
func NewProducerID(now record.Time, serial uint64) uint64 {
	return uint64(now.Time().Unix())<<serialBits | serial%(1<<serialBits)
}

// Producers are Kafka's idempotent producers.
type Producers struct{ store *table.Store }

// LoadProducers opens the table.
func LoadProducers(s *table.Store) Producers { return Producers{s} }

// Partition is where a user's producer writes.
type Partition struct {
	User, Namespace, Topic string
	Index                  uint32
}

func (p Partition) key(producer uint64) state.Key {
	return state.ProducerStates.Key().Uint64(producer).Text(p.User).Text(p.Namespace).Text(p.Topic).Uint32(p.Index)
}

func (t Producers) load(key state.Key) (p producerState) {
	t.store.Load(key, p.code)
	return p
}

// Due reports whether Forget has work.
func (t Producers) Due(now record.Time) bool { return t.dueKey(now) != nil }
