package remote

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/fanlog/fanlog/internal/base/backoff"
)

const (
	// probeTime is how long a server has to say whether it is alive or ready.
	probeTime = 1500 * time.Millisecond
	// electionTime is how long a cluster is given to find a leader.
	electionTime = 5 * time.Second
	probePause   = 100 * time.Millisecond
)

var errSilent = errors.New("it has gone silent")

// readiness is what a server says of itself.
type readiness int

const (
	away readiness = iota
	unready
	ready
)

// root is the URL of the server in use.
func (c *Client) root() string { return c.roots[c.current.Load()] }

// AwaitReady turns to the first of the servers that is ready, and reports whether
// there is one. While any answers at all, it waits out an election.
func (c *Client) AwaitReady(ctx context.Context) bool {
	for end := time.Now().Add(electionTime); ; {
		if best := c.choose(ctx); best != unready || time.Now().After(end) || !backoff.Sleep(ctx, probePause) {
			return best == ready
		}
	}
}

// choose turns to the first of the servers that are the readiest.
func (c *Client) choose(ctx context.Context) readiness {
	var probes sync.WaitGroup
	defer probes.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make([]chan readiness, len(c.roots))
	for i, root := range c.roots {
		answers[i] = make(chan readiness, 1)
		probes.Go(func() {
			state, _ := c.probe(ctx, root+"/readyz")
			answers[i] <- state
		})
	}
	var states []readiness
	for i := 0; i < len(answers) && !slices.Contains(states, ready); i++ {
		states = append(states, <-answers[i])
	}
	best := slices.Max(states)
	c.current.Store(int64(slices.Index(states, best)))
	c.chosen.Store(best == ready)
	return best
}

func (c *Client) probe(ctx context.Context, address string) (_ readiness, silent bool) {
	ctx, cancel := context.WithTimeoutCause(ctx, probeTime, errSilent)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return away, false
	}
	response, err := c.http.Do(request)
	if err != nil {
		return away, errors.Is(context.Cause(ctx), errSilent)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // so that the connection is used again
	if response.StatusCode == http.StatusServiceUnavailable {
		return unready, false
	}
	return ready, false // or no fanlog at all, which the call itself will tell
}

// watch returns a context for one call. If there are other servers to turn to,
// it ends when the one at root goes silent, as one does that is paused or cut off.
func (c *Client) watch(ctx context.Context, root string) (_ context.Context, stop func()) {
	if len(c.roots) == 1 {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	var watchdog sync.WaitGroup
	watchdog.Go(func() {
		for backoff.Sleep(ctx, time.Second) {
			if _, silent := c.probe(ctx, root+"/healthz"); silent {
				cancel(errSilent)
			}
		}
	})
	return ctx, func() {
		cancel(nil)
		watchdog.Wait()
	}
}

// watchedBody stops its call's watchdog when it is closed.
type watchedBody struct {
	io.ReadCloser
	stop func()
}

func (b watchedBody) Close() error {
	defer b.stop()
	return b.ReadCloser.Close()
}
