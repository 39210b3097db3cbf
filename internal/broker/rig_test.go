package broker_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/state"
)

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	ok(err)
	return value
}

// rig is a running broker, whose messages are numbered and go to "orders".
type rig struct {
	api.Broker
	t      *testing.T
	ctx    context.Context
	broker *broker.Broker
}

func newRig(t *testing.T, b *broker.Broker) *rig {
	t.Cleanup(func() { b.Close() })
	return &rig{b.Namespace(""), t, t.Context(), b}
}

func numbered(n, size int) api.Message {
	label := fmt.Appendf(nil, "<%07d>", n)
	return api.Message{Topic: "orders", Value: append(label, bytes.Repeat([]byte{'a' + byte(n%26)}, max(0, size-len(label)))...)}
}

// numberOf panics unless the record is a numbered message, whole.
func numberOf(r api.Record) (n int) {
	must(fmt.Sscanf(string(r.Value[:9]), "<%d>", &n))
	if !bytes.Equal(r.Value, numbered(n, len(r.Value)).Value) {
		panic(fmt.Sprintf("message %d is served as %q", n, r.Value))
	}
	return n
}

func upTo(from, to int) (numbers []int) {
	for n := from; n < to; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

func (r *rig) createQueue(name string, config api.QueueConfig) api.Queue {
	config.Filters = []string{"orders"}
	return must(r.CreateQueue(r.ctx, name, config))
}

func (r *rig) createOrders(topic api.TopicConfig, queue api.QueueConfig) {
	topic.Partitions = 1
	must(r.CreateTopic(r.ctx, "orders", topic))
	r.createQueue("orders", queue)
}

func (r *rig) queue() api.Queue { return must(r.Queue(r.ctx, "orders")) }

func (r *rig) topic() api.Topic { return must(r.Topic(r.ctx, "orders")) }

func (r *rig) counts() api.Counts { return must(r.queue().Info(r.ctx)).Counts }

func (r *rig) publishEach(from, to, size int) {
	for n := from; n < to; n++ {
		must(r.Publish(r.ctx, numbered(n, size)))
	}
}

func (r *rig) publishBatch(from, to, size int) error {
	var batch []api.Message
	for n := from; n < to; n++ {
		batch = append(batch, numbered(n, size))
	}
	_, err := r.PublishBatch(r.ctx, batch)
	return err
}

func (r *rig) read(offset int64) (numbers []int, err error) {
	page, err := r.topic().Read(r.ctx, api.ReadOptions{Offset: offset, Limit: api.MaxPull})
	for _, m := range page.Messages {
		numbers = append(numbers, numberOf(m))
	}
	return numbers, err
}

func (r *rig) pull(q api.Queue, limit int) (numbers []int, receipts []api.Receipt) {
	for _, d := range must(q.Pull(r.ctx, api.PullOptions{Limit: limit})) {
		numbers, receipts = append(numbers, numberOf(d.Record)), append(receipts, d.Receipt)
	}
	return numbers, receipts
}

// drain completes all that a queue offers.
func (r *rig) drain(q api.Queue) (all []int) {
	for {
		numbers, receipts := r.pull(q, api.MaxPull)
		if numbers == nil {
			return all
		}
		ok(q.Complete(r.ctx, receipts...))
		all = append(all, numbers...)
	}
}

func (r *rig) want(what string, got, want []int) {
	r.t.Helper()
	if !slices.Equal(got, want) {
		r.t.Fatalf("%s gives %v, want %v", what, got, want)
	}
}

func (r *rig) wantLog(from, to int) {
	r.t.Helper()
	r.want("the log", must(r.read(api.Earliest)), upTo(from, to))
}

// host is a simulated disk and the state that lies on it.
type host struct {
	t       *testing.T
	disk    *disk.Sim
	options broker.Options
}

func newHost(t *testing.T, options broker.Options) *host {
	options.MinFree = cmp.Or(options.MinFree, 64<<10) // for a small ballast
	m := &host{t: t, disk: disk.NewSim(1), options: options}
	m.options.State = state.NewMemory(func() error { return m.disk.Step() })
	return m
}

func (m *host) open() *rig {
	m.options.Disk = m.disk
	return newRig(m.t, must(broker.Open(m.options)))
}

// crash ends a broker, and starts another on what is left: [disk.Sim.Restart] or
// [disk.Sim.Reboot].
func (m *host) crash(r *rig, left func(*disk.Sim) *disk.Sim) *rig {
	m.disk.Cut()
	r.broker.Close()
	m.disk = left(m.disk)
	return m.open()
}

// pass lets time pass in a bubble.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
