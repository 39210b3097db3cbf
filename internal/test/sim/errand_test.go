package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/shard"
)

// Dead letters, moves and schedules have a namespace to themselves. It needs no worlds, since one
// rule covers every outcome: each message is in exactly one queue, and each due time in one message.

const (
	errandSpace = "errands"
	tickEvery   = 7 * time.Second
)

// errands is what a client knows of that namespace.
type errands struct {
	declared bool
	// stored has, for each message, whether it is known to be.
	stored []bool
}

// errand makes calls, and reports whether they all succeeded.
func (s *simulation) errand(what string, calls func(context.Context, api.Broker) error) bool {
	var err error
	s.await(func(ctx context.Context) { err = calls(ctx, s.broker.Namespace(errandSpace)) }, shard.Checkpointer)
	s.logf("errand: %s: %v", what, err)
	if err != nil && !s.isFull(err) && !errors.Is(err, api.ErrQueueFull) && (!s.stopped() || (!isOutage(err) && !errors.Is(err, api.ErrOutcomeUnknown))) {
		s.failf("%s: %v", what, err)
	}
	return err == nil
}

func (s *simulation) onErrandQueue(what, name string, call func(context.Context, api.Queue) error) bool {
	return s.declareErrands() && s.errand(what, func(ctx context.Context, b api.Broker) error {
		q, err := b.Queue(ctx, name)
		if err != nil {
			return err
		}
		return call(ctx, q)
	})
}

func (s *simulation) declareErrands() bool {
	s.errands.declared = s.errands.declared || s.errand("declare", func(ctx context.Context, b api.Broker) (err error) {
		for _, name := range []string{"dead", "kept", "ticks", "work"} {
			var config api.QueueConfig
			if name == "work" {
				config = api.QueueConfig{
					Order: pick(s, api.OrderNone, api.OrderKey), MaxMessages: 3, Overflow: pick(s, api.OverflowDropOldest, api.OverflowDropNewest), TTL: 2 * time.Second,
					DeadLetter: api.DeadLetter{Queue: "dead", On: []api.DeadReason{api.DeadFailed, api.DeadExpired, api.DeadDropped}},
				}
			}
			if _, err := b.CreateQueue(ctx, name, config); err != nil && !errors.Is(err, api.ErrExists) {
				return err
			}
		}
		_, err = b.Schedules().Set(ctx, "tick", api.ScheduleConfig{Cron: "@every " + tickEvery.String(), Missed: api.MissedAll, Message: api.Message{Queue: "ticks"}})
		return err
	})
	return s.errands.declared
}

func (s *simulation) useErrands() {
	pick(s, s.publishWork, s.publishWork, s.failWork, s.failWork, s.moveWork, s.limitDeadLetters)()
}

func (s *simulation) publishWork() {
	if !s.declareErrands() {
		return
	}
	first, messages := len(s.errands.stored), make([]api.Message, 1+s.IntN(4))
	for i := range messages {
		messages[i] = api.Message{Queue: "work", Key: []byte{byte(s.IntN(3))}, Value: fmt.Append(nil, first+i)}
	}
	acknowledged := s.errand("publish", func(ctx context.Context, b api.Broker) error {
		_, err := b.PublishBatch(ctx, messages)
		return err
	})
	s.errands.stored = append(s.errands.stored, slices.Repeat([]bool{acknowledged}, len(messages))...)
}

func (s *simulation) failWork() {
	s.onErrandQueue("fail", "work", func(ctx context.Context, q api.Queue) error {
		pulled, err := q.Pull(ctx, api.PullOptions{Limit: 2})
		for i := 0; i < len(pulled) && err == nil; i++ {
			err = q.Fail(ctx, api.Failure{Final: true}, pulled[i].Receipt)
		}
		return err
	})
}

func (s *simulation) moveWork() {
	way := pick(s, [2]string{"dead", "kept"}, [2]string{"dead", "work"}, [2]string{"work", "kept"})
	s.moveBetween(way[0], way[1])
}

func (s *simulation) moveBetween(from, to string) {
	s.onErrandQueue("move "+from+" to "+to, from, func(ctx context.Context, q api.Queue) error {
		count, err := q.Move(ctx, api.MoveOptions{To: to, All: true})
		s.tally[movedMessage] += int(count)
		return err
	})
}

func (s *simulation) limitDeadLetters() {
	limit := pick[int64](s, 1, api.None, api.None)
	s.onErrandQueue("limit", "dead", func(ctx context.Context, q api.Queue) error {
		return q.Alter(ctx, func(c *api.QueueConfig) error { c.MaxMessages = limit; return nil })
	})
}

// runCourier gives it some of the turns that it wants, and checks the rule.
func (s *simulation) runCourier() {
	if !s.errands.declared {
		return
	}
	for turns := pick(s, 0, 1, 20, 20); turns > 0 && !s.stopped() && s.turn(shard.Courier); turns-- {
		s.logf("the courier takes a turn")
		s.tally[cutInErrand] += int(bit(s.isCut()))
	}
	if s.stopped() {
		return
	}
	if err := s.checkErrands(view{Broker: s.broker.Namespace(errandSpace), ctx: context.Background()}); err != nil && !s.stopped() {
		s.failf("in %s: %v", errandSpace, err)
	}
}

func (s *simulation) checkErrands(v view) error {
	copies := make([]int, len(s.errands.stored))
	for _, name := range []string{"work", "dead", "kept"} {
		listed, err := v.browse(name)
		if err != nil {
			return err
		}
		for _, m := range listed {
			var number int
			if _, err := fmt.Sscan(string(m.Value), &number); err != nil {
				return err
			}
			copies[number]++
			s.tally[deadLetterSeen] += int(bit(name == "dead"))
		}
	}
	for number, n := range copies {
		if n > 1 || (n == 0 && s.errands.stored[number]) {
			return fmt.Errorf("message %d has %d copies", number, n)
		}
		s.errands.stored[number] = n == 1
	}
	return checkTicks(v)
}

// checkTicks counts back from the schedule's next time.
func checkTicks(v view) error {
	ticks, err := v.browse("ticks")
	info, infoErr := v.Schedules().Get(v.ctx, "tick")
	if err := errors.Join(err, infoErr); err != nil || info.Runs != int64(len(ticks)) {
		return fmt.Errorf("the schedule counts %d runs, and its queue has %d messages: %w", info.Runs, len(ticks), err)
	}
	for i, m := range ticks {
		want := info.Next[0].Add(-time.Duration(len(ticks)-i) * tickEvery).Format(time.RFC3339Nano)
		if got := m.Headers.Get(api.HeaderScheduleTime); got != want {
			return fmt.Errorf("tick %d was due at %s, and not at %s", i, got, want)
		}
	}
	return nil
}

func TestPowerCutAtEveryWriteOfADeadLetterAMoveAndASchedule(t *testing.T) {
	wait := func(s *simulation) { s.sleep(tickEvery) }
	sc := scenario{seed: 5, script: []func(*simulation){
		(*simulation).publishWork, (*simulation).publishWork, (*simulation).failWork, wait, (*simulation).publishWork, wait,
		func(s *simulation) { s.moveBetween("dead", "kept") }, (*simulation).failWork, wait,
	}}
	whole := play(t, sc)
	total := whole.tally
	for sc.cutAt = 1; sc.cutAt <= whole.disk.Steps() && whole.failure == ""; sc.cutAt++ {
		s := play(t, sc)
		total.add(s.tally)
		if s.failure != "" {
			t.Fatalf("with cuts from step %d on: %s", sc.cutAt, s.failure)
		}
	}
	if whole.failure != "" || total[cutInErrand] == 0 || whole.tally[movedMessage] == 0 {
		t.Errorf("%s; the runs have %v", whole.failure, total)
	}
}
