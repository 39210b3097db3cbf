package declare

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func scheduleSettings(c api.ScheduleConfig) settings {
	return settingsOf(jsonform.From[jsonform.ScheduleConfig](c))
}

func (p *planner) planSchedules(ctx context.Context) error {
	for _, s := range p.Lists.Schedules {
		if err := p.planSchedule(ctx, s); err != nil {
			return s.blame(scheduleKind, err)
		}
	}
	// A schedule holds no messages, and one that stayed would go on publishing.
	for _, it := range p.removed(scheduleKind) {
		_, namespace, name := it.parts()
		p.deletes(it)
		p.step(func(ctx context.Context) error {
			return unless(api.ErrNotFound, p.broker.Namespace(namespace).Schedules().Delete(ctx, name))
		})
	}
	return nil
}

func (p *planner) planSchedule(ctx context.Context, s Schedule) error {
	to, err := p.broker.ResolveSchedule(s.Name, s.Config)
	if err := cmp.Or(err, p.checkTarget(s.Namespace, to.Message.Queue, "message.queue")); err != nil {
		return err
	}
	it, schedules, given := s.item(scheduleKind), p.broker.Namespace(s.Namespace).Schedules(), scheduleSettings(to)
	changed := slices.DeleteFunc(p.say(it, given), func(name string) bool { return name == listed })
	info, err := schedules.Get(ctx, s.Name)
	switch from := scheduleSettings(info.Config); {
	case errors.Is(err, api.ErrNotFound):
		if !p.creates(it, len(changed) > 0) {
			return nil
		}
	case err != nil:
		return err
	default:
		if p.isFirst() {
			changed = nil
		}
		will := from.with(given, changed)
		p.compare(it, will, given)
		to, err = configOf[api.ScheduleConfig, jsonform.ScheduleConfig](will)
		if err != nil || !p.alters(it, from, will) {
			return err
		}
	}
	p.step(func(ctx context.Context) error {
		_, err := schedules.Set(ctx, s.Name, to)
		return s.blame(scheduleKind, err)
	})
	return nil
}

// checkTarget refuses a queue that is not declared, since a configuration must also do for an empty broker.
func (p *planner) checkTarget(namespace, queue, setting string) error {
	target := Entry{Namespace: namespace, Name: queue}.item(queueKind)
	if queue == "" || slices.ContainsFunc(p.Lists.Queues, func(q Queue) bool { return q.item(queueKind) == target }) {
		return nil
	}
	return api.ErrInvalid.Withf("%s names %s, which is not among the queues: list it there, or check its name", setting, target)
}
