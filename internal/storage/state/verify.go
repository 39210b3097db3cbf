package state

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
)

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
