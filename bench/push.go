package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/bench/contestant"
)

const (
	// pushConcurrency is that of a push by default.
	pushConcurrency = 8
	// pushBacklog is what waits before the clock starts, for each second of a run.
	pushBacklog = 100_000
)

func pushRows() []row {
	return []row{{"push", "POSTs of 128 bytes to a loopback endpoint, 8 at once", perSecond, []entry{
		{contestant: contestant.Fanlog, variant: "push", measure: pushRate},
		{contestant: contestant.Fanlog, variant: "bypassed by a bare Go client", durability: "none", measure: barePostRate, target: target{floor: 0.5}},
	}}}
}

// A sink is an endpoint that counts the whole values that it gets.
type sink struct {
	*httptest.Server
	received atomic.Int64
}

func newSink() *sink {
	s := new(sink)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n, err := io.Copy(io.Discard, r.Body); err != nil || n != valueSize {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		s.received.Add(1)
	}))
	return s
}

// pushRate resumes a queue that has a backlog, and counts what arrives until that or the time runs out.
func pushRate(ctx context.Context, t *trial) (result, error) {
	endpoint := newSink()
	defer endpoint.Close()
	w := batches()
	w.PushTo = endpoint.URL
	c, err := t.prepare(ctx, w)
	if err != nil {
		return result{}, err
	}
	q, err := contestant.Broker(c.conns[0]).Queue(ctx, w.ReaderName(0))
	if err == nil {
		err = q.Pause(ctx)
	}
	if err == nil {
		err = c.add(ctx, max(int64(t.duration.Seconds()*pushBacklog), batchSize))
	}
	if err != nil {
		return result{}, err
	}
	var info api.QueueInfo
	took, err := t.timed(func() error {
		if err := q.Resume(ctx); err != nil {
			return err
		}
		for end := time.Now().Add(t.duration); time.Now().Before(end) && endpoint.received.Load() < c.published(); {
			time.Sleep(10 * time.Millisecond)
		}
		info, err = q.Info(ctx)
		return err
	})
	if err == nil && (info.PushStatus == nil || info.PushStatus.Failed > 0) {
		err = fmt.Errorf("the push has failed: %+v", info.PushStatus)
	}
	return took.rate(info.Counts.TotalCompleted), err
}

// barePostRate sends the same values with net/http alone.
func barePostRate(ctx context.Context, t *trial) (result, error) {
	endpoint := newSink()
	defer endpoint.Close()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: pushConcurrency}}
	defer client.CloseIdleConnections()
	post := func() error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.URL, bytes.NewReader(filler[:valueSize]))
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	var senders errgroup.Group
	start := time.Now()
	for range pushConcurrency {
		senders.Go(func() (err error) {
			for err == nil && time.Since(start) < t.duration {
				err = post()
			}
			return err
		})
	}
	err := senders.Wait()
	return result{figure: float64(endpoint.received.Load()) / time.Since(start).Seconds()}, err
}
