package log

import (
	"encoding/binary"

	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// What a checkpoint saves in the state. Numbers in values are varints.
//
//	Partitions                       highest log id
//	Partitions log partition         flags  start  end  folder
//	Segments   log partition base    flags  end  size  pins  first time  last time  secret  edition  [zoneMap]
const (
	savedDeleted = 1 << iota // and the files may still be there
	savedSealed
	// removedShift is where a segment's flags count the records that compaction has freed.
	removedShift = 8
)

func highestLogKey() state.Key { return state.Partitions.Key() }

func partitionKey(src record.Source) state.Key {
	return state.Partitions.Key().Uint32(uint32(src.Log)).Uint32(src.Partition)
}

func segmentKey(src record.Source, base record.Offset) state.Key {
	return state.Segments.Key().Uint32(uint32(src.Log)).Uint32(src.Partition).Uint64(uint64(base))
}

const (
	partitionKeySize = 1 + 4 + 4
	segmentKeySize   = partitionKeySize + 8
)

func sourceOfKey(key []byte) record.Source {
	return record.Source{Log: record.LogID(binary.BigEndian.Uint32(key[1:])), Partition: binary.BigEndian.Uint32(key[5:])}
}

func encodeNumbers(numbers ...int64) []byte {
	value := make([]byte, 0, 64)
	for _, n := range numbers {
		value = binary.AppendVarint(value, n)
	}
	return value
}

func decodeNumbers(value []byte, numbers ...*int64) (rest []byte, ok bool) {
	for _, into := range numbers {
		n, size := binary.Varint(value)
		if size <= 0 {
			return nil, false
		}
		*into, value = n, value[size:]
	}
	return value, true
}

func (p *Partition) encode() []byte {
	var flags int64
	if p.dropped.Load() {
		flags = savedDeleted
	}
	return append(encodeNumbers(flags, p.start.Load(), p.end.Load()), p.folder...)
}

func (s *Store) decodePartition(key, value []byte) (*Partition, bool) {
	var flags, start, end int64
	folder, ok := decodeNumbers(value, &flags, &start, &end)
	if !ok || len(key) != partitionKeySize {
		return nil, false
	}
	p := &Partition{store: s, source: sourceOfKey(key), folder: string(folder)}
	p.dropped.Store(flags&savedDeleted != 0)
	p.start.Store(start)
	p.end.Store(end)
	return p, true
}

func (seg *segment) encode() []byte {
	var flags int64
	if seg.gone.Load() {
		flags |= savedDeleted
	}
	if seg.sealed {
		flags |= savedSealed
	}
	seg.partition.mu.RLock()
	defer seg.partition.mu.RUnlock()
	return seg.timestamps.encode(encodeNumbers(flags|seg.removed<<removedShift, int64(seg.end), seg.size, seg.pins,
		int64(seg.firstTime), int64(seg.lastTime), int64(seg.secret), int64(seg.edition)))
}

func (p *Partition) decodeSegment(key, value []byte) (*segment, bool) {
	base := record.Offset(binary.BigEndian.Uint64(key[partitionKeySize:]))
	seg := &segment{partition: p, stem: segmentStem(p.folder, base), base: base, hasFiles: true}
	var flags, secret, edition int64
	zones, ok := decodeNumbers(value, &flags, (*int64)(&seg.end), &seg.size, &seg.pins,
		(*int64)(&seg.firstTime), (*int64)(&seg.lastTime), &secret, &edition)
	seg.timestamps = decodeZones(zones, seg.end)
	seg.gone.Store(flags&savedDeleted != 0)
	seg.sealed, seg.removed = flags&savedSealed != 0, flags>>removedShift
	seg.secret, seg.edition = uint32(secret), uint32(edition)
	seg.written, seg.writtenBack = seg.size, seg.size/writebackBytes*writebackBytes
	return seg, ok
}
