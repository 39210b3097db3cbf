package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

var bucketNames = [bucketCount][]byte{mainBucket: []byte("main"), deltaBucket: []byte("deltas")}

// maxIdleReads leaves room for the Store and a few Snapshots.
const maxIdleReads = 4

// bolt is a Backend in a bbolt file. Reads reuse their transactions, except
// during a write, which makes them stale and could not remap the file past them.
type bolt struct {
	path   string
	db     *bbolt.DB      // replaced only under mu
	file   *os.File       // the one that db uses
	idle   chan *boltRead // empty while writing
	wedged atomic.Bool    // bbolt panicked while it held its own locks

	mu      sync.RWMutex // shared by reads, so that a busy Snapshot cannot hold up the Store
	writing bool
	err     error // why the file may not be used any more
}

// A boltRead is a read transaction, used by one goroutine at a time.
type boltRead struct {
	tx      *bbolt.Tx
	cursors [bucketCount]*bbolt.Cursor // made on first use
}

func (r *boltRead) cursor(in bucket) *bbolt.Cursor {
	if r.cursors[in] == nil {
		r.cursors[in] = r.tx.Bucket(bucketNames[in]).Cursor()
	}
	return r.cursors[in]
}

// finish ends tx, unless it has ended, which is the only way that Rollback fails.
func finish(tx *bbolt.Tx) { _ = tx.Rollback() }

func (b *bolt) name() string { return b.path }

func (b *bolt) size() int64 {
	info, err := os.Stat(b.path)
	if err != nil {
		return 0
	}
	return info.Size()
}

func (b *bolt) first(in bucket, s span) (entry, error) {
	for {
		e, err := b.seek(in, s)
		if !errors.Is(err, bolterrors.ErrInvalidMapping) {
			return e, err
		}
		b.reopenIfUnmapped() // ahead of the write that has just failed
	}
}

func (b *bolt) seek(in bucket, s span) (e entry, err error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	defer b.catch(&err, debug.SetPanicOnFault(true))
	r, err := b.beginRead()
	if err != nil {
		return entry{}, err
	}
	defer b.endRead(r)

	key, sealed, ok := checkedSeek(r.cursor(in), s.from)
	if !ok {
		return entry{}, damaged(b.path, "a key fails its checksum or is out of order")
	}
	if key == nil || !s.reaches(key) {
		return entry{}, nil
	}
	e, ok = unseal(key, sealed)
	if !ok {
		return entry{}, damaged(b.path, fmt.Sprintf("the value of key %.32x fails its checksum", key))
	}
	return e, nil
}

// checkedSeek finds the first key at or after from. A garbled key could pass for
// an absent one, so short of an exact hit it wants intact keys on both sides.
func checkedSeek(c *bbolt.Cursor, from []byte) (key, sealed []byte, ok bool) {
	key, sealed = c.Seek(from)
	if key != nil && (!keyIntact(key, sealed) || bytes.Compare(key, from) < 0) {
		return nil, nil, false
	}
	if bytes.Equal(key, from) {
		return key, sealed, true
	}
	before, beforeSealed := c.Prev()
	return key, sealed, before == nil || keyIntact(before, beforeSealed) && bytes.Compare(before, from) < 0
}

func (b *bolt) write(in bucket, changes []entry) (err error) {
	if len(changes) == 0 {
		return nil
	}
	defer b.catch(&err, debug.SetPanicOnFault(true))
	defer b.endWrite()
	tx, err := b.beginWrite()
	if err != nil {
		return err
	}
	defer finish(tx)

	keys := tx.Bucket(bucketNames[in])
	keys.FillPercent = 0.9 // Keys mostly ascend, so a page that splits gets few more.
	for _, e := range changes {
		if e.deleted() {
			err = keys.Delete(e.key)
		} else {
			err = keys.Put(e.key, seal(e))
		}
		if err != nil {
			return damaged(b.path, err.Error())
		}
	}
	if err := tx.Commit(); err != nil {
		return b.commitFailed(err)
	}
	return nil
}

// commitFailed allows another try only if nothing reached a sync: after a failed
// sync, pages that look written may never get to the disk.
func (b *bolt) commitFailed(err error) error {
	var op *fs.PathError
	beforeSync := errors.As(err, &op) && op.Op == "write" ||
		strings.Contains(err.Error(), "file resize error") || strings.Contains(err.Error(), "mmap allocate error")
	if beforeSync {
		b.reopenIfUnmapped()
		return fmt.Errorf("write %s: %w", b.path, markFull(err))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.err = fmt.Errorf("sync %s: %w; check the disk, then restart", b.path, err)
	return b.err
}

// markFull makes err match disk.ErrFull if it is about space. It goes by the text
// because bbolt flattens some errors.
func markFull(err error) error {
	codes := []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT}
	if runtime.GOOS == "windows" {
		codes = []syscall.Errno{39, 112} // ERROR_HANDLE_DISK_FULL, ERROR_DISK_FULL
	}
	for _, code := range codes {
		if strings.HasSuffix(err.Error(), code.Error()) {
			return fmt.Errorf("%w: %w", disk.ErrFull, err)
		}
	}
	return err
}

// catch, deferred, turns into an error the panic or memory fault with which
// bbolt meets a bad page.
func (b *bolt) catch(err *error, panicOnFault bool) {
	debug.SetPanicOnFault(panicOnFault)
	if cause := recover(); cause != nil {
		*err = damaged(b.path, fmt.Sprintf("a page is unreadable (%v)", cause))
	}
}

// begin starts a transaction. The caller holds mu.
func (b *bolt) begin(writable bool) (*bbolt.Tx, error) {
	if b.err != nil {
		return nil, b.err
	}
	if b.wedged.Load() {
		return nil, damaged(b.path, "its header is unreadable")
	}
	panicked := true
	defer func() {
		if panicked {
			b.wedged.Store(true)
		}
	}()
	tx, err := b.db.Begin(writable)
	panicked = false
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", b.path, err)
	}
	return tx, nil
}

func (b *bolt) beginRead() (*boltRead, error) {
	select {
	case r := <-b.idle:
		return r, nil
	default:
		tx, err := b.begin(false)
		return &boltRead{tx: tx}, err
	}
}

func (b *bolt) endRead(r *boltRead) {
	if !b.writing {
		select {
		case b.idle <- r:
			return
		default:
		}
	}
	finish(r.tx)
}

// endIdleReads needs mu held exclusively.
func (b *bolt) endIdleReads() {
	for len(b.idle) > 0 && !b.wedged.Load() {
		finish((<-b.idle).tx)
	}
}

func (b *bolt) beginWrite() (*bbolt.Tx, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.endIdleReads()
	b.writing = true
	return b.begin(true)
}

func (b *bolt) endWrite() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.writing = false
}

func (b *bolt) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if errors.Is(b.err, errClosed) {
		return nil
	}
	b.err = errClosed
	if b.wedged.Load() {
		return b.file.Close() // Closing db would wait for those locks for ever.
	}
	b.endIdleReads()
	return b.db.Close()
}

// In a file, each value is sealed with two checksums (CRC-32C, little-endian):
//
//	+------------+--------------------+-------+
//	| of the key | of key, then value | value |
//	|     4      |         4          |       |
//	+------------+--------------------+-------+
//
// The first lets a read vouch for the keys beside the one that it looks for,
// without reading their values.
const sealSize = 8

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func seal(e entry) []byte {
	sum := crc32.Checksum(e.key, castagnoli)
	sealed := make([]byte, 0, sealSize+len(e.value))
	sealed = binary.LittleEndian.AppendUint32(sealed, sum)
	sealed = binary.LittleEndian.AppendUint32(sealed, crc32.Update(sum, castagnoli, e.value))
	return append(sealed, e.value...)
}

func keyIntact(key, sealed []byte) bool {
	return len(key) > 0 && len(key) <= MaxKeySize && len(sealed) >= sealSize &&
		binary.LittleEndian.Uint32(sealed) == crc32.Checksum(key, castagnoli)
}

// unseal copies out an entry whose key is intact, if its value is too.
func unseal(key, sealed []byte) (entry, bool) {
	keySum, value := binary.LittleEndian.Uint32(sealed), sealed[sealSize:]
	if binary.LittleEndian.Uint32(sealed[4:]) != crc32.Update(keySum, castagnoli, value) {
		return entry{}, false
	}
	both := append(append(make([]byte, 0, len(key)+len(value)), key...), value...)
	return entry{both[:len(key):len(key)], both[len(key):]}, true
}
