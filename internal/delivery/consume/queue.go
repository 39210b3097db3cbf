// Package consume runs handlers on queues and consumer groups. It uses only the
// interfaces of package api, so the embedded broker and the client share it.
//
// # Guarantees
//
//   - A message is completed or committed only after its handler has returned nil.
//   - A queue's messages start in the order in which they were offered, and a
//     partition's are handled one after another.
//   - Transient errors are ridden out with back-off. Any other is returned.
//   - No goroutine outlives the call.
package consume

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/delivery/lease"
	"github.com/fanlog/fanlog/work"
)

// shutdownTimeout bounds the last calls of a consumer that has been told to stop.
const shutdownTimeout = 10 * time.Second

type (
	keeper = lease.Keeper[api.Delivery, api.Receipt]
	loan   = lease.Loan[api.Delivery, api.Receipt]
)

// Queue implements [api.Queue.Consume].
func Queue(ctx context.Context, q api.Queue, handle api.Handler, options ...api.ConsumeOption) error {
	var config api.ConsumeConfig
	for _, option := range options {
		option(&config)
	}
	switch {
	case handle == nil:
		return errNoHandler
	case config.Concurrency < 0:
		return api.ErrInvalid.Withf("the concurrency is %d: ask for 1 or more", config.Concurrency)
	case config.Timeout < 0:
		return api.ErrInvalid.Withf("the timeout is %v: it must not be negative", config.Timeout)
	case config.Prefetch < api.None:
		return api.ErrInvalid.Withf("the prefetch is %d: ask for 1 or more, or for None", config.Prefetch)
	}
	config.Concurrency = max(config.Concurrency, 1)

	c := &queueConsumer{
		keeper:  api.Source(q, options...).(interface{ Keeper() *keeper }).Keeper(),
		handle:  handle,
		timeout: config.Timeout,
		running: ctx,
		values:  context.WithoutCancel(ctx),
		backlog: newBacklog(newWindow(config.Concurrency, config.Prefetch)),
	}
	defer c.keeper.Close()
	for range config.Concurrency {
		c.workers.Go(c.work)
	}
	err := c.fetch(ctx)
	c.backlog.close()
	c.workers.Wait()
	if unsettled := c.leave(); err == nil {
		err = unsettled
	}
	return err
}

var errNoHandler = api.ErrInvalid.Withf("the handler is nil: pass a function to run for each message")

type queueConsumer struct {
	keeper  *keeper
	handle  api.Handler
	timeout time.Duration
	running context.Context // the caller's
	values  context.Context // the caller's, but never ends
	backlog *backlog
	workers sync.WaitGroup
}

// fetch keeps the handlers supplied until ctx ends or the queue refuses for good.
func (c *queueConsumer) fetch(ctx context.Context) error {
	pause := backoff.ForCalls()
	for {
		room := c.backlog.awaitRoom(ctx)
		if room == 0 {
			return nil
		}
		loans, err := c.keeper.Borrow(ctx, room)
		if ctx.Err() != nil {
			release(loans)
			return nil
		}
		c.backlog.add(loans)
		switch {
		case err == nil:
			pause.Reset()
		case api.IsTransient(err):
			c.keeper.Report(fmt.Errorf("could not pull: %w", err))
			pause.Wait(ctx)
		default:
			return err
		}
	}
}

// work runs handlers, all with one context, so that a message costs no
// allocation. If a lost lease ends that context, or a handler its goroutine,
// another worker takes over.
func (c *queueConsumer) work() {
	ctx, cancel := context.WithCancelCause(c.values)
	defer cancel(nil)
	var current *loan
	defer func() {
		if current != nil {
			current.Settle(errGoexit) // which does nothing if the lease was lost
			c.backlog.finish(0)
			c.workers.Go(c.work)
		}
	}()
	start := time.Now() // Since reads one clock, and Now two
	for current = c.backlog.take(); current != nil; current = c.backlog.take() {
		for began := time.Since(start); current != nil; {
			if current.Start(&cancel) {
				c.run(ctx, current)
			}
			if current.Lost() != nil {
				return
			}
			ended := time.Since(start)
			current, began = c.backlog.exchange(ended-began), ended
		}
	}
}

// run settles a loan by its handler's outcome, or as soon as that is overdue.
func (c *queueConsumer) run(ctx context.Context, l *loan) {
	if c.timeout == 0 {
		c.settle(l, call(ctx, c.handle, l.Message))
		return
	}
	overdue := timeoutError(c.timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, overdue)
	defer cancel()
	timer := time.AfterFunc(c.timeout, func() { l.Settle(overdue) })
	defer timer.Stop()
	outcome := call(ctx, c.handle, l.Message)
	if errors.Is(context.Cause(ctx), overdue) {
		outcome = overdue
	}
	c.settle(l, outcome)
}

type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("the handler ran past its timeout of %v", time.Duration(e))
}

func (c *queueConsumer) settle(l *loan, outcome error) {
	if outcome != nil && !api.IsFinal(outcome) && CutShort(c.running, outcome) {
		l.Release()
		return
	}
	l.Settle(outcome)
}

var errGoexit = errors.New("the handler's goroutine exited")

// leave sends the last outcomes and says goodbye. It fails only if some work
// that was done will be done again.
func (c *queueConsumer) leave() error {
	ctx, cancel := context.WithTimeout(c.values, shutdownTimeout)
	defer cancel()
	err := c.keeper.Flush(ctx)
	if ctx.Err() != nil {
		return api.ErrUnavailable.Withf("the broker did not settle the last messages within %v: they will be delivered again", shutdownTimeout)
	}
	if err := c.keeper.Leave(ctx); api.IsTransient(err) {
		c.keeper.Report(fmt.Errorf("could not leave: %w", err))
	}
	if api.IsTransient(err) {
		return nil // reported when it happened, maybe long ago
	}
	return err
}

func release(loans []*loan) {
	for _, l := range loans {
		l.Release()
	}
}

// call runs a handler, and turns its panic into an error.
func call[M any](ctx context.Context, handle func(context.Context, M) error, message *M) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &work.PanicError{Value: value, Stack: debug.Stack()}
		}
	}()
	return handle(ctx, *message)
}

// signalLag is how long after its child a process may notice a signal sent to both.
const signalLag = 250 * time.Millisecond

// CutShort reports whether a handler failed only because its consumer, which runs
// until ctx ends, is shutting down: it passed on the end of that context, or its
// child process was ended along with the consumer. That is no fault of the message.
func CutShort(ctx context.Context, err error) bool {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && endedBySignal(exit) {
		select {
		case <-ctx.Done():
			return true
		case <-time.After(signalLag):
			return false
		}
	}
	return ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx)))
}

// endedBySignal knows the signals that stop a program, also as a shell reports them.
func endedBySignal(exit *exec.ExitError) bool {
	const shellOffset = 128
	signal := syscall.Signal(exit.ExitCode() - shellOffset)
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		signal = status.Signal()
	}
	return signal == syscall.SIGINT || signal == syscall.SIGTERM || signal == syscall.SIGHUP || signal == syscall.SIGKILL
}
