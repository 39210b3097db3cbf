package broker

import (
	"context"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/broker/inspect"
)

// Status implements [api.Broker]. It tells only of the queues and groups that the client
// may use, and of the logs that it may read, unless it is a monitor.
func (g Guard) Status(ctx context.Context) (api.Status, error) {
	rights, err := g.watch()
	if err == nil {
		ctx, err = g.n.confirm(ctx)
	}
	if err != nil {
		return api.Status{}, err
	}
	status, err := g.n.b.inspector.Status(ctx, g.n.name, g.visibility(ctx, rights))
	t := g.tenant()
	if err == nil {
		status.Quotas, err = g.quotaStatusIfAny(ctx, t.Namespace)
	}
	if err == nil {
		status.UserQuotas, err = g.quotaStatusIfAny(ctx, t.User)
	}
	return status, err
}

func (g Guard) visibility(ctx context.Context, rights *auth.Grant) inspect.Visibility {
	if rights.Monitors() {
		all := func(string) bool { return true }
		return inspect.Visibility{Server: processOf(g.n.b.neighbours()), HidesErrors: !rights.IsAdmin(), Queue: all, Log: all, Group: all, Schedule: func(api.Message) bool { return true }}
	}
	return inspect.Visibility{
		Queue:    func(name string) bool { return g.MayConsume(ctx, name) == nil },
		Log:      func(name string) bool { return g.MayReadLog(name) == nil },
		Schedule: func(m api.Message) bool { return g.MayPublish(m) == nil },
		Group:    func(name string) bool { return g.MayUseGroup(ctx, name) == nil },
	}
}

// Why implements [api.Broker]. It tells only of the queues that the client may use.
func (g Guard) Why(ctx context.Context, query api.WhyQuery) (api.Explanation, error) {
	rights, err := g.enter()
	if err == nil && query.Topic != "" {
		err = rights.Read(query.Topic)
	}
	if err != nil {
		return api.Explanation{}, err
	}
	if query.Queue != "" {
		if err := g.MayConsume(ctx, query.Queue); err != nil {
			return api.Explanation{}, err
		}
	}
	if !query.ID.IsZero() && !rights.IsAdmin() && !g.shows(ctx, rights, query.ID) {
		return api.Explanation{}, api.ErrForbidden.Withf("message %s is not one that role %q may read, if it exists at all: ask an admin", query.ID, rights.Name())
	}
	ctx, err = g.n.confirm(ctx)
	if err != nil {
		return api.Explanation{}, err
	}
	x, err := g.n.b.inspector.Why(ctx, g.n.name, query)
	if err != nil || rights.IsAdmin() {
		return x, err
	}
	if x.Message != nil && query.ID.IsZero() && !g.shows(ctx, rights, x.Message.ID) {
		return api.Explanation{}, api.ErrForbidden.Withf("the newest such message is not one that role %q may read: ask an admin", rights.Name())
	}
	x.Queues = slices.DeleteFunc(x.Queues, func(v api.Verdict) bool { return g.MayConsume(ctx, v.Queue) != nil })
	return x, nil
}

// shows reports whether a stored message is the client's to read: by its queue
// if it was sent to one by name, and else by its topic.
func (g Guard) shows(ctx context.Context, rights *auth.Grant, id api.ID) bool {
	s, err := g.n.b.inspector.Message(ctx, g.n.name, id)
	if err != nil {
		return false
	}
	if s.Queue != "" {
		return g.MayConsume(ctx, s.Queue) == nil
	}
	return rights.Reads(s.Topic)
}
