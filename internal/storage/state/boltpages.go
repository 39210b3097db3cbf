package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
)

// bbolt trusts its file. It falls back to the previous commit without a word if
// the newest meta page is bad, overwrites whatever a bad free list names, and
// follows a loop of branches until the stack overflows. So these are checked
// before it gets the file. Its layout, in the machine's byte order:
//
//	page      id 8 | kind 2 | count 2 | overflow pages 4 | body
//	meta      magic 4 | version 4 | page size 4 | flags 4 | root 8 | sequence 8 |
//	          free list 8 | pages 8 | transaction 8 | FNV-1a of all that 8
//	free list count × id 8; if count is FFFF, the first "id" is the count
//	branch    count × (key offset 4 | key size 4 | child 8)
//	leaf      count × (flags 4 | key offset 4 | key size 4 | value size 4)
//	bucket    root 8 | sequence 8 | if root is 0, its one leaf
const (
	pageHeaderSize = 16
	slotSize       = 16
	metaSize       = 64

	branchPage   = 0x01
	leafPage     = 0x02
	freeListPage = 0x10
)

var native = binary.NativeEndian

type pageID uint64

type boltMeta struct {
	pageSize            int64
	root, freeList, end pageID
	transaction         uint64
}

type boltPage struct {
	kind, count uint16
	body        []byte
}

// A pageChecker reads the pages of one commit, and lets each be claimed once.
type pageChecker struct {
	boltMeta
	file    io.ReaderAt
	claimed []bool
}

// checkPages reads the meta pages, the free list and the branches, but only one
// leaf under each branch: a small fraction of the file.
func checkPages(file io.ReaderAt, size int64) error {
	if size == 0 {
		return errors.New("the file is empty")
	}
	meta, err := readMeta(file, 0)
	if err != nil {
		return err
	}
	second, err := readMeta(file, meta.pageSize)
	if err != nil {
		return err
	}
	if second.transaction > meta.transaction {
		meta = second
	}
	if meta.end > pageID(size/meta.pageSize) {
		return fmt.Errorf("the file is cut short, at %d bytes of %d", size, int64(meta.end)*meta.pageSize)
	}
	c := pageChecker{meta, file, make([]bool, meta.end)}
	if err := c.checkFreeList(); err != nil {
		return err
	}
	return c.checkBuckets()
}

// readMeta wants even the older meta page intact: it lies within one sector, so
// a power cut cannot tear it, and a bad one may have been the newer.
func readMeta(file io.ReaderAt, offset int64) (boltMeta, error) {
	m := make([]byte, metaSize)
	if _, err := file.ReadAt(m, offset+pageHeaderSize); err != nil {
		return boltMeta{}, fmt.Errorf("its header cannot be read (%w)", err)
	}
	sum := fnv.New64a()
	sum.Write(m[:56])
	if sum.Sum64() != native.Uint64(m[56:]) || native.Uint32(m[8:]) < 512 {
		return boltMeta{}, errors.New("its header fails its checksum")
	}
	return boltMeta{
		pageSize:    int64(native.Uint32(m[8:])),
		root:        pageID(native.Uint64(m[16:])),
		freeList:    pageID(native.Uint64(m[32:])),
		end:         pageID(native.Uint64(m[40:])),
		transaction: native.Uint64(m[48:]),
	}, nil
}

func garbled(id pageID) error { return fmt.Errorf("page %d is garbled", id) }

func (c *pageChecker) claim(id pageID) error {
	if id < 2 || id >= c.end || c.claimed[id] {
		return fmt.Errorf("page %d is out of range or used twice", id)
	}
	c.claimed[id] = true
	return nil
}

// read claims a page with its overflow, and returns it.
func (c *pageChecker) read(id pageID) (boltPage, error) {
	if err := c.claim(id); err != nil {
		return boltPage{}, err
	}
	header := make([]byte, pageHeaderSize)
	if _, err := c.file.ReadAt(header, int64(id)*c.pageSize); err != nil {
		return boltPage{}, err
	}
	if pageID(native.Uint64(header)) != id {
		return boltPage{}, garbled(id)
	}
	overflow := pageID(native.Uint32(header[12:]))
	for i := range overflow {
		if err := c.claim(id + 1 + i); err != nil {
			return boltPage{}, err
		}
	}
	body := make([]byte, int64(overflow+1)*c.pageSize-pageHeaderSize)
	_, err := c.file.ReadAt(body, int64(id)*c.pageSize+pageHeaderSize)
	return boltPage{native.Uint16(header[8:]), native.Uint16(header[10:]), body}, err
}

func (c *pageChecker) checkFreeList() error {
	p, err := c.read(c.freeList)
	if err != nil {
		return err
	}
	count, ids := uint64(p.count), p.body
	if count == 0xFFFF {
		count, ids = native.Uint64(ids), ids[8:]
	}
	if p.kind != freeListPage || count > uint64(len(ids)/8) {
		return garbled(c.freeList)
	}
	for i := range count {
		if err := c.claim(pageID(native.Uint64(ids[8*i:]))); err != nil {
			return err
		}
	}
	return nil
}

func (c *pageChecker) checkBuckets() error {
	p, err := c.read(c.root)
	if err != nil {
		return err
	}
	if p.kind != leafPage || p.count != uint16(bucketCount) {
		return garbled(c.root)
	}
	for i, b := range []bucket{deltaBucket, mainBucket} { // in the order of their names
		slot, name := p.body[i*slotSize:], bucketNames[b]
		record := slot[min(uint64(native.Uint32(slot[4:])), uint64(len(slot))):]
		if !bytes.HasPrefix(record, name) || len(record) < len(name)+16+pageHeaderSize {
			return garbled(c.root)
		}
		record = record[len(name):]
		if root := pageID(native.Uint64(record)); root != 0 {
			if _, err := c.checkTree(root); err != nil {
				return err
			}
		} else if native.Uint16(record[16+8:]) != leafPage {
			return garbled(c.root)
		}
	}
	return nil
}

// checkTree claims a tree's pages. All leaves are at one depth, so once a
// branch's first child proves to be a leaf, the others need not be read.
func (c *pageChecker) checkTree(id pageID) (leaf bool, err error) {
	p, err := c.read(id)
	if err != nil || p.kind == leafPage {
		return true, err
	}
	if p.kind != branchPage || p.count == 0 || int(p.count) > len(p.body)/slotSize {
		return false, garbled(id)
	}
	for i := range int(p.count) {
		child := pageID(native.Uint64(p.body[i*slotSize+8:]))
		if leaf {
			err = c.claim(child)
		} else {
			leaf, err = c.checkTree(child)
		}
		if err != nil {
			return false, err
		}
	}
	return false, nil
}
