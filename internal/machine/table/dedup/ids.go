// Package dedup remembers what has been published, so that a resend makes no second message:
// by the publisher's own [IDs], by the Go client's [Requests], and by the sequences of Kafka's [Producers].
package dedup

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// IDs are dedup ids. They are keys of the state store, so that any number can be remembered:
//
//	Dedup        namespace id, id       ->  expiry, the first message's result
//	DedupExpiry  expiry, serial, part   ->  namespace id, the dedup ids of a [Batch]
//
// A part of zero is left out.
type IDs struct {
	store       *table.Store
	firstExpiry record.Time // when the oldest may be forgotten, or zero
}

// LoadIDs opens the table.
func LoadIDs(s *table.Store) *IDs { return &IDs{s, s.FirstTime(state.DedupExpiry)} }

type memo struct {
	expires record.Time
	result  api.PublishResult
}

func (d *memo) code(c *codec.Coder) {
	codec.Int(c, &d.expires)
	codeResult(c, &d.result)
}

// codeResult lists what is kept of a result, to answer a repeat with.
func codeResult(c *codec.Coder, r *api.PublishResult) {
	incarnation, source, offset := record.SplitID(r.ID)
	inTopic := r.Partition >= 0
	codec.Uint(c, &incarnation)
	codec.Uint(c, &source.Log)
	codec.Uint(c, &source.Partition)
	codec.Int(c, &offset)
	codec.Bool(c, &inTopic)
	codec.Bool(c, &r.Stored)
	codec.Bool(c, &r.Duplicate)
	codec.Int(c, &r.Queues)
	if c.Reading() {
		r.ID = record.NewID(incarnation, source, offset)
		r.Partition, r.Offset = -1, -1
		if inTopic {
			r.Partition, r.Offset = int(source.Partition), int64(offset)
		}
	}
}

func idKey(namespace record.LogID, id string) state.Key {
	return state.Dedup.Key().Uint32(uint32(namespace)).Text(id)
}

// Batch names ids that are forgotten together: a part of those of the publish with that serial.
type Batch struct {
	Namespace record.LogID
	Expires   record.Time
	Serial    uint64
	Part      uint32
}

// MaxBatch is how many ids one should have. In format 1 it has all of its publish's.
const MaxBatch = 1024

type savedBatch struct {
	namespace record.LogID
	ids       []string
}

func (d *savedBatch) code(c *codec.Coder) {
	codec.Uint(c, &d.namespace)
	codec.Slice(c, &d.ids, codec.String)
}

// maxForgottenIDs bounds one step of forgetting, beyond its last batch.
const maxForgottenIDs = 4096

// Forget deletes some of the ids whose window has passed.
func (t *IDs) Forget(now record.Time) {
	forgotten := 0
	for key, value := range t.store.Scan(state.DedupExpiry.Key(), state.DedupExpiry.Key()) {
		var batch savedBatch
		if record.Time(table.KeyNumber(key)) > now || forgotten >= maxForgottenIDs || !t.store.Decode(key, value, batch.code) {
			break
		}
		for _, id := range batch.ids {
			// The id may have been used again since.
			var saved memo
			if t.store.Load(idKey(batch.namespace, id), saved.code) && saved.expires <= now {
				t.store.Delete(idKey(batch.namespace, id))
			}
		}
		forgotten += len(batch.ids)
		t.store.Delete(key)
	}
	t.firstExpiry = t.store.FirstTime(state.DedupExpiry)
}

// Find returns the result of the message that had an id, unless its window has passed.
func (t *IDs) Find(namespace record.LogID, id string, now record.Time) (api.PublishResult, bool) {
	var saved memo
	found := t.store.Load(idKey(namespace, id), saved.code) && saved.expires > now
	return saved.result, found
}

// Remember keeps the ids of a batch, each with its result.
func (t *IDs) Remember(b Batch, ids []string, results []api.PublishResult) {
	if len(ids) == 0 {
		return
	}
	for i, id := range ids {
		t.store.Save(idKey(b.Namespace, id), (&memo{b.Expires, results[i]}).code)
	}
	key := state.DedupExpiry.Key().Uint64(uint64(b.Expires)).Uint64(b.Serial)
	if b.Part > 0 {
		key = key.Uint32(b.Part)
	}
	t.store.Save(key, (&savedBatch{b.Namespace, ids}).code)
	t.firstExpiry = record.Earliest(t.firstExpiry, b.Expires)
}

// Due reports whether Forget has work.
func (t *IDs) Due(now record.Time) bool { return t.firstExpiry != 0 && t.firstExpiry <= now }
