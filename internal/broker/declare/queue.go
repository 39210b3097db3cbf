package declare

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/loss"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

// queueSettings is for a queue that exists, so it has the limits that are off too.
func queueSettings(c api.QueueConfig) settings {
	return settingsOf(jsonform.FromQueueInfo(api.QueueInfo{Config: c}).QueueConfig)
}

// givenToQueue lays an entry over the defaults, as the broker does.
func givenToQueue(entry, defaults api.QueueConfig) settings {
	entry.Since = time.Time{} // it counts at creation only
	if entry.Backoff != (api.Backoff{}) {
		defaults.Backoff = api.Backoff{}
	}
	if entry.Order != api.OrderKey && (entry.Order != "" || defaults.Order != api.OrderKey) {
		defaults.OnFailure = ""
	}
	own := settingsOf(jsonform.FromQueueConfig(entry))
	return settingsOf(jsonform.FromQueueConfig(defaults)).with(own, own.names())
}

func (p *planner) planQueue(ctx context.Context, q Queue) error {
	it, space := q.item(queueKind), p.broker.Namespace(q.Namespace)
	given := givenToQueue(q.Config, p.Lists.QueueDefaults)
	wanted, err := configOf[api.QueueConfig, jsonform.QueueConfig](given)
	if err := cmp.Or(err, p.checkTarget(q.Namespace, wanted.DeadLetter.Queue, "dead_letter.queue")); err != nil {
		return err
	}
	changed := p.say(it, given)

	var info api.QueueInfo
	queue, err := space.Queue(ctx, q.Name)
	if err == nil {
		info, err = queue.Info(ctx)
	}
	if errors.Is(err, api.ErrNotFound) {
		// One that expires may have been deleted by the broker, and not by anyone's choice.
		if p.creates(it, len(changed) > 0 || wanted.ExpiresAfter > 0) {
			wanted.Since = q.Config.Since
			p.planNewQueue(q, wanted)
		}
		return nil
	} else if err != nil {
		return err
	}

	changed = slices.DeleteFunc(changed, func(name string) bool {
		return name == listed || (p.isFirst() && !loss.KeepsMore(setting.Queue, name, info.Config, wanted))
	})
	if slices.Contains(changed, "push.url") { // which makes the broker forget them
		changed = append(changed, secrets...)
	}
	change := func(c *api.QueueConfig) (err error) {
		*c, err = configOf[api.QueueConfig, jsonform.QueueConfig](queueSettings(*c).with(given, changed))
		return err
	}
	to := info.Config
	if err := change(&to); err != nil {
		return err
	}
	to, err = p.broker.ResolveQueue(info.Config, to)
	if err != nil {
		return err
	}
	if held := info.Counts.Unfinished(); held > 0 && (to.Kind != info.Config.Kind || to.Order != info.Config.Order) {
		return api.ErrInvalid.Withf("kind and order cannot change while the queue has %d unfinished messages: change them back, and consume or purge those first", held)
	}
	will := queueSettings(to)
	if p.alters(it, queueSettings(info.Config), will) {
		p.discards(it, queueSettings(info.Config), will, loss.OfQueue(info, to))
		p.afterQueues = append(p.afterQueues, func(ctx context.Context) error { return q.blame(queueKind, queue.Alter(ctx, change)) })
	}
	p.compare(it, will, will.with(given, given.names()).with(will, secrets))
	return nil
}

// planNewQueue sets a queue for its dead letters only once all queues exist.
func (p *planner) planNewQueue(q Queue, config api.QueueConfig) {
	space, dead := p.broker.Namespace(q.Namespace), config.DeadLetter
	var created api.Queue
	if dead.Queue != "" {
		config.DeadLetter = api.DeadLetter{}
		p.afterQueues = append(p.afterQueues, func(ctx context.Context) error {
			if created == nil {
				return nil
			}
			return q.blame(queueKind, created.Alter(ctx, func(c *api.QueueConfig) error {
				c.DeadLetter = dead
				return nil
			}))
		})
	}
	p.step(func(ctx context.Context) (err error) {
		created, err = space.CreateQueue(ctx, q.Name, config)
		return q.blame(queueKind, unless(api.ErrExists, err))
	})
}
