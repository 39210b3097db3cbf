package shard

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/internal/base/openfiles"
	"github.com/fanlog/fanlog/internal/storage/log"
)

// leastShare is the floor of [Budget.Share].
const leastShare = 256 << 10

// Budget is the memory, open files and disk that the shards of one node have between them.
// It is safe for concurrent use, and no shard waits for another's memory.
//
//	in common       the cache of blocks, their loading, the logs' open files, the scrub's rate
//	by use          proposals, dirty state, the state's overlay, buffered blocks, groups' members: see [portion]
//	equal shares    queues' pages among the shards that are changing; the disk's reserve and the
//	                trailing journal among all
type Budget struct {
	memoryBytes int64
	logs        *log.Shared

	// Each is the sum of the shards' portions.
	proposed, dirty, overlay, buffered, members, changing atomic.Int64

	// shards is the length of accounts.
	shards atomic.Int64

	mu        sync.Mutex
	accounts  []*account // replaced, never changed
	nextScrub time.Time
}

// NewBudget takes the memory that the process has, or zero for plenty. Below 1 GiB, the caches are smaller.
func NewBudget(memoryBytes int64) *Budget {
	b := &Budget{memoryBytes: memoryBytes}
	b.logs = log.NewShared(b.scaled(log.DefaultCacheBytes), 0)
	return b
}

// scaled returns what a cache or a buffer of that size is cut down to, for the memory that there is.
func (b *Budget) scaled(bytes int64) int64 {
	const ample = 1 << 30
	if b.memoryBytes == 0 || b.memoryBytes >= ample {
		return bytes
	}
	return bytes * b.memoryBytes / ample
}

// Share divides bytes among the shards that are open now, but to no less than 256 KiB.
// It takes no lock, so ask each time.
func (b *Budget) Share(bytes int) int { return int(b.share(int64(bytes))) }

func (b *Budget) share(bytes int64) int64 { return divide(bytes, b.shards.Load()) }

func divide(bytes, among int64) int64 { return max(bytes/max(among, 1), min(bytes, leastShare)) }

// shareExactly has no floor, for space that may not be there.
func (b *Budget) shareExactly(bytes int64) int64 { return bytes / max(b.shards.Load(), 1) }

// scrubPause returns how long a shard rests after it has scrubbed so many bytes.
func (b *Budget) scrubPause(bytes int64) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	pause := max(b.nextScrub.Sub(now), 0) + time.Duration(bytes)*time.Second/scrubRate
	b.nextScrub = now.Add(pause)
	return pause
}

func (b *Budget) openAccounts() []*account {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.accounts
}

// unwritten returns about how much of the disk the buffered blocks of all shards will take.
func (b *Budget) unwritten() (bytes int64) {
	for _, a := range b.openAccounts() {
		bytes += a.unwritten()
	}
	return bytes
}

// exhaust makes each shard's next claim look at the disk.
func (b *Budget) exhaust() {
	for _, a := range b.openAccounts() {
		a.allowance.Store(0)
	}
}

// setAccounts needs mu.
func (b *Budget) setAccounts(accounts []*account) {
	openfiles.CountShards(max(len(accounts), 1) - max(len(b.accounts), 1))
	b.accounts = accounts
	b.shards.Store(int64(len(accounts)))
}

// account is what one shard has of a [Budget].
type account struct {
	budget *Budget

	proposed, dirty, overlay, buffered, members portion
	// changing is 1 from an entry until the next checkpoint, which takes all pages out of memory.
	changing portion
	// allowance is what may still be written before the next look at the free space.
	allowance atomic.Int64
	unwritten func() int64
}

func (b *Budget) newAccount() *account {
	a := &account{budget: b}
	for p, sum := range a.portions() {
		p.budget, p.sum = b, sum
	}
	return a
}

// portions returns each with the sum that it is a part of.
func (a *account) portions() map[*portion]*atomic.Int64 {
	b := a.budget
	return map[*portion]*atomic.Int64{
		&a.proposed: &b.proposed, &a.dirty: &b.dirty, &a.overlay: &b.overlay,
		&a.buffered: &b.buffered, &a.members: &b.members, &a.changing: &b.changing,
	}
}

// open makes the shard count, so that the others' shares shrink.
func (a *account) open(unwritten func() int64) {
	b := a.budget
	defer b.exhaust()
	b.mu.Lock()
	defer b.mu.Unlock()
	a.unwritten = unwritten
	b.setAccounts(append(slices.Clip(b.accounts), a))
}

// close gives all back. It is safe twice, and without open.
func (a *account) close() {
	for p := range a.portions() {
		p.close()
	}
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.setAccounts(slices.DeleteFunc(slices.Clone(b.accounts), func(other *account) bool { return other == a }))
}

// portion is what a shard holds of one kind of memory. It may have all that the others leave, and
// its share in any case. So one busy shard is not held back by idle ones, none can starve another,
// and together they stay below twice the bound, or the floors of their shares.
type portion struct {
	budget *Budget
	sum    *atomic.Int64
	held   atomic.Int64 // or portionClosed
}

const portionClosed = -1

// set notes what the shard holds now.
func (p *portion) set(bytes int64) {
	for old := p.held.Load(); old != bytes && old != portionClosed; old = p.held.Load() {
		if p.held.CompareAndSwap(old, bytes) {
			p.sum.Add(bytes - old)
			return
		}
	}
}

// close is final, since a late answer or flush may still call set.
func (p *portion) close() { p.sum.Add(-max(p.held.Swap(portionClosed), 0)) }

// limit returns what the shard may hold, if bound is for all together.
func (p *portion) limit(bound int64) int64 {
	if p.budget.shards.Load() <= 1 {
		return bound
	}
	others := max(p.sum.Load()-p.held.Load(), 0)
	return max(bound-others, p.budget.share(bound))
}
