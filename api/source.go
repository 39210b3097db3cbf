package api

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/fanlog/fanlog/internal/delivery/lease"
	"github.com/fanlog/fanlog/work"
)

// Source makes a durable queue a source of a worker. A job that returns
// completes its message; an error or a panic fails the attempt. Leases renew
// themselves, and the worker's Stop releases what it had not started.
//
// Of the options, [ConsumerName] and [OnError] apply; the worker has its own
// concurrency. A source is one consumer, so give each worker its own.
func Source(q Queue, options ...ConsumeOption) work.Source[Delivery] {
	return newSource(q, options, func(d *Delivery) (Delivery, error) { return *d, nil })
}

// JSON is a [Source] whose jobs are the messages' values, decoded into a T. A
// value that will not decode fails its message for good, with the reason.
func JSON[T any](q Queue, options ...ConsumeOption) work.Source[T] {
	return newSource(q, options, func(d *Delivery) (T, error) {
		var value T
		// A file published as an editor saved it may start with a byte order mark.
		if err := json.Unmarshal(bytes.TrimPrefix(d.Value, []byte("\ufeff")), &value); err != nil {
			return value, Final(fmt.Errorf("the value does not decode as %T: %w", value, err))
		}
		return value, nil
	})
}

type source[T any] struct {
	queue  Queue
	keeper *lease.Keeper[Delivery, Receipt]
	decode func(*Delivery) (T, error)
}

func newSource[T any](q Queue, options []ConsumeOption, decode func(*Delivery) (T, error)) *source[T] {
	var config ConsumeConfig
	for _, option := range options {
		option(&config)
	}
	if config.Consumer == "" {
		host, _ := os.Hostname() // a label for people, which may be empty
		config.Consumer = fmt.Sprintf("%.40s-%d-%s", host, os.Getpid(), strings.ToLower(rand.Text()[:10]))
	}
	var reporting sync.Mutex
	report := func(err error) {
		if config.OnError != nil {
			reporting.Lock()
			defer reporting.Unlock()
			config.OnError(err)
		}
	}
	return &source[T]{q, lease.NewKeeper[Delivery, Receipt](consumer{q, config.Consumer}, report), decode}
}

// Keeper is how the implementation of [Queue.Consume] shares the mechanism.
func (s *source[T]) Keeper() *lease.Keeper[Delivery, Receipt] { return s.keeper }

func (s *source[T]) Take(ctx context.Context, limit int) ([]work.Task[T], error) {
	loans, err := s.keeper.Borrow(ctx, limit)
	storage := make([]task[T], len(loans))
	tasks := make([]work.Task[T], len(loans))
	for i, loan := range loans {
		storage[i] = task[T]{loan, s.decode}
		tasks[i] = &storage[i]
	}
	return tasks, forWorker(err)
}

// forWorker marks the errors after which a worker should let go of its source.
func forWorker(err error) error {
	if errors.Is(err, ErrNotFound) || errors.Is(err, ErrClosed) {
		return fmt.Errorf("%w: %w", work.ErrClosed, err)
	}
	return err
}

// flushWait is how long a worker waits for a broker that is away to take its
// outcomes. They are still sent if it comes back later.
const flushWait = time.Minute

// Flush also leaves the queue if the worker has stopped taking and holds
// nothing, so that an exclusive queue passes on at once.
func (s *source[T]) Flush(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, flushWait, ErrUnavailable.Withf("the broker did not settle the last messages within %v", flushWait))
	defer cancel()
	if err := s.keeper.Flush(ctx); err != nil {
		return err
	}
	if err := s.keeper.Leave(ctx); !errors.Is(forWorker(err), work.ErrClosed) {
		return err
	}
	return nil
}

func (s *source[T]) Backlog(ctx context.Context) (int, error) {
	info, err := s.queue.Info(ctx)
	n := info.Counts.Active + info.Counts.Delayed
	if !info.Paused {
		n += info.Counts.Pending - info.Counts.Blocked
	}
	return int(n), forWorker(err)
}

type task[T any] struct {
	*lease.Loan[Delivery, Receipt]
	decode func(*Delivery) (T, error)
}

func (t *task[T]) ID() string { return t.Message.ID.String() }

func (t *task[T]) Data() (data T, err error) {
	if err := t.Lost(); err != nil {
		return data, err
	}
	return t.decode(t.Message)
}

// consumer is a queue under one consumer's name, in the terms of package lease.
type consumer struct {
	Queue
	name string
}

func (c consumer) Lease(ctx context.Context) (time.Duration, error) {
	info, err := c.Info(ctx)
	return info.Config.Lease, err
}

func (c consumer) Pull(ctx context.Context, limit int, wait time.Duration) ([]Delivery, error) {
	return c.Queue.Pull(ctx, PullOptions{Limit: limit, Wait: wait, Consumer: c.name, Streaming: true})
}

func (c consumer) Fail(ctx context.Context, failure lease.Failure, receipts []Receipt) error {
	return c.Queue.Fail(ctx, Failure{Error: failure.Reason, Final: failure.Final, RetryAfter: failure.RetryAfter}, receipts...)
}

func (c consumer) Leave(ctx context.Context) error { return c.Queue.Leave(ctx, c.name) }

func (consumer) Receipt(d *Delivery) Receipt { return d.Receipt }

func (consumer) Failure(outcome error) lease.Failure {
	reason := fmt.Sprint(outcome) // unlike Error, this survives a nil pointer
	if panicked, ok := errors.AsType[*work.PanicError](outcome); ok {
		reason = fmt.Sprintf("panic: %v\n\n%s", panicked.Value, panicked.Stack)
	}
	const kept = 4 << 10
	failure := lease.Failure{Reason: strings.ToValidUTF8(reason[:min(len(reason), kept)], "?"), Final: IsFinal(outcome)}
	if retry, ok := errors.AsType[retryError](outcome); ok && !failure.Final {
		failure.RetryAfter = retry.wait
	}
	return failure
}

func (consumer) Lost(err error) ([]Receipt, bool) {
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Is(ErrLeaseLost) {
		return refusal.Receipts, true
	}
	return nil, false
}

func (consumer) Transient(err error) bool { return IsTransient(err) }
