package sim

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/test/pushtest"
)

// A push acts by itself, so these runs need no model: they are judged by what the endpoint gets.

func TestACutAtEveryStepOfARegroupingAndAPushLosesNothing(t *testing.T) {
	for name, crash := range map[string]func(*disk.Sim) *disk.Sim{"kill": (*disk.Sim).Restart, "power cut": (*disk.Sim).Reboot} {
		steps := 0
		for wasCut := true; wasCut; {
			steps++
			synctest.Test(t, func(t *testing.T) {
				var err error
				wasCut, err = pushThroughCut(t.Context(), steps, crash)
				if err != nil {
					t.Fatalf("with a %s at step %d: %v", name, steps, err)
				}
			})
		}
		if steps < 20 {
			t.Errorf("the run has only %d steps", steps)
		}
	}
}

func pushThroughCut(ctx context.Context, steps int, crash func(*disk.Sim) *disk.Sim) (wasCut bool, err error) {
	endpoint, d := pushtest.Start(), disk.NewSim(uint64(steps))
	defer endpoint.Close()
	endpoint.Answer(func(w http.ResponseWriter, r pushtest.Request) {
		if r.Value == "a2" && r.Header.Get("Fanlog-Attempt") == "1" {
			w.WriteHeader(http.StatusTooManyRequests)
		} else if r.Value == "b2" {
			w.WriteHeader(http.StatusGone)
		}
	})
	sent := []string{"a1", "a2", "a3", "b1", "b2", "b3"}
	var messages []api.Message
	for _, value := range sent {
		messages = append(messages, api.Message{Queue: "hooks", Key: []byte(value[:1]), Value: []byte(value)})
	}
	open := func() (*broker.Broker, api.Queue, error) {
		b, err := broker.Open(broker.Options{Disk: d, MinFree: api.None, PushDialer: endpoint.Dialer()})
		if err != nil {
			return nil, nil, err
		}
		q, err := b.Namespace("").EnsureQueue(ctx, "hooks", api.QueueConfig{Order: api.OrderKey, OnFailure: api.OnFailureSkip})
		return b, q, err
	}
	configure := func(c *api.QueueConfig) error {
		c.FairBy, c.Rate, c.Push.URL = "key", "1/s", pushtest.URL
		return nil
	}

	b, q, err := open()
	if err == nil {
		_, err = b.Namespace("").PublishBatch(ctx, messages)
	}
	if err != nil {
		return false, err
	}
	d.CutAfter(steps)
	_ = q.Alter(ctx, configure) // the cut may have come
	time.Sleep(9 * time.Second)
	_, cut := d.Free()
	d.Cut()
	_ = b.Close() // as does all else, it fails
	d = crash(d)

	b, q, err = open()
	if err != nil {
		return false, err
	}
	defer b.Close()
	if err := q.Alter(ctx, configure); err != nil {
		return false, err
	}
	time.Sleep(15 * time.Second)
	info, err := q.Info(ctx)
	if c := info.Counts; err == nil && (c.TotalCompleted != 5 || c.Failed != 1 || c.Unfinished() != 1) {
		err = fmt.Errorf("the counts are %+v", c)
	}
	var got []string
	for _, r := range endpoint.Requests() {
		got = append(got, r.Value)
	}
	// A message may come again, but never after the next of its key.
	slices.SortStableFunc(got, func(x, y string) int { return int(x[0]) - int(y[0]) })
	if err == nil && !slices.Equal(slices.Compact(slices.Clone(got)), sent) {
		err = fmt.Errorf("the endpoint got %v", got)
	}
	return cut != nil, err
}
