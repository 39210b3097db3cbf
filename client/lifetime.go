package client

import (
	"context"
	"sync"
	"sync/atomic"
)

// lifetime lets Close end the calls on pooled connections, and wait for them.
type lifetime struct {
	open    context.Context // ends on close
	shut    context.CancelFunc
	running sync.WaitGroup // calls and subscriptions
	calls   atomic.Int64   // the same

	entering sync.Mutex
}

func newLifetime() *lifetime {
	l := new(lifetime)
	l.open, l.shut = context.WithCancel(context.Background())
	return l
}

// enter returns a context that also ends on close, which then waits for leave.
func (l *lifetime) enter(ctx context.Context) (_ context.Context, leave func(), _ error) {
	l.entering.Lock()
	defer l.entering.Unlock()
	if l.open.Err() != nil {
		return nil, nil, errClosed
	}
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	l.running.Add(1)
	l.calls.Add(1)
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(l.open, func() { cancel(errClosed) })
	return ctx, func() { stop(); cancel(nil); l.calls.Add(-1); l.running.Done() }, nil
}

func (l *lifetime) end() {
	l.entering.Lock()
	l.shut()
	l.entering.Unlock()
	l.running.Wait()
}
