package log

import (
	containers "container/list"
	"errors"
	"io"
	"io/fs"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/disk"
)

// filePool keeps a bounded number of files open. Nobody uses two at once, so
// waiting for a free one cannot deadlock.
//
// A file is evicted without a sync, which would stall the writer. Unwritten
// bytes belong to the file and not to its handle, so the checkpoint opens it
// again and syncs it then.
type filePool struct {
	limit int

	mu       sync.Mutex
	released sync.Cond
	count    int
	idle     containers.List // of *handle, longest unused first
}

// fileCache is one store's files in a pool, whose lock guards it.
type fileCache struct {
	*filePool
	disk   disk.Disk
	open   map[string]*handle
	closed bool
	fault  error // of closing a file, which may mean that a write was lost
}

type handle struct {
	disk.File
	owner *fileCache
	name  string
	users int
	idle  *containers.Element // nil while there are users
}

// ifMissing says what to do about a file that is not there.
type ifMissing bool

const (
	mustExist ifMissing = false
	orCreate  ifMissing = true
)

// use lends the file to do, which must use no other.
func (c *fileCache) use(name string, missing ifMissing, do func(disk.File) error) error {
	h, err := c.acquire(name, missing)
	if err != nil {
		return err
	}
	defer c.release(h)
	return do(h.File)
}

func (c *fileCache) acquire(name string, missing ifMissing) (*handle, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for !c.closed && c.open[name] == nil && c.count >= c.limit {
		if oldest := c.idle.Front(); oldest != nil {
			c.evict(oldest.Value.(*handle))
		} else {
			c.released.Wait()
		}
	}
	if c.closed {
		return nil, api.ErrClosed
	}
	h := c.open[name]
	if h == nil {
		f, err := c.disk.Open(name)
		if missing == orCreate && errors.Is(err, fs.ErrNotExist) {
			f, err = c.disk.Create(name)
		}
		if err != nil {
			return nil, err
		}
		h = &handle{File: f, owner: c, name: name}
		c.open[name] = h
		c.count++
	}
	if h.idle != nil {
		c.idle.Remove(h.idle)
		h.idle = nil
	}
	h.users++
	return h, nil
}

func (c *fileCache) release(h *handle) {
	c.mu.Lock()
	defer c.mu.Unlock()
	h.users--
	if h.users == 0 {
		h.idle = c.idle.PushBack(h)
		c.released.Broadcast()
	}
}

func (p *filePool) evict(h *handle) {
	p.idle.Remove(h.idle)
	p.count--
	delete(h.owner.open, h.name)
	if err := h.Close(); h.owner.fault == nil {
		h.owner.fault = err
	}
}

// forget closes a file whose name is about to be removed or replaced.
func (c *fileCache) forget(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.evictWhenIdle(name)
}

func (c *fileCache) evictWhenIdle(name string) {
	for h := c.open[name]; h != nil; h = c.open[name] {
		if h.users == 0 {
			c.evict(h)
		} else {
			c.released.Wait()
		}
	}
}

// remove deletes a file, if it is there.
func (c *fileCache) remove(name string) error {
	c.forget(name)
	return unlessMissing(c.disk.Remove(name))
}

// read fills p from a position. What a file lacks reads as zeros, which no
// checksum accepts.
func (c *fileCache) read(name string, p []byte, at int64) error {
	return c.use(name, mustExist, func(f disk.File) error {
		n, err := f.ReadAt(p, at)
		if errors.Is(err, io.EOF) {
			clear(p[n:])
			return nil
		}
		return err
	})
}

func (c *fileCache) write(name string, missing ifMissing, p []byte, at int64) error {
	return c.use(name, missing, func(f disk.File) error {
		_, err := f.WriteAt(p, at)
		return err
	})
}

func (c *fileCache) closeFault() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.fault
}

func (c *fileCache) close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.released.Broadcast()
	for name := range c.open {
		c.evictWhenIdle(name)
	}
	return c.fault
}
