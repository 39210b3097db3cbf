package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// echoTime is how long further signals count as the first. A program such as timeout(1) signals
// both a process and its group, so one order to stop can arrive twice.
const echoTime = 500 * time.Millisecond

// stopOnSignal returns a context that ends with the first signal. A second ends the process.
func stopOnSignal(ctx context.Context) (_ context.Context, unwatch func()) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() { time.AfterFunc(echoTime, stop) })
	return ctx, stop
}

// killOnSecondSignal returns a context that ends with the second signal, which then leaves the process alone.
func killOnSecondSignal() (_ context.Context, unwatch func()) {
	killed, kill := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		if _, ok := <-signals; !ok {
			return
		}
		first := time.Now()
		note("stopping once the running commands finish; a second signal kills them")
		for range signals {
			if time.Since(first) >= echoTime {
				kill(errors.New("killed by a second signal"))
			}
		}
	})
	return killed, func() {
		signal.Stop(signals)
		close(signals)
		watcher.Wait()
		kill(nil)
	}
}
