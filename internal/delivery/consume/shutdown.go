package consume

import (
	"context"
	"errors"
	"os/exec"
	"syscall"
	"time"
)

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
