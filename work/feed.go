package work

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A Feed joins one worker to one [Source].
type Feed interface {
	// Worker returns the worker that runs the tasks.
	Worker() Worker
	// Len counts the tasks that are taken and not started.
	Len() int
	// Close has the worker take no more tasks and give back the unstarted ones.
	// It does not wait: WaitUntilIdle and StopAndWait do. It leaves the source
	// open, is safe twice and returns nil.
	Close() error
}

// A SourceConfigFunc is an option of WithSource.
type SourceConfigFunc func(*sourceConfig)

type sourceConfig struct {
	rank, prefetch int
}

const (
	defaultPrefetch = 32
	maxHeld         = 1 << 20 // bounds the limit of a Take, whatever the settings
)

// WithSourcePriority ranks a [Source] among its worker's sources, lowest first.
func WithSourcePriority(rank int) SourceConfigFunc {
	return func(c *sourceConfig) { c.rank = rank }
}

// WithPrefetch sets how many tasks the worker holds beyond its concurrency; the
// default is 32. More saves round trips on short jobs. With 0, long jobs spread
// evenly over the consumers of a queue.
func WithPrefetch(n int) SourceConfigFunc {
	return func(c *sourceConfig) { c.prefetch = min(max(n, 0), maxHeld) }
}

// A feeder is a feed of any payload type.
type feeder interface {
	// start begins taking tasks, until the worker stops. It needs the worker's lock.
	start()
	// outstanding asks the source whether anything is left to do.
	outstanding(ctx context.Context) bool
}

// A feed keeps a few of a Source's tasks at hand, so that the worker never
// waits for a Take while it holds its lock.
type feed[T any] struct {
	binding
	src      Source[T]
	handle   func(Job[T]) error
	prefetch int

	// Guarded by w.mu.
	tasks  log[Task[T]]
	stop   context.CancelFunc // ends the goroutine; nil if there is none
	closed bool
}

func bindFeed[T any](w *worker, handle func(Job[T]) error, src Source[T], options []SourceConfigFunc) *feed[T] {
	c := sourceConfig{rank: unranked, prefetch: defaultPrefetch}
	apply(&c, options...)
	f := &feed[T]{src: src, handle: handle, prefetch: c.prefetch}
	f.tasks.init()
	// Batches of one, so that every unstarted task is in f.tasks when Stop comes.
	f.binding = binding{w: w, source: f, rank: c.rank, batchSize: 1}
	if src == nil {
		w.report(fmt.Errorf("work: worker %q was given a nil source, and will take nothing from it", w.name))
		return f
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	w.bind(&f.binding)
	w.feeds = append(w.feeds, f)
	if w.phase.started() {
		f.start()
	}
	return f
}

func (f *feed[T]) Len() int {
	f.w.mu.Lock()
	defer f.w.mu.Unlock()
	return f.tasks.len()
}

func (f *feed[T]) Close() error {
	f.w.mu.Lock()
	defer f.w.mu.Unlock()
	f.closed = true
	f.w.unbind(&f.binding)
	if f.stop != nil {
		f.stop()
	} else {
		f.w.feeds = without(f.w.feeds, feeder(f))
	}
	f.w.changed()
	return nil
}

func (f *feed[T]) start() {
	ctx, stop := context.WithCancel(f.w.runCtx)
	f.stop = stop
	f.w.feeding++
	go func() {
		defer stop()
		if f.fetch(ctx) {
			_ = f.w.await(ctx, func() bool { return f.tasks.len() == 0 })
			_ = f.Close()
		}
		f.windDown(context.WithoutCancel(ctx))
	}()
}

// fetch tops up f.tasks until ctx ends, or reports that the source has closed.
func (f *feed[T]) fetch(ctx context.Context) (exhausted bool) {
	fresh := backoff{next: 10 * time.Millisecond, limit: 5 * time.Second}
	pauses := fresh
	var room int
	worthTaking := func() bool {
		room = min(f.w.concurrency, maxHeld) + f.prefetch - f.running - f.tasks.len()
		return f.w.phase == active && room > f.prefetch/2
	}
	for f.w.await(ctx, worthTaking) == nil && ctx.Err() == nil {
		tasks, err := f.src.Take(ctx, room)
		f.accept(tasks)
		if ctx.Err() != nil {
			break
		}
		if err == nil {
			pauses = fresh
		} else {
			f.complain("taking from", err)
		}
		if errors.Is(err, ErrClosed) {
			return true
		}
		if err != nil || len(tasks) == 0 {
			pauses.sleep(ctx)
		}
	}
	return false
}

func (f *feed[T]) accept(tasks []Task[T]) {
	f.w.mu.Lock()
	defer f.w.mu.Unlock()
	for _, task := range tasks {
		f.tasks.push(task)
	}
	f.w.metrics.submitted.Add(uint64(len(tasks)))
	f.w.dispatch()
}

// windDown gives back the unstarted tasks first, so that other consumers need
// not wait for the running ones.
func (f *feed[T]) windDown(ctx context.Context) {
	w := f.w
	for _, task := range f.withdraw() {
		task.Release()
	}
	_ = w.await(ctx, func() bool { return f.running == 0 })
	f.flush(ctx)

	w.mu.Lock()
	defer w.mu.Unlock()
	f.stop = nil
	w.feeding--
	if f.closed {
		w.feeds = without(w.feeds, feeder(f))
	}
	w.changed()
}

func (f *feed[T]) withdraw() []Task[T] {
	f.w.mu.Lock()
	defer f.w.mu.Unlock()
	tasks := make([]Task[T], f.tasks.len())
	for i := range tasks {
		tasks[i] = f.tasks.pop()
	}
	f.w.metrics.dropped.Add(uint64(len(tasks)))
	return tasks
}

func (f *feed[T]) flush(ctx context.Context) {
	if err := f.src.Flush(ctx); err != nil && ctx.Err() == nil {
		f.complain("settling with", err)
	}
}

func (f *feed[T]) outstanding(ctx context.Context) bool {
	f.w.mu.Lock()
	closed := f.closed
	f.w.mu.Unlock()
	if closed {
		return true // it leaves w.feeds when it has wound down
	}
	f.flush(ctx)
	backlog, err := f.src.Backlog(ctx)
	if errors.Is(err, ErrClosed) {
		return false
	}
	if err != nil && ctx.Err() == nil {
		f.complain("counting the backlog of", err)
	}
	return err != nil || backlog > 0
}

func (f *feed[T]) complain(doing string, err error) {
	f.w.report(fmt.Errorf("work: %s a source of worker %q: %w", doing, f.w.name, err))
}

func (f *feed[T]) ready() int { return f.tasks.len() }

func (f *feed[T]) newBuffer() buffer { return &taskBuffer[T]{feed: f} }

// A taskBuffer holds one task, which the runner that fills it claims at once.
type taskBuffer[T any] struct {
	feed *feed[T]
	task Task[T]
}

func (b *taskBuffer[T]) fill(int) int {
	if b.feed.ready() == 0 {
		return 0
	}
	b.task = b.feed.tasks.pop()
	return 1
}

func (b *taskBuffer[T]) run(stint, int) {
	task, w := b.task, b.feed.w
	b.task = nil
	job := Job[T]{label: w.labelFor(task.ID())}

	err := errGoexit
	defer func() {
		if ended := job.Context().Err(); ended != nil && errors.Is(err, ended) {
			task.Release() // the worker's shutdown is no fault of the task
			return
		}
		task.Settle(err)
	}()
	defer func() { err = w.conclude(job.ID(), err, recover()) }()
	data, failure := task.Data()
	if failure == nil {
		job.data = data
		failure = b.feed.handle(job)
	}
	err = failure
}
