package clustersim

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

// errander has messages sent on as dead letters and moved, beside a schedule. In the end each
// message must be in exactly one queue, and each due time in exactly one message.
type errander struct {
	*client
	declared bool
	// outcomes has that of each message's publish.
	outcomes []outcome
}

const tickEvery = 2 * time.Second

// startErrands goes on until the world rests.
func (w *world) startErrands() {
	e := &errander{client: w.newClient("errands")}
	w.errander = e
	w.clients.Go(func() {
		for sleep(w.working, between(e.random, 0, 2*w.settings.pause)) {
			e.step()
		}
	})
}

func (e *errander) step() {
	if !e.declared {
		e.declared, _ = ask(e.client, "declare errands", declareErrands)
		return
	}
	switch e.random.IntN(3) {
	case 0:
		m := api.Message{Queue: "work", Value: fmt.Append(nil, len(e.outcomes))}
		e.outcomes = append(e.outcomes, outcomeOf(e.call("publish work", func(ctx context.Context, b api.Broker) error {
			_, err := b.Publish(ctx, m)
			return err
		})))
	case 1:
		e.onQueue("fail work", "work", func(ctx context.Context, q api.Queue) error {
			pulled, err := q.Pull(ctx, api.PullOptions{})
			if len(pulled) == 0 {
				return err
			}
			return q.Fail(ctx, api.Failure{Final: true}, pulled[0].Receipt)
		})
	default:
		e.onQueue("move dead letters", "dead", func(ctx context.Context, q api.Queue) error {
			_, err := q.Move(ctx, api.MoveOptions{To: "kept", All: true})
			return err
		})
	}
}

// declareErrands reports false while the cluster is in format 1.
func declareErrands(ctx context.Context, b api.Broker) (bool, error) {
	var err error
	for _, name := range []string{"dead", "kept", "ticks", "work"} {
		var config api.QueueConfig
		if name == "work" {
			config = api.QueueConfig{TTL: time.Second, Lease: time.Second, Grace: api.None, DeadLetter: api.DeadLetter{Queue: "dead", On: []api.DeadReason{api.DeadFailed, api.DeadExpired}}}
		}
		if err == nil {
			_, err = b.EnsureQueue(ctx, name, config)
		}
	}
	if err == nil {
		_, err = b.Schedules().Set(ctx, "tick", api.ScheduleConfig{Cron: "@every " + tickEvery.String(), Missed: api.MissedAll, Message: api.Message{Queue: "ticks"}})
	}
	if errors.Is(err, api.ErrInvalid) && strings.Contains(err.Error(), "finish the upgrade") {
		return false, nil
	}
	return err == nil, err
}

// onQueue leaves the outcome to the audit.
func (e *errander) onQueue(what, name string, call func(context.Context, api.Queue) error) {
	_ = e.call(what, func(ctx context.Context, b api.Broker) error {
		q, err := b.Queue(ctx, name)
		if err != nil {
			return err
		}
		return call(ctx, q)
	})
}

// browse lists what a queue has, which must not change meanwhile.
func (e *errander) browse(name string) (page api.BrowsePage) {
	e.await(mendTime, "browsing "+name, func() (err error) {
		page, err = ask(e.client, "browse "+name, func(ctx context.Context, b api.Broker) (api.BrowsePage, error) {
			q, err := b.Queue(ctx, name)
			if err != nil {
				return api.BrowsePage{}, err
			}
			return q.Browse(ctx, api.BrowseOptions{Limit: api.MaxPull})
		})
		return err
	})
	return page
}

// audit is safe on nil. It ends the schedule, so that the nodes come to rest.
func (e *errander) audit() {
	if e == nil || !e.declared {
		return
	}
	e.await(mendTime, "the last dead letter", func() error {
		if left := e.browse("work").Messages; len(left) > 0 {
			return fmt.Errorf("this is left: %+v", left[0])
		}
		return nil
	})
	copies := map[string]int{}
	for _, m := range append(e.browse("dead").Messages, e.browse("kept").Messages...) {
		copies[string(m.Value)]++
	}
	for number, outcome := range e.outcomes {
		if n := copies[fmt.Sprint(number)]; n > 1 || (n == 0 && outcome == acknowledged) || (n == 1 && outcome == refused) {
			e.failf("work %d has %d copies", number, n)
		}
	}
	e.auditTicks()
}

func (e *errander) auditTicks() {
	var last time.Time
	e.await(mendTime, "the schedule's catching up", func() error {
		last = time.Time{}
		for _, m := range e.browse("ticks").Messages {
			due, err := time.Parse(time.RFC3339, m.Headers.Get(api.HeaderScheduleTime))
			if err != nil || (!last.IsZero() && due.Sub(last) != tickEvery) {
				e.failf("a tick was due at %v, after one at %v: %v", due, last, err)
			}
			last = due
		}
		if time.Since(last) > tickEvery {
			return fmt.Errorf("its last time is %v", last)
		}
		return nil
	})
	e.await(resumeTime, "pausing the schedule", func() error {
		return e.call("pause", func(ctx context.Context, b api.Broker) error {
			_, err := b.Schedules().Pause(ctx, "tick")
			return err
		})
	})
}

func TestTheLeaderDiesAtEachStepOfItsErrands(t *testing.T) {
	playScript(t, 8<<10, func(w *world, _, _, _ *host) {
		w.settings.pause = 10 * time.Millisecond
		w.startErrands()
		for step := 1; step <= 12; step++ {
			w.pass(300*time.Millisecond, nil)
			w.crashAtStep(w.elected.Load(), step, untilTheEnd)
			w.expectWrites()
			w.repairAll()
			w.await(mendTime, "every node's being ready", w.allReady)
		}
	})
}
