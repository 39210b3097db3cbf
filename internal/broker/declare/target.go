package declare

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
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
	info, err := queueInfo(ctx, p.broker.Namespace(from.Namespace), queue)
	if i := slices.IndexFunc(p.Lists.Queues, func(q Queue) bool { return q.Name == queue && q.item(queueKind) == target }); i >= 0 {
		info.Config.Kind = cmp.Or(p.Lists.Queues[i].Config.Kind, info.Config.Kind)
	}
	if info.Config.Kind == api.KindEndpoint {
		return api.ErrInvalid.Withf("%s names %s, an endpoint, which cannot be published to by name: name a queue", setting, target)
	}
	return unless(api.ErrNotFound, err)
}
