package state

import (
	"encoding/binary"
	"strings"
)

// Table is the first byte of a key, and says whose key it is.
type Table byte

// The tables. Their numbers are stored, so new ones go at the end.
const (
	Meta Table = iota + 1
	Namespaces
	Topics
	Partitions
	Segments
	QueueConfigs
	QueueHeads
	QueuePages
	Dedup
	DedupExpiry
	Producers
	Groups
	Schemas
	Retained
	RetainedBodies
	RetainedExpiry
	Roles
	Users
	ProducerStates
	ProducerExpiry
	Selections
	SelectionUses
	Compactions
	KeyIndexes
	Exchanges
	Bindings
	Schedules
	RetainedCopies
	RetainedBytes
	Marks
	Outbox
)

// Key is a table followed by fields. Keys sort as their fields do, and the key
// of some leading fields is a prefix of just those keys that share them.
//
//	key := state.Dedup.Key().Uint64(namespace).Text(id)
//
// Each method returns a new key, so one prefix can be extended many times. A
// short key that does not escape is built on the stack.
type Key []byte

const shortKey = 64

// Key returns the prefix of all keys in the table.
func (t Table) Key() Key { return Key{byte(t)} }

// Byte adds one byte.
func (k Key) Byte(b byte) Key { return append(k.fork(), b) }

// Uint32 adds a number as 4 big-endian bytes.
func (k Key) Uint32(n uint32) Key { return binary.BigEndian.AppendUint32(k.fork(), n) }

// Uint64 adds a number as 8 big-endian bytes.
func (k Key) Uint64(n uint64) Key { return binary.BigEndian.AppendUint64(k.fork(), n) }

// Text adds a string of any bytes, with 00 written as 00 FF, and then 00 01.
func (k Key) Text(s string) Key { return appendText(k.fork(), s) }

func (k Key) fork() Key { return append(make(Key, 0, shortKey), k...) }

// appendText stays out of line so that Text inlines and its key can be on the stack.
//
//go:noinline
func appendText(k Key, s string) Key {
	return append(append(k, strings.ReplaceAll(s, "\x00", "\x00\xff")...), 0x00, 0x01)
}

// CutText reads the Text field at the start of fields, and returns what follows.
func CutText(fields []byte) (text string, rest []byte, ok bool) {
	escaped, _, ok := strings.Cut(string(fields), "\x00\x01")
	if !ok {
		return "", fields, false
	}
	return strings.ReplaceAll(escaped, "\x00\xff", "\x00"), fields[len(escaped)+2:], true
}
