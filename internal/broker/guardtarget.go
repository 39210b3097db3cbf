package broker

import (
	"context"
	"errors"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/inspect"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// The broker publishes dead letters on the behalf of whoever has set their target. So that one needs
// the right to publish there, at that time.

// mayDeadLetter checks the target that a queue is to get, unless it has it already.
func (g Guard) mayDeadLetter(ctx context.Context, name string, to *api.DeadLetter) error {
	if !to.IsSet() {
		return nil
	}
	if err := g.n.mayWrite(); err != nil {
		return err
	}
	_, from, err := queueHandle{g.n, name}.find(g.n.b.shard.Provisional(ctx))
	if err != nil || setting.SameTarget(&from.DeadLetter, to) {
		return err
	}
	if to.Exchange != "" {
		return g.mayFeed(to.Exchange)
	}
	if err := g.MayPublish(api.Message{Queue: to.Queue, Topic: to.Topic}); err != nil || to.Queue == "" || to.Topic != "" {
		return err
	}
	err = g.n.checkTarget(ctx, name, to.Queue)
	if errors.Is(err, api.ErrNotFound) || errors.Is(err, api.ErrInvalid) {
		return api.ErrInvalid.Withf("dead_letter.queue: %v", err)
	}
	return err
}

// checkTarget refuses a queue that cannot be sent the messages of another.
func (n namespace) checkTarget(ctx context.Context, source, target string) error {
	if target == source {
		return api.ErrInvalid.Withf("queue %.256q cannot send messages to itself: name another", source)
	}
	_, config, err := queueHandle{n, target}.open(ctx)
	if err == nil && config.Kind == api.KindEndpoint {
		return api.ErrInvalid.Withf("%q is an endpoint, which cannot be published to by name: name a queue", target)
	}
	return err
}

func checkDeadLetterTopic(topic string, limits api.Limits) error {
	if topic == "" {
		return nil
	}
	if err := route.CheckTopic(topic, limits); err != nil {
		return api.ErrInvalid.Withf("dead_letter.topic: %v", err)
	}
	if route.IsReplyAddress(topic) {
		return api.ErrInvalid.Withf("dead_letter.topic is a reply address, which lasts for one request: name a topic")
	}
	for i, level := range strings.Split(topic, "/") {
		if !route.IsExchangeTopic(topic) && (level == "#" || level == "+" || level == "*" || level == ">") {
			return api.ErrInvalid.Withf("dead_letter.topic has the wildcard %q as its level %d: name one topic", level, i+1)
		}
	}
	return nil
}

// maySendOn checks a change of where the broker sends a queue's messages, by a dead letter or a push.
// It sends them all, so the client must be able to read all that the queue has, and all that it will get.
func (q queueGuard) maySendOn(ctx context.Context, to *api.QueueConfig) error {
	rights, err := q.g.enter()
	if err != nil || rights.ReadsAll() || (!to.DeadLetter.IsSet() && to.Push.URL == "") {
		return err
	}
	id, from, err := q.q.find(q.q.b.shard.Provisional(ctx))
	newPush := to.Push.URL != "" && to.Push.URL != from.Push.URL
	newDeadLetter := to.DeadLetter.IsSet() && !setting.SameDeadLetter(&from, to)
	if err != nil || id == 0 || (!newPush && !newDeadLetter) {
		return err
	}
	refusal := api.ErrForbidden.Withf("queue %q has or gets messages that the subscribe rule of role %q refuses, and a dead_letter or a push would send them on: "+
		"have an admin set that, or remove those messages and bindings", q.q.name, rights.Name())
	err = q.g.eachBindings(ctx, api.TopicExchange, func(page []machine.Binding) error {
		for _, b := range page {
			if filter, syntax := route.BindingFilter(b.Key); b.Queue == q.q.name && rights.Subscribe([]string{filter}, syntax) != nil {
				return refusal
			}
		}
		return nil
	})
	if err != nil && !errors.Is(err, api.ErrNotFound) {
		return err
	}
	hidden := search{
		queueHandle: q.q, id: id, passes: []queue.StateSet{queue.UnfinishedStates},
		where: inspect.Where{Sees: func(r *record.Record) bool { return !q.sees(r) }},
		take:  func(inspect.Found) error { return refusal },
	}
	return hidden.run(ctx, nil)
}
