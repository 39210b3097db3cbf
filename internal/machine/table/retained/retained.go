// Package retained keeps the last message of each topic that was published to be retained.
package retained

import (
	"bytes"
	"strings"

	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Retained messages are keys of the state store, so that there can be any number:
//
//	Retained        path          ->  time, expiry, the message if it is small, its publisher and size
//	RetainedBodies  path          ->  the message otherwise
//	RetainedExpiry  expiry, path  ->  nothing
//
// A path is the namespace's id, and each level of the topic with a NUL after it.
// So a topic sorts just before all that are under it, and a search can step
// over them. Large messages are kept apart so that it does not read those.

const (
	maxInlineBytes = 1 << 10
	namespaceBytes = 4
	// maxForgotten bounds one step of deleting saved messages.
	maxForgotten = 1024
)

func namespacePath(namespace record.LogID) []byte { return state.Key{}.Uint32(uint32(namespace)) }

func topicPath(namespace record.LogID, topic string) []byte {
	return append(append(namespacePath(namespace), strings.ReplaceAll(topic, "/", "\x00")...), 0)
}

func pathKey(in state.Table, path []byte) state.Key { return append(in.Key(), path...) }

func expiryKey(at record.Time, path []byte) state.Key {
	return append(state.RetainedExpiry.Key().Uint64(uint64(at)), path...)
}

type saved struct {
	time, expires record.Time
	inline        []byte // the body of a block of one record
	// usage is zero for a message that was stored in format 1.
	usage
}

func (r *saved) code(c *codec.Coder) {
	codec.Int(c, &r.time)
	codec.Int(c, &r.expires)
	codec.Bytes(c, &r.inline)
	codec.Since(c, format.V2, r.usage.code)
}

func (r *saved) expiredBy(now record.Time) bool { return r.expires != 0 && r.expires <= now }

// Table is the retained messages.
type Table struct {
	store *table.Store
	pins  Pins
	// firstExpiry is zero, or no later than any of them expires.
	firstExpiry record.Time
}

// Load opens the table. A repair, which counts all references anew, gives no pins.
func Load(s *table.Store, pins Pins) *Table {
	return &Table{s, pins, s.FirstTime(state.RetainedExpiry)}
}

// Due reports whether Forget has work.
func (t *Table) Due(now record.Time) bool { return t.firstExpiry != 0 && t.firstExpiry <= now }

// Delete deletes a topic's message, if it has one.
func (t *Table) Delete(namespace record.LogID, topic string) { t.drop(topicPath(namespace, topic)) }

// Put gives a topic that has no message the body of a block of one record.
func (t *Table) Put(namespace record.LogID, topic, user string, now, expires record.Time, body []byte) {
	path, r := topicPath(namespace, topic), saved{time: now, expires: expires, inline: body}
	if t.store.Format() >= format.V2 {
		r.usage = usage{user, int64(len(body))}
		t.count(path, user, r.bytes)
	}
	if len(r.inline) > maxInlineBytes {
		t.store.Put(pathKey(state.RetainedBodies, path), r.inline)
		r.inline = nil
	}
	if r.expires != 0 {
		t.expireAt(r.expires, path)
	}
	t.store.Save(pathKey(state.Retained, path), r.code)
}

func (t *Table) expireAt(at record.Time, path []byte) {
	t.store.Put(expiryKey(at, path), nil)
	t.firstExpiry = record.Earliest(t.firstExpiry, at)
}

func (t *Table) drop(path []byte) {
	var old saved
	key := pathKey(state.Retained, path)
	if !t.store.Load(key, old.code) {
		return
	}
	if len(old.inline) == 0 {
		t.store.Delete(pathKey(state.RetainedBodies, path))
	}
	if old.expires != 0 {
		t.store.Delete(expiryKey(old.expires, path))
	}
	t.count(path, old.user, -old.bytes)
	t.dropCopies(path)
	t.store.Delete(key)
}

// DeleteAll has later steps delete a namespace's retained messages. Its
// path alone stands for all of them.
func (t *Table) DeleteAll(namespace record.LogID, now record.Time) {
	prefix := pathKey(state.Retained, namespacePath(namespace))
	if _, _, found := t.store.Seek(prefix, prefix); found {
		t.expireAt(now, namespacePath(namespace))
	}
}

// Forget deletes some of the messages whose time has passed, and counts those that had a TTL.
func (t *Table) Forget(now record.Time) (expired int64) {
	expiries := state.RetainedExpiry.Key()
	for range maxForgotten {
		key, _, ok := t.store.Seek(expiries, expiries)
		if !ok || record.Time(table.KeyNumber(key)) > now {
			break
		}
		path := key[len(expiryKey(0, nil)):]
		if len(path) == namespaceBytes {
			prefix := pathKey(state.Retained, path)
			first, _, ok := t.store.Seek(prefix, prefix)
			if !ok {
				t.store.Delete(key)
				continue
			}
			path = bytes.TrimPrefix(first, state.Retained.Key())
		} else {
			expired++
		}
		t.drop(path)
	}
	t.firstExpiry = t.store.FirstTime(state.RetainedExpiry)
	return expired
}

// Reconcile deletes the records that refer to one which is missing, and tells misfit of each.
func (t *Table) Reconcile(misfit func(format string, args ...any)) {
	for key, value := range t.store.Scan(state.Retained.Key(), state.Retained.Key()) {
		var r saved
		t.store.Decode(key, value, r.code)
		if _, ok := t.store.Get(pathKey(state.RetainedBodies, key[1:])); !ok && len(r.inline) == 0 {
			misfit("the retained message of %q is missing", bytes.ReplaceAll(key[1+namespaceBytes:len(key)-1], []byte{0}, []byte("/")))
			t.drop(key[1:])
		}
	}
	for key := range t.store.Scan(state.RetainedExpiry.Key(), state.RetainedExpiry.Key()) {
		var r saved
		path := key[len(expiryKey(0, nil)):]
		t.store.Load(pathKey(state.Retained, path), r.code)
		if len(path) > namespaceBytes && r.expires != record.Time(table.KeyNumber(key)) {
			misfit("a retained message that is missing is still due to expire")
			t.store.Delete(key)
		}
	}
	t.recount(misfit)
}
