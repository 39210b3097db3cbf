package declare

import (
	"context"
	"errors"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/route"
)

// checkTarget refuses a queue or an exchange that a setting names, unless it is listed. A start's configuration must
// also do for an empty broker. An apply may name what exists, unless it is about to prune that.
func (p *planner) checkTarget(ctx context.Context, k kind, namespace, name, setting string) (err error) {
	target, space := Entry{Namespace: namespace, Name: name}.item(k), p.broker.Namespace(namespace)
	switch {
	case name == "" || p.entries[target]:
		return nil
	case !p.isApply() || (p.Request.Prune && p.held.Items[target].Made && p.otherOwner(target) == ""):
		err = api.ErrNotFound
	case k == queueKind:
		_, err = space.Queue(ctx, name)
	default:
		_, err = space.Exchanges().Get(ctx, name)
	}
	if errors.Is(err, api.ErrNotFound) {
		return api.ErrInvalid.Withf("%s names %s, which is not among the %ss: list it there, or check its name", setting, target, k)
	}
	return err
}

// checkRecipient is checkTarget for a queue that an entry sends messages to by name.
func (p *planner) checkRecipient(ctx context.Context, from Entry, queue, setting string) error {
	if err := p.checkTarget(ctx, queueKind, from.Namespace, queue, setting); err != nil || queue == "" {
		return err
	}
	target := Entry{Namespace: from.Namespace, Name: queue}.item(queueKind)
	if p.queueKinds[target] == api.KindEndpoint {
		return errEndpoint(setting, target)
	}
	info, err := queueInfo(ctx, p.broker.Namespace(from.Namespace), queue)
	if p.queueKinds[target] == "" && info.Config.Kind == api.KindEndpoint {
		return errEndpoint(setting, target)
	}
	return unless(api.ErrNotFound, err)
}

func errEndpoint(setting string, target item) error {
	return api.ErrInvalid.Withf("%s names %s, an endpoint, which gets only what its filters match: name a queue", setting, target)
}

// checkBinding refuses one that does not fit its ends, as the steps leave them.
func (p *planner) checkBinding(ctx context.Context, source Entry, b api.Binding) error {
	space := p.broker.Space(source.Namespace)
	if b.Queue != "" {
		if err := p.checkRecipient(ctx, source, b.Queue, "a binding"); err != nil {
			return err
		}
		if stored, _ := space.StoredQueue(ctx, b.Queue); stored.MQTT { // one that cannot be read is new
			return api.ErrInvalid.Withf("a binding names %.200q, an MQTT subscription, which gets only what its filters match: name a queue", b.Queue)
		}
	}
	resolved, err := p.broker.ResolveBinding(source.Name, b)
	if err != nil {
		return err
	}
	kind, isNew := p.exchangeTypes[source.item(exchangeKind)]
	if !isNew {
		found, err := space.Exchanges().Get(ctx, source.Name)
		if err != nil {
			return unless(api.ErrNotFound, err) // one that was deleted stays so, and is warned of
		}
		kind = found.Type
	}
	_, err = route.CompileBinding(kind, resolved.Key, resolved.Arguments)
	return err
}

// checkScheduled refuses a schedule whose message could not be published once the steps before it are taken.
func (p *planner) checkScheduled(ctx context.Context, e Entry, c api.ScheduleConfig) error {
	topic, _, _ := strings.Cut(c.Message.Topic, "/")
	count, isListed := p.partitions[Entry{Namespace: e.Namespace, Name: topic}.item(topicKind)]
	if chosen := c.Message.Partition; chosen != nil && isListed {
		if *chosen < 0 || *chosen >= count {
			return api.ErrInvalid.Withf("topic %q has no partition %d: it has 0 to %d", topic, *chosen, count-1)
		}
		c.Message.Partition = nil
	}
	err := p.broker.Space(e.Namespace).CheckSchedule(ctx, e.Name, c)
	exchange, _, _ := route.CutExchange(c.Message.Topic)
	if _, isNew := p.exchangeTypes[Entry{Namespace: e.Namespace, Name: exchange}.item(exchangeKind)]; isNew {
		return unless(api.ErrNotFound, err)
	}
	return err
}
