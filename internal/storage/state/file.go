package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

// OpenFile opens the store in a file of d, or creates it. On the operating system's
// disk that is a bbolt file: see [OpenBolt]. On any other, which bbolt cannot map, it
// is a list of writes with the same promises, but no lock.
func OpenFile(d disk.Disk, name string) (Backend, error) {
	if d.Native() {
		return OpenBolt(d.Path(name))
	}
	data, err := disk.ReadFile(d, name)
	if errors.Is(err, fs.ErrNotExist) {
		data = listHeader(listHeaderSize, 0)
		err = disk.WriteFile(d, name, data)
	}
	if err != nil {
		return nil, err
	}
	l := &writeList{Backend: NewMemory(nil), path: d.Path(name), length: int64(len(data))}
	if !l.load(data) {
		return nil, damaged(l.path, "it fails its checksum")
	}
	l.file, err = d.Open(name)
	return l, err
}

// CreateFile is like [OpenFile], but replaces a file that is there, unless that is locked.
func CreateFile(d disk.Disk, name string) (Backend, error) {
	if d.Native() {
		left, err := ViewBolt(d.Path(name))
		if errors.Is(err, ErrLocked) {
			return nil, err
		} else if err == nil {
			left.Close()
		}
	}
	if err := d.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return OpenFile(d, name)
}

// A list of writes is read whole when it is opened. As in bbolt, a write is synced
// before the header that makes it count, and the file grows by pages.
//
//	| end | sum of the writes | writes, each: | bucket | length | changes, as a delta |
//	   8            4                              1        4                 big-endian
const (
	listHeaderSize  = 12
	writeHeaderSize = 5
	listPageSize    = 4 << 10
)

type writeList struct {
	Backend     // the contents, in memory
	path        string
	file        disk.File
	length, end int64
	sum         uint32
	err         error // why the file may not be written any more
}

func listHeader(end int64, sum uint32) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, uint64(end)), sum)
}

// load reports whether data is whole.
func (l *writeList) load(data []byte) bool {
	if len(data) < listHeaderSize {
		return false
	}
	l.end, l.sum = int64(binary.BigEndian.Uint64(data)), binary.BigEndian.Uint32(data[8:])
	if l.end < listHeaderSize || l.end > l.length || crc32.Checksum(data[listHeaderSize:l.end], castagnoli) != l.sum {
		return false
	}
	for writes := data[listHeaderSize:l.end]; len(writes) > 0; {
		if len(writes) < writeHeaderSize {
			return false
		}
		in, end := bucket(writes[0]), writeHeaderSize+int(binary.BigEndian.Uint32(writes[1:]))
		changes := newLayer()
		if in >= bucketCount || end > len(writes) || !decodeDelta(changes, writes[writeHeaderSize:end]) || l.Backend.write(in, changes.tree.Items()) != nil {
			return false
		}
		writes = writes[end:]
	}
	return true
}

func (l *writeList) write(in bucket, changes []entry) error {
	if l.err != nil {
		return l.err
	}
	sorted := newLayer()
	for _, e := range changes {
		sorted.set(e)
	}
	delta := encodeDelta(sorted)
	record := append(binary.BigEndian.AppendUint32([]byte{byte(in)}, uint32(len(delta))), delta...)
	end, sum := l.end+int64(len(record)), crc32.Update(l.sum, castagnoli, record)
	if end > l.length {
		size := (end + listPageSize - 1) / listPageSize * listPageSize
		if err := l.file.Truncate(size); err != nil {
			return err
		}
		l.length = size
	}
	err := l.writeSynced(record, l.end)
	if err == nil {
		err = l.writeSynced(listHeader(end, sum), 0)
	}
	if err != nil {
		l.err = fmt.Errorf("sync %s: %w; check the disk, then restart", l.path, err)
		return l.err
	}
	l.end, l.sum = end, sum
	return l.Backend.write(in, changes)
}

func (l *writeList) writeSynced(p []byte, offset int64) error {
	if _, err := l.file.WriteAt(p, offset); err != nil {
		return err
	}
	return l.file.Sync()
}

func (l *writeList) name() string { return l.path }

func (l *writeList) size() int64 {
	size, _ := l.file.Size() // 0 once it is closed
	return size
}

func (l *writeList) Close() error { return l.file.Close() }
