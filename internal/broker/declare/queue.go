package declare

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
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
	return settingsOf(jsonform.FromQueueConfig(setting.InheritQueue(entry, defaults)))
}

func (p *planner) planQueue(ctx context.Context, q Queue) error {
	it, space := q.item(queueKind), p.broker.Space(q.Namespace)
	given := givenToQueue(q.Config, p.Lists.QueueDefaults)
	wanted, err := configOf[api.QueueConfig, jsonform.QueueConfig](given)
	if err == nil && q.AMQP == nil { // whose target, as in RabbitMQ, need not exist
		err = p.checkRecipient(ctx, q.Entry, wanted.DeadLetter.Queue, "dead_letter.queue")
	}
	if err := cmp.Or(err, refusePlaceholders(slices.AppendSeq([]string{wanted.Push.Secret}, maps.Values(wanted.Push.Headers))...)); err != nil {
		return err
	}
	if wanted.DeadLetter.Queue == q.Name && q.AMQP == nil {
		return api.ErrInvalid.Withf("dead_letter.queue is the queue itself: name another")
	}
	changed := p.say(it, given)

	info, err := queueInfo(ctx, space, q.Name)
	if errors.Is(err, api.ErrNotFound) {
		// One that expires may have been deleted by the broker, and not by anyone's choice.
		if p.creates(it, len(changed) > 0 || wanted.ExpiresAfter > 0) {
			wanted.Since = q.Config.Since
			p.newQueues[cmp.Or(q.Namespace, api.DefaultNamespace)]++
			p.planNewQueue(q, wanted)
			width := p.width(q.Namespace)
			return cmp.Or(setting.CheckWideAMQPQueue(q.AMQP, &wanted, width), space.CheckNewQueue(ctx, q.Name, wanted, q.AMQP), setting.CheckWideQueue(&wanted, width))
		}
		return nil
	} else if err != nil {
		return err
	}
	return p.planQueueChange(ctx, q, info, wanted, given, changed)
}

// planQueueChange is for a queue that exists. Changed names those of the given settings that are to be applied.
func (p *planner) planQueueChange(ctx context.Context, q Queue, info api.QueueInfo, wanted api.QueueConfig, given settings, changed []string) error {
	it, space := q.item(queueKind), p.broker.Space(q.Namespace)
	stored, err := space.StoredQueue(ctx, q.Name)
	if err != nil {
		return err
	}
	info.Config.Push = stored.Push
	if q.AMQP != nil && stored.AMQP != nil && !sameDeclaration(*q.AMQP, *stored.AMQP) {
		p.warn("%s was declared over AMQP with other settings, which its clients still expect: delete it to have it created again", it)
	}
	if slices.Contains(changed, "push.headers") && wanted.Push.Headers == nil && wanted.Push.URL != "" {
		given["push.headers"] = "{}" // without which the broker keeps them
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
		return api.ErrInvalid.Withf("kind and order cannot change while the queue has %s: change them back, and consume or purge those first", plural.Count(held, "unfinished message"))
	}
	will := queueSettings(to)
	if p.alters(it, queueSettings(info.Config), will) {
		p.discards(it, queueSettings(info.Config), will, loss.OfQueue(info, to))
		if target := to.DeadLetter.Queue; q.AMQP != nil && target != info.Config.DeadLetter.Queue {
			if err := p.checkRecipient(ctx, q.Entry, target, "dead_letter.queue"); err != nil {
				return err
			}
		}
		asked := setting.Shown(info.Config)
		if err := change(&asked); err != nil {
			return err
		}
		if err := space.CheckQueueChange(ctx, q.Name, info.Config, asked); err != nil {
			return err
		}
		p.afterQueues = append(p.afterQueues, func(ctx context.Context) error {
			queue, err := space.Queue(ctx, q.Name)
			if err == nil {
				err = queue.Alter(ctx, change)
			}
			return q.blame(queueKind, err)
		})
	}
	p.compare(it, will, will.with(given, given.names()).with(will, secrets))
	return nil
}

// planNewQueue sets a queue for its dead letters only once all queues exist.
func (p *planner) planNewQueue(q Queue, config api.QueueConfig) {
	space, dead := p.broker.Space(q.Namespace), config.DeadLetter
	if q.AMQP != nil {
		p.step(func(ctx context.Context) error {
			return q.blame(queueKind, unless(api.ErrExists, space.CreateAMQPQueue(ctx, q.Name, config, *q.AMQP)))
		})
		return
	}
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

func sameDeclaration(a, b api.AMQPDeclaration) bool {
	return maps.Equal(settingsOf(jsonform.AMQPDeclaration(a)), settingsOf(jsonform.AMQPDeclaration(b)))
}

func queueInfo(ctx context.Context, space api.Broker, name string) (api.QueueInfo, error) {
	queue, err := space.Queue(ctx, name)
	if err != nil {
		return api.QueueInfo{}, err
	}
	return queue.Info(ctx)
}

// pruneQueue deletes no message that comes after a plan which found none.
func (p *planner) pruneQueue(ctx context.Context, it item) error {
	_, namespace, name := it.parts()
	space := p.broker.Space(namespace)
	info, err := queueInfo(ctx, space, name)
	if prune, err := p.prunes(it, err); !prune {
		return err
	}
	lost := loss.OfDeletedQueue(info)
	if lost == "" && space.Shards() > 1 {
		lost = loss.OfWideDeletion("queue", name)
	}
	p.deletes(it)
	p.discards(it, settings{listed: "true"}, nil, lost)
	p.step(func(ctx context.Context) error {
		return it.blame(unless(api.ErrNotFound, space.DeleteQueue(ctx, name, api.DeleteQueueOptions{IfEmpty: lost == ""})))
	})
	_, err = space.StoredQueue(ctx, name) // which takes the same right
	return err
}
