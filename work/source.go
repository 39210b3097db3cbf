package work

import "context"

// A Source feeds a worker from outside the package, typically from a durable
// queue. Attach one with WithSource.
//
// A worker has one Take in progress at most. Every other method, of the source
// and of its tasks, may be called from any goroutine at any time. The worker
// never closes a source: after Stop and Restart it calls Take again.
type Source[T any] interface {
	// Take waits until it has at least one task, or ctx ends, and returns no
	// more than limit of them, in the order in which they should run. ctx bounds
	// this call alone: the tasks stay valid after it ends.
	//
	// Tasks that come with an error are accepted all the same. The error goes to
	// the worker's error handler, and the next Take follows after a back-off.
	// An error that matches ErrClosed says that there will never be more: the
	// worker lets go of the source once the tasks it holds have run.
	Take(ctx context.Context, limit int) ([]Task[T], error)

	// Flush waits until every earlier Settle and Release has taken effect, and
	// returns the failures since the last Flush, if any. A worker flushes when
	// it stops and before it reports itself idle. When it stops, ctx has no
	// deadline: a source that cannot reach its store must give up by itself.
	Flush(ctx context.Context) error

	// Backlog counts the tasks that are ready to be taken, plus those that have
	// been taken, by any consumer, and not settled. It leaves out what cannot
	// run yet, such as tasks that are due later. WaitUntilIdle waits for zero.
	Backlog(ctx context.Context) (int, error)
}

// A Task is one job on loan from a [Source]. The worker ends each loan with
// exactly one call of Settle or Release. Neither may block: a source that
// needs a round trip collects them and sends them in the background.
type Task[T any] interface {
	// ID becomes the job's id.
	ID() string

	// Data returns the payload. It is called once, just before the handler and
	// on the same goroutine, so decoding belongs here. An error fails the job
	// without calling the handler.
	Data() (T, error)

	// Settle receives the outcome: nil, the error of Data or of the handler
	// exactly as it was returned, or a *PanicError.
	Settle(outcome error)

	// Release gives back a task that was not started, or whose handler returned the
	// error of the worker's context after that had ended.
	Release()
}
