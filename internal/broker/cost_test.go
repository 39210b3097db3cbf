package broker_test

import (
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/storage/disk"
)

// fanOut stores 10,000 KiB for so many queues, and returns the bytes that it took.
func fanOut(t *testing.T, queues int) (written int64) {
	const messages, size = 10_000, 1 << 10
	synctest.Test(t, func(t *testing.T) {
		dir := newFolder(t)
		d := &meteredDisk{Disk: must(disk.NewOS(dir.dir))}
		r := newRig(t, must(broker.Open(broker.Options{Disk: d, MinFree: api.None})))
		var all []api.Queue
		for i := range queues {
			all = append(all, r.createQueue(fmt.Sprint("queue-", i), api.QueueConfig{}))
		}
		for n := 0; n < messages; n += 100 {
			ok(r.publishBatch(n, n+100, size))
		}
		pass(time.Minute)
		written = d.written.Load() + must(os.Stat(dir.only("state.db"))).Size()
		full := dir.size()

		for _, q := range all {
			for range messages / api.MaxPull {
				var receipts broker.ReceiptList
				session := r.broker.NewSession(r.broker.Auth().Owner())
				ok(session.Pull(r.ctx, "", q.Name(), api.PullOptions{Limit: api.MaxPull}, func(p *broker.DeliveryBatch) { receipts.Add(p) }))
				ok(q.Complete(r.ctx, receipts.Expand()...))
				session.Close(false)
			}
		}
		pass(time.Minute)
		left := dir.size()
		t.Logf("%d queues: %d bytes written, %d in use, %d once all is completed", queues, written, full, left)
		if left > full/5 {
			t.Errorf("with %d queues, %d of %d bytes stay in use once all is completed", queues, left, full)
		}
	})
	return written
}

// meteredDisk counts the bytes that are written to it.
type meteredDisk struct {
	disk.Disk
	written atomic.Int64
}

type meteredFile struct {
	disk.File
	disk *meteredDisk
}

func (d *meteredDisk) Create(name string) (disk.File, error) {
	f, err := d.Disk.Create(name)
	return meteredFile{f, d}, err
}

func (d *meteredDisk) Open(name string) (disk.File, error) {
	f, err := d.Disk.Open(name)
	return meteredFile{f, d}, err
}

func (f meteredFile) WriteAt(p []byte, at int64) (int, error) {
	f.disk.written.Add(int64(len(p)))
	return f.File.WriteAt(p, at)
}

func (f *folder) size() (total int64) {
	for _, content := range f.contents() {
		total += int64(len(content))
	}
	return total
}

func TestHundredQueuesCostLittleMoreThanOne(t *testing.T) {
	if one, hundred := fanOut(t, 1), fanOut(t, 100); hundred > one*12/10 {
		t.Errorf("one queue writes %d bytes, and a hundred %d", one, hundred)
	}
}

func TestOneFailedMessagePinsLittle(t *testing.T) {
	for name, create := range map[string]func(*rig, api.QueueConfig){
		"in the hidden log": func(r *rig, c api.QueueConfig) { r.createQueue("orders", c) },
		"past retention":    func(r *rig, c api.QueueConfig) { r.createOrders(api.TopicConfig{Retention: time.Second}, c) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := newHost(t, broker.Options{MinFree: api.None})
				r := m.open()
				create(r, api.QueueConfig{KeepCompleted: api.None})
				ok(r.publishBatch(0, 1000, 10_000))
				pass(time.Minute)
				_, receipts := r.pull(r.queue(), 1000)
				ok(r.queue().Fail(r.ctx, api.Failure{Error: "broken", Final: true}, receipts[500]))
				ok(r.queue().Complete(r.ctx, slices.Delete(receipts, 500, 501)...))
				pass(time.Minute)
				if m.disk.Used() > 100_000 {
					t.Errorf("one message of 10,000 bytes keeps %d in use", m.disk.Used())
				}
				r = m.crash(r, (*disk.Sim).Reboot)
				must(r.queue().Retry(r.ctx, api.RetryOptions{All: true}))
				r.want("the queue", r.drain(r.queue()), []int{500})
			})
		})
	}
}

// lastEntry is the index of the journal's last.
func (r *rig) lastEntry() int {
	first, entries, err := r.broker.Shard().Entries(0)
	ok(err)
	return int(first) + len(entries) - 1
}

func TestNoEntryHasMoreFanOutThanOnePublishMay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const queues, messages = 2100, 2000
		r := newHost(t, broker.Options{MinFree: api.None}).open()
		for i := range queues {
			r.createQueue(fmt.Sprint("queue-", i), api.QueueConfig{})
		}
		batch := make([]api.Message, messages)
		for i := range batch {
			batch[i] = numbered(i, 16)
		}
		session := r.broker.NewSession(r.broker.Auth().Owner())
		defer session.Close(false)
		before := r.lastEntry()
		outcomes := session.PublishEach(r.ctx, "", batch)
		for place := range messages {
			if result := must(outcomes.Of(place)); result.Queues != queues {
				t.Fatalf("message %d has %+v", place, result)
			}
		}
		if entries := r.lastEntry() - before; entries < 2 {
			t.Errorf("a pipeline that could visit %d queues took %d entries", queues*messages, entries)
		}
		r.want("the last queue", r.drain(must(r.Queue(r.ctx, fmt.Sprint("queue-", queues-1)))), upTo(0, messages))
	})
}

func TestReadingOneMessageOfALargeBatchLoadsLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHost(t, broker.Options{MinFree: api.None}).open()
		r.createOrders(api.TopicConfig{}, api.QueueConfig{})
		ok(r.publishBatch(0, 4000, 1000))
		partition := must(r.broker.Guard(r.broker.Auth().Owner(), "").Partition(r.ctx, "orders", 0))
		if block := must(partition.Block(2000)); block.Footprint() > 300<<10 {
			t.Errorf("the block of one message takes %d bytes", block.Footprint())
		}
		r.wantLog(0, 4000)
	})
}
