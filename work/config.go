package work

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"
)

// A ConfigFunc is an option of a worker.
type ConfigFunc func(*config)

type config struct {
	name        string
	concurrency int
	autoRun     bool
	strategy    Strategy
	ctx         context.Context
	idleExpiry  time.Duration
	attempts    int
	backoff     backoff
	generateID  func() string
	onError     func(Worker, error)
}

func newConfig(settings []any) config {
	c := config{name: "worker", concurrency: 1, autoRun: true, ctx: context.Background()}
	for _, setting := range settings {
		switch setting := setting.(type) {
		case ConfigFunc:
			apply(&c, setting)
		case int:
			c.concurrency = setting
		case string:
			c.name = setting
		default:
			panic(fmt.Sprintf("work: a %T cannot configure a worker: pass an int (concurrency), a string (name) or a ConfigFunc", setting))
		}
	}
	c.concurrency = orCPUCount(c.concurrency)
	return c
}

// apply skips nil options, so that one can be left unset.
func apply[C any, O ~func(*C)](c *C, options ...O) {
	for _, option := range options {
		if option != nil {
			option(c)
		}
	}
}

func orCPUCount(concurrency int) int {
	if concurrency < 1 {
		return runtime.NumCPU()
	}
	return concurrency
}

// WithConcurrency sets how many jobs may run at once. The default is 1; below 1
// it is the number of CPUs. A bare int does the same.
func WithConcurrency(n int) ConfigFunc {
	return func(c *config) { c.concurrency = n }
}

// WithName names the worker. A bare string does the same.
func WithName(name string) ConfigFunc {
	return func(c *config) { c.name = name }
}

// WithAutoRun set to false makes a worker that reads nothing until Start.
func WithAutoRun(on bool) ConfigFunc {
	return func(c *config) { c.autoRun = on }
}

// WithStrategy sets how the worker chooses among its sources.
func WithStrategy(s Strategy) ConfigFunc {
	return func(c *config) { c.strategy = s }
}

// WithJobIdGenerator gives an id to each job that has none. generate may be
// called from several goroutines at once.
func WithJobIdGenerator(generate func() string) ConfigFunc { //nolint:revive,staticcheck // VarMQ's spelling
	return func(c *config) { c.generateID = generate }
}

// WithErrHandler has handle told of each failed job, before the job counts as
// done, and of each error of a [Source]. It may be called from several
// goroutines at once. A panic in it is sent to [Worker.Errs].
func WithErrHandler(handle func(Worker, error)) ConfigFunc {
	return func(c *config) { c.onError = handle }
}

// WithContext makes ctx the context of every job, and stops the worker for good
// when it ends.
func WithContext(ctx context.Context) ConfigFunc {
	return func(c *config) {
		if ctx != nil {
			c.ctx = ctx
		}
	}
}

// WithIdleWorkerExpiryDuration keeps a goroutine that has run out of jobs for
// d, so that its grown stack can serve the next one. By default it ends at once.
func WithIdleWorkerExpiryDuration(d time.Duration) ConfigFunc {
	return func(c *config) { c.idleExpiry = d }
}

// WithRetry calls the handler again when it returns an error, up to attempts
// calls in all. The pause between calls starts at initial and doubles up to
// limit. The job counts as running throughout, which preserves order, and only
// its last error is reported.
//
// A panic is not retried. Nor is a job from a [Source], which has its own rules.
func WithRetry(attempts int, initial, limit time.Duration) ConfigFunc {
	return func(c *config) {
		c.attempts = attempts
		c.backoff = backoff{next: max(initial, 0), limit: max(initial, limit, 0)}
	}
}

func (c *config) newJobID() string {
	if c.generateID == nil {
		return ""
	}
	return c.generateID()
}

// A backoff is a series of pauses that double up to a limit.
type backoff struct {
	next, limit time.Duration
}

func (b *backoff) pause() time.Duration {
	d := b.next
	b.next += min(b.next, b.limit-b.next)
	return d
}

// sleep takes the next pause, and reports false if ctx cut it short.
func (b *backoff) sleep(ctx context.Context) bool {
	select {
	case <-time.After(b.pause()):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// retry follows up a first attempt that ended in err, as WithRetry asks.
func (c *config) retry(err error, attempt func() error) error {
	pauses := c.backoff
	for made := 1; err != nil && made < c.attempts; made++ {
		if !pauses.sleep(c.ctx) {
			return errors.Join(err, c.ctx.Err())
		}
		err = attempt()
	}
	return err
}
