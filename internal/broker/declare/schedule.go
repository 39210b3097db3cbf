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
		_, err := p.broker.Space(namespace).StoredSchedule(ctx, name)
		if prune, err := p.prunes(it, err); err != nil {
			return it.blame(err)
		} else if !prune {
			continue
		}
		p.deletes(it)
		p.step(func(ctx context.Context) error {
			return unless(api.ErrNotFound, p.broker.Namespace(namespace).Schedules().Delete(ctx, name))
		})
	}
	return nil
}

func (p *planner) planSchedule(ctx context.Context, s Schedule) error {
	to, err := p.broker.ResolveSchedule(s.Name, s.Config)
	if err := cmp.Or(err, p.checkRecipient(ctx, s.Entry, to.Message.Queue, "message.queue")); err != nil {
		return err
	}
	it, schedules, given := s.item(scheduleKind), p.broker.Namespace(s.Namespace).Schedules(), scheduleSettings(to)
	changed := slices.DeleteFunc(p.say(it, given), func(name string) bool { return name == listed })
	stored, err := p.broker.Space(s.Namespace).StoredSchedule(ctx, s.Name)
	switch from := scheduleSettings(stored); {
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
		if p.isApply() {
			will = given
		}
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
	return p.checkScheduled(ctx, s.Entry, to)
}
