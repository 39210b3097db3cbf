package state

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
)

// A boltWalk reads every record of one commit from the file's bytes, and goes on
// past whatever is garbled, which bbolt cannot.
type boltWalk struct {
	pageChecker
	visit  func(bucket, entry) error
	faults []error
	err    error // of visit, which ends the walk
	last   []byte
	seen   map[pageID]bool
}

// maxGarbledPage bounds what is read of a page whose length cannot be trusted.
const maxGarbledPage = 64 << 20

// page reads a page once, and does so even if its header is wrong or another has
// claimed it, since its records have checksums of their own.
func (w *boltWalk) page(id pageID) (boltPage, bool) {
	p, err := w.read(id)
	first := !w.seen[id]
	w.seen[id] = true
	if err == nil {
		return p, true
	}
	w.faults = append(w.faults, fmt.Errorf("page %d is missing, garbled or used twice", id))
	header := make([]byte, pageHeaderSize)
	if _, err := w.file.ReadAt(header, int64(id)*w.pageSize); err != nil || !first || id >= w.end {
		return p, false
	}
	pages := min(int64(native.Uint32(header[12:]))+1, int64(w.end-id))
	body := make([]byte, min(pages*w.pageSize, maxGarbledPage)-pageHeaderSize)
	n, _ := w.file.ReadAt(body, int64(id)*w.pageSize+pageHeaderSize) // The file may end within it.
	return boltPage{native.Uint16(header[8:]), native.Uint16(header[10:]), body[:n]}, true
}

// run reports whether it found the root of each bucket.
func (w *boltWalk) run() bool {
	w.claimed, w.seen = make([]bool, w.end), map[pageID]bool{}
	root, ok := w.page(w.root)
	if !ok {
		return false
	}
	var headers [bucketCount][]byte
	for i, b := range []bucket{deltaBucket, mainBucket} { // in the order of their names
		name, header, ok := root.record(i)
		if !ok || !bytes.Equal(name, bucketNames[b]) || len(header) < bucketHeaderSize {
			w.faults = append(w.faults, garbled(w.root))
			return false
		}
		headers[b] = header
	}
	for b := range bucketCount {
		w.last = nil
		id, inline := pageID(native.Uint64(headers[b])), headers[b][bucketHeaderSize:]
		if id == 0 && len(inline) >= pageHeaderSize {
			w.leaf(b, w.root, boltPage{native.Uint16(inline[8:]), native.Uint16(inline[10:]), inline[pageHeaderSize:]})
		} else {
			w.tree(b, id)
		}
	}
	return true
}

const bucketHeaderSize = 16

func (w *boltWalk) tree(b bucket, id pageID) {
	p, ok := w.page(id)
	switch {
	case w.err != nil || !ok:
	case p.kind == branchPage && int(p.count) <= len(p.body)/slotSize:
		for i := range int(p.count) {
			w.tree(b, pageID(native.Uint64(p.body[i*slotSize+8:])))
		}
	default:
		w.leaf(b, id, p)
	}
}

func (w *boltWalk) leaf(b bucket, id pageID, p boltPage) {
	bad := 0
	for i := 0; i < int(p.count) && w.err == nil; i++ {
		key, sealed, ok := p.record(i)
		var e entry
		ok = ok && keyIntact(key, sealed)
		if ok {
			e, ok = unseal(key, sealed)
		}
		inOrder := bytes.Compare(e.key, w.last) > 0
		if !ok || !inOrder {
			bad++
		}
		// Only deltas depend on their order.
		if ok && (inOrder || b == mainBucket) {
			w.last, w.err = e.key, w.visit(b, e)
		}
	}
	if bad > 0 || p.kind != leafPage {
		w.faults = append(w.faults, fmt.Errorf("page %d is garbled, with %d of its %d records", id, bad, p.count))
	}
}

// record returns what a leaf's slot points at, if that lies within the page.
func (p boltPage) record(i int) (key, value []byte, ok bool) {
	if (i+1)*slotSize > len(p.body) {
		return nil, nil, false
	}
	slot := p.body[i*slotSize:]
	keyAt := uint64(native.Uint32(slot[4:]))
	valueAt := keyAt + uint64(native.Uint32(slot[8:]))
	end := valueAt + uint64(native.Uint32(slot[12:]))
	if end > uint64(len(slot)) {
		return nil, nil, false
	}
	return slot[keyAt:valueAt], slot[valueAt:end], true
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
