package broker

import (
	"bytes"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/envelope"
	"github.com/fanlog/fanlog/internal/record"
	"github.com/fanlog/fanlog/internal/state"
)

// Retained messages are keys of the state store, so that there can be any number:
//
//	Retained        path          ->  time, expiry, the message if it is small
//	RetainedBodies  path          ->  the message otherwise
//	RetainedExpiry  expiry, path  ->  nothing
//
// A path is the namespace's id, and each level of the topic with a NUL after it.
// So a topic sorts just before all that are under it, and a search can step
// over them. Large messages are kept apart so that it does not read those.

const (
	maxInlineBytes = 1 << 10
	spaceIDBytes   = 4
	// maxForgottenRetained bounds one step of deleting retained messages.
	maxForgottenRetained = 1024
)

func spacePath(space spaceID) []byte { return state.Key{}.Uint32(uint32(space)) }

func topicPath(space spaceID, topic string) []byte {
	return append(append(spacePath(space), strings.ReplaceAll(topic, "/", "\x00")...), 0)
}

func pathKey(table state.Table, path []byte) state.Key { return append(table.Key(), path...) }

func retainedExpiryKey(at record.Time, path []byte) state.Key {
	return append(state.RetainedExpiry.Key().Uint64(uint64(at)), path...)
}

type retained struct {
	time, expires record.Time
	inline        []byte // the body of a block of one record
}

func (r *retained) code(c *codec.Coder) {
	codec.Int(c, &r.time)
	codec.Int(c, &r.expires)
	codec.Bytes(c, &r.inline)
}

func (r *retained) expiredBy(now record.Time) bool { return r.expires != 0 && r.expires <= now }

// retainMessages makes those of a publish that ask for it their topics'
// retained messages. One with an empty value only deletes its topic's.
func (m *machine) retainMessages(s *space, op *publishOp, slots []slot, results []api.PublishResult) {
	if !op.retains {
		return
	}
	builder := builders.Get().(*record.Builder)
	defer builders.Put(builder)
	var r record.Record
	for place, slot := range slots {
		if slot.duplicate {
			continue
		}
		if op.parts[slot.part].block.Record(int(slot.index), &r); !envelope.Retain(r.Envelope) || r.Queue != "" {
			continue
		}
		path := topicPath(s.id(), r.Topic)
		if m.dropRetained(path); len(r.Value) == 0 {
			continue
		}
		r.Place = 0
		builder.Start(nil)
		builder.Add(&r)
		m.putRetained(path, retained{m.now, timingOf(&r, m.now, m.now, op.ahead).expires, builder.Finish(api.CompressionNone)})
		results[place].Stored = true
	}
}

func (m *machine) putRetained(path []byte, r retained) {
	if len(r.inline) > maxInlineBytes {
		m.state.Put(pathKey(state.RetainedBodies, path), r.inline)
		r.inline = nil
	}
	if r.expires != 0 {
		m.expireRetainedAt(r.expires, path)
	}
	m.put(pathKey(state.Retained, path), r.code)
}

func (m *machine) expireRetainedAt(at record.Time, path []byte) {
	m.state.Put(retainedExpiryKey(at, path), nil)
	m.firstRetainedExpiry = earliest(m.firstRetainedExpiry, at)
}

func (m *machine) dropRetained(path []byte) {
	var old retained
	key := pathKey(state.Retained, path)
	if value, ok := m.state.Get(key); !ok || !m.decode(key, value, old.code) {
		return
	}
	if len(old.inline) == 0 {
		m.state.Delete(pathKey(state.RetainedBodies, path))
	}
	if old.expires != 0 {
		m.state.Delete(retainedExpiryKey(old.expires, path))
	}
	m.state.Delete(key)
}

// dropAllRetained has later steps delete a namespace's retained messages. Its
// path alone stands for all of them.
func (m *machine) dropAllRetained(s *space) {
	prefix := pathKey(state.Retained, spacePath(s.id()))
	if _, _, found := m.state.Seek(prefix, prefix); found {
		m.expireRetainedAt(m.now, spacePath(s.id()))
	}
}

// forgetRetained deletes some of the retained messages whose time has passed.
func (m *machine) forgetRetained() {
	table := state.RetainedExpiry.Key()
	for range maxForgottenRetained {
		key, _, ok := m.state.Seek(table, table)
		if !ok || record.Time(keyNumber(key)) > m.now {
			break
		}
		path := key[len(retainedExpiryKey(0, nil)):]
		if len(path) == spaceIDBytes {
			prefix := pathKey(state.Retained, path)
			first, _, ok := m.state.Seek(prefix, prefix)
			if !ok {
				m.state.Delete(key)
				continue
			}
			path = bytes.TrimPrefix(first, state.Retained.Key())
		} else {
			m.deletions.freshCounts.Retained++
		}
		m.dropRetained(path)
	}
	m.findFirstRetainedExpiry()
}

func (m *machine) findFirstRetainedExpiry() {
	m.firstRetainedExpiry = 0
	if key, _, ok := m.state.Seek(state.RetainedExpiry.Key(), state.RetainedExpiry.Key()); ok {
		m.firstRetainedExpiry = record.Time(keyNumber(key))
	}
}

// earliest returns the first of two times, where zero stands for never.
func earliest(a, b record.Time) record.Time {
	if a == 0 || (b != 0 && b < a) {
		return b
	}
	return a
}
