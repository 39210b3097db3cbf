// Package keyindex knows the newest record of each key of a compacted topic.
//
//	start           horizon          indexed          end
//	  ├── survivors ───┼───── all ──────┼───── all ─────┤      what readers get
//	  ├────────── in the index ─────────┤
//
// A survivor is a record that is the newest of its key in its partition, or has no key. Below the
// horizon no other record is read, whether or not its bytes have gone yet. So what readers see is
// replicated state, and each node frees the space at its own times.
//
// All but a few numbers for each partition is in the state store:
//
//	Compactions  log                          stale entries, and the sweep's cursor
//	Compactions  log partition                its Progress
//	KeyIndexes   log 'k' hash partition       an entry: the key's newest record there
//	KeyIndexes   log 's' partition offset     a page of survivors
//	KeyIndexes   log 't' partition offset     a tombstone's hash, and when it was indexed
package keyindex

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Hash stands for a key. It is half of its SHA-256, so nobody can make two keys collide.
type Hash [16]byte

// HashOf returns a key's.
func HashOf(key []byte) Hash {
	sum := sha256.Sum256(key)
	return Hash(sum[:])
}

// Code writes or reads it.
func (h *Hash) Code(c *codec.Coder) {
	field := h[:]
	codec.Bytes(c, &field)
	if c.Reading() {
		copy(h[:], field)
	}
}

// Kind is what a record means for its key.
type Kind uint8

// The kinds.
const (
	Value Kind = iota
	Tombstone
	// Keyless records are from before their topic was compacted, and are kept.
	Keyless
	// outdated ones were followed by a tombstone in another partition, which has since gone.
	outdated
)

// Entry is what the index knows of a record.
type Entry struct {
	Offset record.Offset
	// Serial and Place order records across partitions.
	Serial uint64
	Place  int32
	Kind   Kind
}

// EntryOf describes one of a block's records, and returns its key.
func EntryOf(b *record.Block, i int) (Entry, []byte) {
	e := Entry{Offset: b.Offset(i), Serial: b.Serial, Place: int32(b.Place(i))}
	key, value := b.KeyValue(i)
	if key == nil {
		e.Kind = Keyless
	} else if value == nil {
		e.Kind = Tombstone
	}
	return e, key
}

// Code lists its fields.
func (e *Entry) Code(c *codec.Coder) {
	codec.Int(c, &e.Offset)
	codec.Uint(c, &e.Serial)
	codec.Int(c, &e.Place)
	codec.Uint(c, &e.Kind)
}

// After reports whether e was published later than another.
func (e Entry) After(other Entry) bool {
	return cmp.Or(cmp.Compare(e.Serial, other.Serial), cmp.Compare(e.Place, other.Place)) > 0
}

// Progress is how far one partition has come. Its zero value is that of one that was never compacted.
type Progress struct {
	Horizon, Indexed record.Offset
	// trimmed follows the partition's start: no survivor is below it.
	trimmed record.Offset
	// kept counts the survivors below the horizon.
	kept int64
	// FirstTombstone is zero if there is none, and else no later than the oldest was indexed.
	FirstTombstone record.Time
}

func (p *Progress) code(c *codec.Coder) {
	codec.Int(c, &p.Horizon)
	codec.Int(c, &p.Indexed)
	codec.Int(c, &p.trimmed)
	codec.Int(c, &p.kept)
	codec.Int(c, &p.FirstTombstone)
}

// logIndex is what stays in memory of one topic.
type logIndex struct {
	partitions []Progress
	// stale counts the entries that retention has passed since the last sweep began, and
	// cursor is where one goes on that is under way.
	stale  int64
	cursor string
}

func (l *logIndex) code(c *codec.Coder) {
	codec.Int(c, &l.stale)
	codec.String(c, &l.cursor)
}

const (
	entryTag     = 'k'
	pageTag      = 's'
	tombstoneTag = 't'
)

func logKey(log record.LogID) state.Key { return state.Compactions.Key().Uint32(uint32(log)) }

func progressKey(src record.Source) state.Key { return logKey(src.Log).Uint32(src.Partition) }

func indexKey(log record.LogID) state.Key { return state.KeyIndexes.Key().Uint32(uint32(log)) }

func entriesKey(log record.LogID, h Hash) state.Key {
	return append(indexKey(log).Byte(entryTag), h[:]...)
}

func listKey(src record.Source, tag byte) state.Key {
	return indexKey(src.Log).Byte(tag).Uint32(src.Partition)
}

func offsetKey(src record.Source, tag byte, o record.Offset) state.Key {
	return listKey(src, tag).Uint64(uint64(o))
}

// These read the field that ends a key.
func lastOffset(key []byte) record.Offset {
	return record.Offset(binary.BigEndian.Uint64(key[len(key)-8:]))
}
func lastPartition(key []byte) uint32 { return binary.BigEndian.Uint32(key[len(key)-4:]) }

func logOf(key []byte) record.LogID { return record.LogID(binary.BigEndian.Uint32(key[1:])) }

// Table is the indexes of all topics that are compacted, or once were.
type Table struct {
	state *table.Store
	logs  map[record.LogID]*logIndex
}

// Load reads what stays in memory.
func Load(saved *table.Store) *Table {
	t := &Table{state: saved, logs: map[record.LogID]*logIndex{}}
	for key, value := range saved.Scan(state.Compactions.Key(), state.Compactions.Key()) {
		if log := logOf(key); len(key) == len(logKey(log)) {
			saved.Decode(key, value, t.ensureLog(log).code)
		} else {
			saved.Decode(key, value, t.ensure(record.Source{Log: log, Partition: lastPartition(key)}).code)
		}
	}
	return t
}

func (t *Table) ensureLog(log record.LogID) *logIndex {
	if t.logs[log] == nil {
		t.logs[log] = &logIndex{}
	}
	return t.logs[log]
}

func (t *Table) ensure(src record.Source) *Progress {
	l := t.ensureLog(src.Log)
	for len(l.partitions) <= int(src.Partition) {
		l.partitions = append(l.partitions, Progress{})
	}
	return &l.partitions[src.Partition]
}

// Logs returns those that have an index, in order.
func (t *Table) Logs() []record.LogID { return slices.Sorted(maps.Keys(t.logs)) }

// IsEmpty reports whether none has.
func (t *Table) IsEmpty() bool { return len(t.logs) == 0 }

// Has reports whether a log has an index.
func (t *Table) Has(log record.LogID) bool { return t.logs[log] != nil }

// Progress returns a partition's.
func (t *Table) Progress(src record.Source) Progress {
	if l := t.logs[src.Log]; l != nil && int(src.Partition) < len(l.partitions) {
		return l.partitions[src.Partition]
	}
	return Progress{}
}

// Survivors are good until the next change.
func (t *Table) Survivors(src record.Source) Survivors {
	return Survivors{t.state, src, t.Progress(src)}
}

// Keyed is an entry with its key.
type Keyed struct {
	Entry
	Hash Hash
}

// Add indexes a partition up to an offset. Records has all since the last call, in order, but
// for those that a later one of the partition replaces.
func (t *Table) Add(src record.Source, records []Keyed, upTo record.Offset, now record.Time) {
	p, pages := t.ensure(src), t.editPages(src)
	for i := range records {
		r := &records[i]
		pages.add(r.Offset)
		if r.Kind == Keyless {
			continue
		}
		key := entriesKey(src.Log, r.Hash).Uint32(src.Partition)
		if old := new(Entry); t.state.Load(key, old.Code) {
			t.retire(src, old, pages)
		}
		t.state.Save(key, r.Entry.Code)
		if r.Kind == Tombstone {
			t.state.Save(offsetKey(src, tombstoneTag, r.Offset), (&tombstone{r.Hash, now}).code)
			p.FirstTombstone = cmp.Or(p.FirstTombstone, now)
		}
	}
	pages.save()
	p.Indexed = upTo
	t.state.Save(progressKey(src), p.code)
}

// retire ends a record's time as a survivor.
func (t *Table) retire(src record.Source, e *Entry, pages pageEdits) {
	if p := t.ensure(src); pages.remove(e.Offset) && e.Offset < p.Horizon {
		p.kept--
	}
	if e.Kind == Tombstone {
		t.state.Delete(offsetKey(src, tombstoneTag, e.Offset))
	}
}

// Newest returns a key's last indexed record among all partitions, if retention has not passed that.
func (t *Table) Newest(log record.LogID, h Hash, startOf func(partition uint32) record.Offset) (partition uint32, newest Entry, ok bool) {
	prefix := entriesKey(log, h)
	for key, value := range t.state.Scan(prefix, prefix) {
		var e Entry
		if t.state.Decode(key, value, e.Code) && (!ok || e.After(newest)) {
			partition, newest, ok = lastPartition(key), e, true
		}
	}
	return partition, newest, ok && newest.Kind != outdated && newest.Offset >= startOf(partition)
}
