// Package wide makes one namespace of the slices of a wide one. The broker and the Go client both use it.
//
// It keeps nothing that matters. Each slice refuses what belongs to another, so a caller with a wrong
// idea of a namespace is slowed, and no more. Definitions, groups and schedules are the first slice's business.
package wide

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/base/cause"
)

// Slice is one shard's part of a namespace.
type Slice interface {
	api.Broker
	// SliceOfQueue returns its part of a queue, which need not exist.
	SliceOfQueue(name string) QueueSlice
	// SliceOfTopic is the same for a created topic, of which only its own partitions have messages.
	SliceOfTopic(name string) api.Topic
	// IsRemote reports whether a call may go unanswered while other slices work.
	IsRemote() bool
}

// Checker is a [Slice] that can tell, with no call to another node, why messages of any slice would be refused.
type Checker interface {
	CheckPublish(context.Context, ...api.Message) error
}

// QueueSlice is one shard's part of a queue.
type QueueSlice interface {
	api.Queue
	// Await leases nothing, and reports whether a pull would get something. It may give up before the wait is over.
	Await(ctx context.Context, consumer string, wait time.Duration) (bool, error)
}

// Namespace is a wide one. What it does not say otherwise goes to its first slice.
type Namespace struct {
	api.Broker
	Slices
}

// Slices says how to reach those of a namespace.
type Slices struct {
	Name  string
	Width int
	At    func(index int) Slice
	// Home is the index of one that is nearer than the others, or negative.
	Home   int
	Memory *Memory
	// Subscriber, unless nil, has a cheaper way than a subscription in each slice.
	Subscriber func(context.Context, api.SubscribeConfig) (api.Subscription, error)
}

// New returns the namespace.
func New(s Slices) Namespace { return Namespace{s.At(0), s} }

// Memory is what a process remembers of its wide namespaces from call to call.
type Memory struct {
	open context.Context
	shut context.CancelFunc

	mu        sync.Mutex
	sticky    map[string]*sticky // by namespace
	keyLevels map[topicName]int
	consumers map[consumerName]*consumer
	sweepAt   int
	watching  sync.WaitGroup
}

// maxRemembered bounds its namespaces, and its topics.
const maxRemembered = 1 << 14

// NewMemory returns one that must be closed.
func NewMemory() *Memory {
	m := &Memory{sticky: map[string]*sticky{}, keyLevels: map[topicName]int{}, consumers: map[consumerName]*consumer{}}
	m.open, m.shut = context.WithCancel(context.Background())
	return m
}

// Close returns once nothing waits for a slice on its behalf.
func (m *Memory) Close() {
	m.mu.Lock()
	m.shut()
	m.mu.Unlock()
	m.watching.Wait()
}

// near is the slice to ask about definitions, which all have.
func (s Slices) near() Slice { return s.At(max(s.Home, 0)) }

// each visits the slices in turn, up to the first error.
func (s Slices) each(visit func(index int, in Slice) error) error {
	for i := range s.Width {
		if err := visit(i, s.At(i)); err != nil {
			return s.blame(i, err)
		}
	}
	return nil
}

// together runs a call for each index at once. Their memory is not charged, since a request is for one goroutine.
func together(ctx context.Context, count int, call func(ctx context.Context, i int) error) []error {
	errs := make([]error, count)
	if count == 1 {
		errs[0] = call(ctx, 0)
		return errs
	}
	ctx = budget.With(ctx, nil)
	var calls sync.WaitGroup
	for i := range count {
		calls.Go(func() { errs[i] = call(ctx, i) })
	}
	calls.Wait()
	return errs
}

// blame says which slice cannot be reached. Any other error is the same for the whole.
func (s Slices) blame(index int, err error) error {
	refusal, known := errors.AsType[*api.Error](err)
	if !known || !api.IsTransient(err) || budget.IsExhausted(err) {
		return err
	}
	return cause.Tag(err, refusal.Withf("%s: %v", s.describe(index), err))
}

func (s Slices) describe(index int) string {
	return fmt.Sprintf("slice %d of the %d of namespace %q", index, s.Width, s.Name)
}

// lags reports an error that says only that a slice has yet to hear of a new queue or topic.
func lags(index int, err error) bool { return index > 0 && errors.Is(err, api.ErrNotFound) }
