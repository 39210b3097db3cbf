package log

import (
	"cmp"

	"golang.org/x/sync/semaphore"

	"github.com/fanlog/fanlog/internal/base/openfiles"
)

// Shared is what several stores can have in common: the cache of blocks, the bound on
// loading them, and the open files. Whichever store is in use gets all of each.
type Shared struct {
	cache   blockCache
	loading *semaphore.Weighted // by the bytes of the blocks that are being read into the cache
	files   filePool
}

// NewShared takes its bounds as [Options] does.
func NewShared(cacheBytes int64, openFiles int) *Shared {
	s := &Shared{loading: semaphore.NewWeighted(maxLoadingBytes)}
	s.cache.limit = cmp.Or(max(cacheBytes, 0), DefaultCacheBytes)
	s.files.limit = cmp.Or(max(openFiles, 0), openfiles.ForLogs())
	s.files.released.L = &s.files.mu
	return s
}

// CachedBytes returns the footprint of the blocks in the cache.
func (s *Shared) CachedBytes() int64 {
	s.cache.mu.RLock()
	defer s.cache.mu.RUnlock()
	return s.cache.bytes
}
