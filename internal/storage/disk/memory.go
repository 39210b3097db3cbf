package disk

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// plenty is the space on a disk with no limit: more than any machine has, and
// little enough to do sums with.
const plenty = 1 << 60

var errNotEmpty = errors.New("the folder is not empty")

// node is a file or a folder in memory.
type node struct {
	children map[string]*node // nil for a file; guarded by memory.mu

	mu      sync.RWMutex
	content pages

	history *history // only on a [Sim], which guards it
}

func newFolder() *node { return &node{children: map[string]*node{}} }

type memory struct {
	mu   sync.RWMutex
	root *node
	// named, if set, hears of each change to a folder before it is made.
	named func(folder *node, c nameChange)
}

// nameChange is one atomic change to a folder: a creation has no from, and a
// removal has no to.
type nameChange struct {
	from, to string
	node     *node
	move     *move // shared by the two halves of a rename between folders
}

// move is a rename between folders, which a power cut loses whole or not at all.
type move struct{ durable bool }

func (c nameChange) apply(children map[string]*node) {
	delete(children, c.from)
	if c.to != "" {
		children[c.to] = c.node
	}
}

// NewMemory returns an empty disk that lives in memory. A removed file's memory
// is freed once the file is closed.
func NewMemory() Disk { return &memory{root: newFolder()} }

// Volatile reports whether d keeps nothing past the end of the process, so that
// work done only for the sake of syncing is wasted on it.
func Volatile(d Disk) bool {
	_, ok := d.(*memory)
	return ok
}

func (m *memory) change(folder *node, c nameChange) {
	if m.named != nil {
		m.named(folder, c)
	}
	c.apply(folder.children)
}

// folder finds the folder dir, making what is missing if create is set.
func (m *memory) folder(dir string, create bool) (*node, error) {
	dir = path.Clean(dir)
	if dir == "." {
		return m.root, nil
	}
	at := m.root
	for name := range strings.SplitSeq(dir, "/") {
		if name == "" || name == ".." {
			return nil, errOutside
		}
		if at.children[name] == nil && create {
			m.change(at, nameChange{to: name, node: newFolder()})
		}
		at = at.children[name]
		if at == nil {
			return nil, fs.ErrNotExist
		}
		if at.children == nil {
			return nil, errNotFolder
		}
	}
	return at, nil
}

// place is where a name is, or would be.
type place struct {
	folder *node
	base   string
	node   *node // nil if the name is free
}

func (m *memory) place(name string) (place, error) {
	name = path.Clean(name)
	if name == "." || !fs.ValidPath(name) {
		return place{}, errOutside
	}
	folder, err := m.folder(path.Dir(name), false)
	if err != nil {
		return place{}, err
	}
	base := path.Base(name)
	return place{folder, base, folder.children[base]}, nil
}

func (m *memory) existing(name string) (place, error) {
	p, err := m.place(name)
	if err == nil && p.node == nil {
		err = fs.ErrNotExist
	}
	return p, err
}

func (p place) isFolder() bool { return p.node != nil && p.node.children != nil }

func (m *memory) Create(name string) (File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p, err := m.place(name)
	if p.isFolder() {
		err = errIsFolder
	}
	if err != nil {
		return nil, pathError("create", name, err)
	}
	file := &node{}
	m.change(p.folder, nameChange{to: p.base, node: file})
	return newMemoryFile(name, file), nil
}

func (m *memory) Open(name string) (File, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	p, err := m.existing(name)
	if p.isFolder() {
		err = errIsFolder
	}
	if err != nil {
		return nil, pathError("open", name, err)
	}
	return newMemoryFile(name, p.node), nil
}

func (m *memory) Remove(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	p, err := m.existing(name)
	if err == nil && len(p.node.children) > 0 {
		err = errNotEmpty
	}
	if err != nil {
		return pathError("remove", name, err)
	}
	m.change(p.folder, nameChange{from: p.base, node: p.node})
	return nil
}

func (m *memory) Rename(from, to string) error { return m.rename(from, to, true) }

func (m *memory) RenameNew(from, to string) error { return m.rename(from, to, false) }

func (m *memory) rename(from, to string, replace bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	source, err := m.existing(from)
	if err != nil {
		return pathError("rename", from, err)
	}
	target, err := m.place(to)
	if target.isFolder() {
		err = errIsFolder
	} else if target.node != nil && !replace {
		err = fs.ErrExist
	}
	if err != nil {
		return pathError("rename", to, err)
	}
	if source.folder == target.folder {
		m.change(source.folder, nameChange{from: source.base, to: target.base, node: source.node})
		return nil
	}
	both := &move{}
	m.change(target.folder, nameChange{to: target.base, node: source.node, move: both})
	m.change(source.folder, nameChange{from: source.base, node: source.node, move: both})
	return nil
}

func (m *memory) MkdirAll(dir string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, err := m.folder(dir, true)
	return pathError("mkdir", dir, err)
}

func (m *memory) List(dir string) ([]string, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	folder, err := m.folder(dir, false)
	if err != nil {
		return nil, pathError("list", dir, err)
	}
	return slices.Sorted(maps.Keys(folder.children)), nil
}

func (m *memory) SyncDir(dir string) error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	_, err := m.folder(dir, false)
	return pathError("sync", dir, err)
}

func (m *memory) Free() (int64, error) { return plenty, nil }

func (m *memory) Path(name string) string { return path.Clean(name) }

func (m *memory) Native() bool { return false }

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

type memoryFile struct {
	name string
	node atomic.Pointer[node] // nil once closed
}

func newMemoryFile(name string, n *node) *memoryFile {
	f := &memoryFile{name: name}
	f.node.Store(n)
	return f
}

// use returns the file's node if op may be done at offset.
func (f *memoryFile) use(op string, offset int64) (*node, error) {
	n := f.node.Load()
	if n == nil {
		return nil, pathError(op, f.name, fs.ErrClosed)
	}
	if offset < 0 {
		return nil, pathError(op, f.name, fs.ErrInvalid)
	}
	return n, nil
}

func (f *memoryFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.use("read", offset)
	if err != nil {
		return 0, err
	}
	n.mu.RLock()
	defer n.mu.RUnlock()
	if left := max(0, n.content.size-offset); left < int64(len(p)) {
		p, err = p[:left], io.EOF
	}
	n.content.read(p, offset)
	return len(p), err
}

func (f *memoryFile) WriteAt(p []byte, offset int64) (int, error) {
	n, err := f.use("write", offset)
	if err != nil {
		return 0, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.content.write(p, offset)
	return len(p), nil
}

func (f *memoryFile) Size() (int64, error) {
	n, err := f.use("stat", 0)
	if err != nil {
		return 0, err
	}
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.content.size, nil
}

func (f *memoryFile) Truncate(size int64) error {
	n, err := f.use("truncate", size)
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.content.truncate(size)
	return nil
}

func (f *memoryFile) Sync() error {
	_, err := f.use("sync", 0)
	return err
}

func (f *memoryFile) StartWriteback(int64, int64) {}

func (f *memoryFile) Close() error {
	if f.node.Swap(nil) == nil {
		return pathError("close", f.name, fs.ErrClosed)
	}
	return nil
}
