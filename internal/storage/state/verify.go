package state

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"go.etcd.io/bbolt"
)

// ViewBolt is like [OpenBolt] for a file that exists, but can never change it.
// Its lock keeps out brokers, and not other viewers.
func ViewBolt(path string) (Backend, error) {
	if err := inspectBolt(path); err != nil {
		return nil, err
	}
	b := &bolt{path: path, idle: make(chan *boltRead, maxIdleReads)}
	db, err := bbolt.Open(path, 0, &bbolt.Options{
		ReadOnly: true, Timeout: noWait,
		OpenFile: func(name string, flag int, mode fs.FileMode) (_ *os.File, err error) {
			b.file, err = os.OpenFile(name, flag, mode)
			return b.file, err
		},
	})
	if err != nil {
		return nil, openFailed(path, err)
	}
	b.db = db
	return b, nil
}

// Verify reads all of a backend's file, if it has one: each record must pass its
// checksums and be found by its key, and each page be in use once or else free.
// It tells advance of the bytes that it has read, and ends with any error of that.
func Verify(backend Backend, advance func(bytes int64) error) error {
	b, ok := backend.(*bolt)
	if !ok {
		return nil
	}
	metas := readMetas(b.file)
	if len(metas) < 2 {
		return damaged(b.path, "its header fails its checksum")
	}
	w := boltWalk{pageChecker: pageChecker{boltMeta: metas[0], file: b.file}}
	w.visit = func(in bucket, e entry) error {
		found, err := b.first(in, span{from: e.key})
		if err == nil && !bytes.Equal(found.key, e.key) {
			err = damaged(b.path, fmt.Sprintf("key %.32x is not where its branches lead", e.key))
		}
		return cmp.Or(err, advance(int64(len(e.key)+len(e.value))))
	}
	w.run()
	if len(w.faults) > 0 {
		return damaged(b.path, w.faults[0].Error())
	}
	if w.err != nil {
		return w.err
	}
	if err := w.checkFreeList(); err != nil {
		return damaged(b.path, err.Error())
	}
	if i := slices.Index(w.claimed[2:], false); i >= 0 {
		return damaged(b.path, fmt.Sprintf("page %d is neither used nor free", i+2))
	}
	_, err := loadDeltas(b)
	return err
}

// readMetas returns the sound meta pages, newest first.
func readMetas(file io.ReaderAt) (metas []boltMeta) {
	pageSize := int64(os.Getpagesize())
	if first, err := readMeta(file, 0); err == nil {
		metas, pageSize = append(metas, first), first.pageSize
	}
	if second, err := readMeta(file, pageSize); err == nil {
		metas = append(metas, second)
	}
	slices.SortFunc(metas, func(a, b boltMeta) int { return cmp.Compare(b.transaction, a.transaction) })
	return metas
}
