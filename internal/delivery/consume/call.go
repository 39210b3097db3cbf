package consume

import (
	"context"
	"runtime/debug"

	"github.com/fanlog/fanlog/work"
)

// call runs a handler, and turns its panic into an error.
func call[M any](ctx context.Context, handle func(context.Context, M) error, message *M) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &work.PanicError{Value: value, Stack: debug.Stack()}
		}
	}()
	return handle(ctx, *message)
}
