package access

import (
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/route"
)

// Quotas returns those of each of the role's users.
func (r *Role) Quotas() api.Quotas { return r.config.Quotas }

// Monitors reports whether the role may read the metrics and every status.
func (r *Role) Monitors() bool { return r.IsAdmin() || r.config.Monitor }

// Monitor is Monitors with a refusal. What completes "may".
func (r *Rights) Monitor(what string) error {
	if r.Monitors() {
		return nil
	}
	return api.ErrForbidden.Withf("only an admin, or a role that has monitor, may %s, and role %q is neither: ask an admin", what, r.name)
}

// ConsumeQueue checks the name of a queue that is only to be consumed or looked at.
func (r *Rights) ConsumeQueue(name string) error {
	if r.covers(r.config.Consume, name) {
		return nil
	}
	return r.UseQueue(name)
}

// ConsumeShare is JoinShare for a client that will neither make the subscription nor end it.
func (r *Rights) ConsumeShare(subscription string) error {
	if r.covers(r.config.Consume, subscription) {
		return nil
	}
	return r.JoinShare(subscription)
}

// OnlyNamespace returns the one that the client may enter, unless there are none or several.
func (r *Rights) OnlyNamespace() (name string, ok bool) {
	if len(r.config.Namespaces) != 1 || strings.Contains(r.config.Namespaces[0], "*") {
		return "", false
	}
	name = strings.NewReplacer(userVariable, r.who.user, clientVariable, r.who.client).Replace(r.config.Namespaces[0])
	return name, r.Enter(name) == nil
}

// FeedsLog reports whether the client may publish to a created topic, or to some topic under it.
func (r *Rights) FeedsLog(topic string) bool { return r.publishesTo(subtree(topic)) }

// FeedsFilters reports whether the client may publish to some topic that one of the filters matches.
func (r *Rights) FeedsFilters(filters []string, syntax api.Syntax) bool {
	return slices.ContainsFunc(filters, func(filter string) bool {
		shape, err := route.ShapeOf(filter, syntax)
		return err == nil && !shape.Excludes && r.publishesTo(fromShape(shape))
	})
}

// FeedsExchanges reports whether the client may publish to any.
func (r *Rights) FeedsExchanges() bool { return len(r.config.Exchanges.Publish) > 0 }

// publishesTo takes a question that is too intricate for a yes.
func (r *Rights) publishesTo(topics automaton) bool {
	_, found, err := newSearch(&r.publish, api.Allow).find(topics)
	return found || err != nil
}
