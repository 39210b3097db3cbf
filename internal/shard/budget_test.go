package shard

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/openfiles"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// smallNode has a sixteenth of each cache.
const smallNode, smallCache = 64 << 20, log.DefaultCacheBytes / 16

var testNamespace = machine.NamespaceRef{Name: api.DefaultNamespace, Limit: 1}

// tenant is a shard with one topic, all of whose values repeat one byte.
type tenant struct {
	*Shard
	mark  byte
	topic machine.Topic
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openTenants(t testing.TB, count, partitions int, options func() Options) (all []tenant) {
	t.Helper()
	config := setting.Topic.Defaults()
	config.Partitions = partitions
	for i := range count {
		s, err := Open(options())
		check(t, err)
		t.Cleanup(func() { s.Close() })
		check(t, s.Serve())
		check(t, s.Do(t.Context(), &machine.CreateTopicOp{Namespace: testNamespace, Name: "t", Config: config}))
		all = append(all, tenant{Shard: s, mark: byte(i)})
		s.locked(func(v View) {
			for topic := range v.Topics {
				all[i].topic = topic
			}
		})
	}
	return all
}

func inMemory(b *Budget) func() Options {
	return func() Options { return Options{Memory: true, Budget: b} }
}

func (n tenant) propose(ctx context.Context, partition, size int) (*Call, error) {
	value := make([]byte, size)
	value[0] = n.mark
	var builder record.Builder
	builder.Start(nil)
	builder.Add(&record.Record{Topic: "t", Value: value})
	part := machine.Part{Source: n.topic.Source(partition), Body: builder.Finish(api.CompressionNone)}
	return n.ProposeMessages(ctx, &machine.PublishOp{Namespace: testNamespace, Count: 1, Parts: []machine.Part{part}}, size, 0, nil)
}

func (n tenant) publish(ctx context.Context, partition, size int) error {
	call, err := n.propose(ctx, partition, size)
	if err == nil {
		_, err = call.Wait(ctx)
	}
	return err
}

func (n tenant) readAll(partition int) error {
	p := n.Partition(n.topic.Source(partition))
	for o := range p.End() {
		block, err := p.Read(o)
		if err != nil {
			return err
		}
		if _, value := block.KeyValue(0); value[0] != n.mark {
			return fmt.Errorf("shard %d reads a message of shard %d", n.mark, value[0])
		}
	}
	return nil
}

func TestOneBusyShardGetsTheWholeCacheAndGivesItBack(t *testing.T) {
	b := NewBudget(smallNode)
	busy := openTenants(t, 64, 1, inMemory(b))[7]
	for range 100 {
		check(t, busy.publish(t.Context(), 0, 64<<10))
	}
	if cached := b.logs.CachedBytes(); cached < smallCache*9/10 || cached > smallCache {
		t.Errorf("the cache of %d bytes holds %d", smallCache, cached)
	}
	check(t, busy.Close())
	if cached := b.logs.CachedBytes(); cached != 0 {
		t.Errorf("%d bytes of a closed shard are cached", cached)
	}
}

func TestSharesFollowTheShardsThatAreOpen(t *testing.T) {
	b, filesBefore := NewBudget(0), openfiles.ForShards()
	all := openTenants(t, 8, 1, inMemory(b))
	if large, small, tiny := b.Share(8<<20), b.Share(1<<20), b.Share(100); large != 1<<20 || small != leastShare || tiny != 100 {
		t.Errorf("the shares are %d, %d and %d", large, small, tiny)
	}
	if openfiles.ForShards() == filesBefore {
		t.Error("no files are set aside for them")
	}
	for _, n := range all[1:] {
		check(t, n.publish(t.Context(), 0, 1000))
		check(t, n.Close())
	}
	if got := b.Share(8 << 20); got != 8<<20 || openfiles.ForShards() != filesBefore {
		t.Errorf("the last shard gets %d bytes, and %d files are set aside", got, openfiles.ForShards())
	}
	check(t, all[0].Close())
	for _, sum := range all[0].account.portions() {
		if sum.Load() != 0 {
			t.Errorf("closed shards hold %d", sum.Load())
		}
	}
}

// countingDisk counts the open files of the logs, and takes its free space from a figure.
type countingDisk struct {
	disk.Disk
	open, free *atomic.Int64
}

type countedFile struct {
	disk.File
	open *atomic.Int64
}

func (d countingDisk) count(name string, open func(string) (disk.File, error)) (disk.File, error) {
	f, err := open(name)
	if err != nil || len(name) < 5 || name[:5] != "logs/" {
		return f, err
	}
	d.open.Add(1)
	return countedFile{f, d.open}, nil
}

func (d countingDisk) Open(name string) (disk.File, error)   { return d.count(name, d.Disk.Open) }
func (d countingDisk) Create(name string) (disk.File, error) { return d.count(name, d.Disk.Create) }
func (d countingDisk) Free() (int64, error)                  { return d.free.Load(), nil }

func (f countedFile) Close() error {
	f.open.Add(-1)
	return f.File.Close()
}

func onOneDisk(b *Budget, open, free *atomic.Int64) func() Options {
	return func() Options {
		return Options{Budget: b, Testing: Testing{Disk: countingDisk{disk.NewMemory(), open, free}, State: state.NewMemory(nil)}}
	}
}

func TestBusyShardsStayWithinOneCacheAndOneSetOfFiles(t *testing.T) {
	const partitions = 8
	var open, free atomic.Int64
	free.Store(1 << 40)
	b := NewBudget(smallNode)
	var busy sync.WaitGroup
	for _, n := range openTenants(t, 32, partitions, onOneDisk(b, &open, &free)) {
		busy.Go(func() {
			for i := range 2 * partitions {
				if err := errors.Join(n.publish(t.Context(), i%partitions, 64<<10), n.readAll(i/2)); err != nil {
					t.Error(err)
				}
				if files, cached := open.Load(), b.logs.CachedBytes(); files > int64(openfiles.ForLogs()) || cached > smallCache {
					t.Errorf("%d files are open, and %d bytes cached", files, cached)
				}
			}
		})
	}
	busy.Wait()
}

func TestShardsThatAreStuckHoldBoundedProposalsAndStarveNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size, bound = 32 << 10, maxProposedBytes / 16
		all := openTenants(t, 8, 1, inMemory(NewBudget(smallNode)))
		var proposed []int
		for _, n := range all {
			applying := n.committer.(*localCommitter).applying
			applying <- struct{}{}
			defer func() { <-applying }()
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			bytes := 0
			for _, err := n.propose(ctx, 0, size); err == nil; _, err = n.propose(ctx, 0, size) {
				bytes += size
			}
			proposed = append(proposed, bytes)
			synctest.Wait()
		}
		if proposed[0] != bound || proposed[1] != bound/8 || proposed[7] != bound/8 {
			t.Errorf("with a bound of %d, they have proposed %v", bound, proposed)
		}
	})
}

func TestShardsOfOneDiskTogetherKeepItsReserve(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const reserve, room, size = 256 << 20, 4 << 20, 16 << 10
		var open, free atomic.Int64
		free.Store(reserve + room)
		all := openTenants(t, 16, 1, onOneDisk(NewBudget(0), &open, &free))
		for _, n := range all {
			check(t, n.publish(t.Context(), 0, size))
		}
		free.Store(reserve) // another program has taken the rest
		stored := 0
		for _, n := range all {
			err := n.publish(t.Context(), 0, size)
			for ; err == nil; err = n.publish(t.Context(), 0, size) {
				stored += 2 * size
			}
			if !errors.Is(err, api.ErrDiskFull) {
				t.Fatal(err)
			}
		}
		if stored > room {
			t.Errorf("they have stored %d bytes, where there was room for %d", stored, room)
		}
	})
}

func TestShardsScrubAtOneRateTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := openTenants(t, 4, 1, inMemory(NewBudget(0)))
		for _, n := range all {
			check(t, n.publish(t.Context(), 0, scrubRate/4))
		}
		synctest.Wait()
		began := time.Now()
		var scrubs sync.WaitGroup
		for _, n := range all {
			scrubs.Go(n.scrub)
		}
		scrubs.Wait()
		if took := time.Since(began); took < time.Second || took > 2*time.Second {
			t.Errorf("a second's worth takes %v of virtual time", took)
		}
	})
}

// BenchmarkIdleShards reports what each of 64 nearly empty shards keeps.
func BenchmarkIdleShards(b *testing.B) {
	const count = 64
	usage := func() (memory, files float64) {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		names, _ := os.ReadDir("/dev/fd") // none where there is no such folder
		return float64(m.HeapInuse + m.StackInuse), float64(len(names))
	}
	budget := NewBudget(0)
	memoryBefore, filesBefore := usage()
	for _, n := range openTenants(b, count, 1, func() Options { return Options{Dir: b.TempDir(), Budget: budget} }) {
		check(b, n.publish(b.Context(), 0, 100))
	}
	var memory, files float64
	for b.Loop() {
		memory, files = usage()
	}
	b.ReportMetric((memory-memoryBefore)/count, "B/shard")
	b.ReportMetric((files-filesBefore)/count, "files/shard")
}
