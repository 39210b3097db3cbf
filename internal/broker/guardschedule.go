package broker

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
)

// schedulesGuard lets a client see and change the schedules whose messages it may publish.
type schedulesGuard struct{ g Guard }

// Schedules implements [api.Broker].
func (g Guard) Schedules() api.Schedules { return schedulesGuard{g} }

// find returns a zero schedule if there is none.
func (s schedulesGuard) find(ctx context.Context, name string) (machine.Schedule, error) {
	if err := s.g.MayEnter(); err != nil {
		return machine.Schedule{}, err
	}
	found, err := scheduleHandle{s.g.n, name}.find(ctx)
	if err == nil && found.Version != 0 && s.g.MayPublish(found.Message) != nil {
		return machine.Schedule{}, errNotOwn(name)
	}
	return found, err
}

// errNotOwn does not tell whether the schedule exists.
func errNotOwn(name string) error {
	return api.ErrForbidden.Withf("schedule %.256q is not one whose message this login may publish, if it exists at all: check the name, or ask an admin", name)
}

func (s schedulesGuard) open(ctx context.Context, name string) (machine.Schedule, error) {
	found, err := s.find(ctx, name)
	switch {
	case err != nil || found.Version != 0:
		return found, err
	case !s.g.who.IsAdmin():
		return found, errNotOwn(name)
	}
	return found, api.ErrNotFound.Withf("schedule %.256q does not exist: set it first, or check the name and the namespace", name)
}

// untilCurrent makes a change again for as long as another gets in between.
func untilCurrent(change func() error) error {
	for {
		if err := change(); !machine.IsStale(err) {
			return err
		}
	}
}

func (s schedulesGuard) Set(ctx context.Context, name string, config api.ScheduleConfig) (info api.ScheduleInfo, err error) {
	h := scheduleHandle{s.g.n, name}
	if err := s.g.MayPublish(config.Message); err != nil {
		return info, err
	}
	config, err = h.resolve(ctx, config)
	if err != nil {
		return info, err
	}
	ctx = h.audit(ctx, "schedule.set", name, fmt.Sprintf("cron %q in %s, to %q", config.Cron, config.Timezone, cmp.Or(config.Message.Queue, config.Message.Topic)))
	err = untilCurrent(func() error {
		to, err := s.find(ctx, name)
		retimed := to.Cron != config.Cron || to.Timezone != config.Timezone
		to.ScheduleConfig, to.User, to.Error, to.RetryAt = config, h.user, "", 0
		if err == nil && retimed {
			err = h.startAnew(&to)
		}
		if err == nil {
			info, err = h.store(ctx, &to)
		}
		return err
	})
	return info, err
}

// store saves a schedule that was read and changed, and describes it.
func (h scheduleHandle) store(ctx context.Context, to *machine.Schedule) (api.ScheduleInfo, error) {
	ref, err := h.ref()
	if err == nil {
		err = h.b.shard.Do(ctx, &machine.ScheduleOp{Namespace: ref, Name: strings.Clone(h.name), Version: to.Version, To: to})
	}
	if err != nil {
		return api.ScheduleInfo{}, err
	}
	return h.describe(to), nil
}

func (s schedulesGuard) Get(ctx context.Context, name string) (api.ScheduleInfo, error) {
	found, err := s.open(ctx, name)
	if err != nil {
		return api.ScheduleInfo{}, err
	}
	return scheduleHandle{s.g.n, name}.describe(&found), nil
}

func (s schedulesGuard) List(ctx context.Context, page api.Page) (shown []api.ScheduleInfo, err error) {
	if err := s.g.MayEnter(); err != nil {
		return nil, err
	}
	if page.Limit < 0 {
		return nil, api.ErrInvalid.Withf("limit cannot be %d: it must not be negative", page.Limit)
	}
	ctx, err = s.g.n.confirm(ctx)
	for step := (api.Page{Prefix: page.Prefix, After: page.After, Limit: 32}); err == nil; {
		var names []string
		var found []machine.Schedule
		err = s.g.n.view(ctx, func(v shard.View, n machine.Namespace) error {
			names = v.Schedules(n, step)
			for _, name := range names {
				found = append(found, v.Schedule(n, name))
			}
			return nil
		})
		for i, name := range names {
			step.After = name
			if (page.Limit == 0 || len(shown) < page.Limit) && s.g.MayPublish(found[i].Message) == nil {
				m, request := &found[i].Message, budget.From(ctx)
				if err := request.Need(ctx, 2*shard.MessageCost+4*storedSize(m)+request.EncodedSize(m.Value)); err != nil {
					return nil, err
				}
				shown = append(shown, scheduleHandle{s.g.n, name}.describe(&found[i]))
			}
		}
		if len(names) < step.Limit || (page.Limit > 0 && len(shown) == page.Limit) {
			break
		}
	}
	return shown, err
}

func (s schedulesGuard) Delete(ctx context.Context, name string) error {
	ctx = s.g.n.audit(ctx, "schedule.delete", name, "")
	return untilCurrent(func() error {
		found, err := s.open(ctx, name)
		if err == nil {
			_, err = scheduleHandle{s.g.n, name}.replace(ctx, s.g.who, found.Version, nil, nil).Wait(ctx)
		}
		return err
	})
}

func (s schedulesGuard) Run(ctx context.Context, name string) (api.PublishResult, error) {
	h := scheduleHandle{s.g.n, name}
	ctx = h.audit(ctx, "schedule.run", name, "")
	var results []api.PublishResult
	err := untilCurrent(func() error {
		to, err := s.open(ctx, name)
		if err == nil {
			err = s.g.paceCall(ctx, 1)
		}
		if err == nil {
			to.Runs, to.LastRun = to.Runs+1, h.b.shard.Now()
			results, err = h.replace(ctx, s.g.who, to.Version, &to, []api.Message{h.messageFor(to.Message, to.LastRun.Time())}).Wait(ctx)
		}
		return err
	})
	if err != nil {
		return api.PublishResult{}, discreet(s.g.who, err)
	}
	return results[0], nil
}

func (s schedulesGuard) Pause(ctx context.Context, name string) (api.ScheduleInfo, error) {
	return s.setPaused(ctx, name, true)
}

func (s schedulesGuard) Resume(ctx context.Context, name string) (api.ScheduleInfo, error) {
	return s.setPaused(ctx, name, false)
}

func (s schedulesGuard) setPaused(ctx context.Context, name string, paused bool) (info api.ScheduleInfo, err error) {
	h := scheduleHandle{s.g.n, name}
	ctx = h.audit(ctx, either(paused, "schedule.pause", "schedule.resume"), name, "")
	err = untilCurrent(func() error {
		to, err := s.open(ctx, name)
		if err == nil && to.Paused != paused {
			to.Paused, to.Error, to.RetryAt = paused, "", 0
			err = h.startAnew(&to)
		}
		if err == nil {
			info, err = h.store(ctx, &to)
		}
		return err
	})
	return info, err
}
