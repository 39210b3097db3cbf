// Package access decides who a client is and what it may do. It stores nothing
// and opens nothing.
//
// A [Role] is compiled once, and bound to each user as [Rights]. Those judge a
// topic by matching it, and a filter by all that it could ever match: exactly,
// across syntaxes, and with several of a rule's filters covering one between
// them. A question that is too intricate to settle quickly is refused.
//
// A refusal names the role and the rule, and depends on nothing that exists.
package access

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

// maxEntries bounds each list of a role, since each is tried in turn.
const maxEntries = 1000

// Role is a compiled role. It never changes.
type Role struct {
	name               string
	config             api.RoleConfig
	publish, subscribe rule
}

// Admin is the role that always exists.
var Admin = &Role{name: api.AdminRole, config: api.RoleConfig{Admin: true}}

// CompileRole checks a role and fills in its defaults. It keeps no slice of c.
func CompileRole(name string, c api.RoleConfig) (r *Role, err error) {
	r = &Role{name: name, config: cloneRole(c)}
	if c.Admin {
		if isSet(c.Publish) || isSet(c.Subscribe) || c.QueueLimits || c.Monitor || c.Quotas != (api.Quotas{}) ||
			len(c.Consume)+len(c.Exchanges.Declare)+len(c.Exchanges.Publish)+len(c.Exchanges.Bind)+len(c.Queues)+len(c.Groups)+len(c.CreateTopics)+len(c.ManageTopics)+len(c.Namespaces)+len(c.PushHosts) > 0 {
			return nil, api.ErrInvalid.Withf("role %q is an admin, which may do everything, so its other settings would limit nothing: leave out either admin or them", name)
		}
		return r, nil
	}
	r.publish, err = compileRule(&r.config.Publish)
	if err != nil {
		return nil, api.ErrInvalid.Withf("the publish rule of role %q: %v", name, err)
	}
	r.subscribe, err = compileRule(&r.config.Subscribe)
	if err != nil {
		return nil, api.ErrInvalid.Withf("the subscribe rule of role %q: %v", name, err)
	}
	if len(c.Namespaces) == 0 {
		r.config.Namespaces = []string{api.DefaultNamespace}
	}
	if err := cmp.Or(checkNames("queues", c.Queues), checkNames("consume", c.Consume), setting.CheckQuotas(c.Quotas),
		checkNames("groups", c.Groups), checkNames("namespaces", c.Namespaces), checkExchanges(&c.Exchanges),
		checkNames("create_topics", c.CreateTopics), checkNames("manage_topics", c.ManageTopics), checkNames("push_hosts", c.PushHosts)); err != nil {
		return nil, api.ErrInvalid.Withf("role %q: %v", name, err)
	}
	return r, nil
}

func isSet(r api.Rule) bool { return r.Default != "" || len(r.Except) > 0 || r.Syntax != "" }

func cloneRole(c api.RoleConfig) api.RoleConfig {
	for _, list := range []*[]string{&c.Publish.Except, &c.Subscribe.Except, &c.Queues, &c.Consume, &c.Groups, &c.Exchanges.Declare, &c.Exchanges.Publish, &c.Exchanges.Bind, &c.CreateTopics, &c.ManageTopics, &c.Namespaces, &c.PushHosts} {
		*list = slices.Clone(*list)
	}
	return c
}

// Describe returns the role with its defaults filled in.
func (r *Role) Describe() api.Role { return api.Role{Name: r.name, RoleConfig: cloneRole(r.config)} }

// Name returns the role's name.
func (r *Role) Name() string { return r.name }

// IsAdmin reports whether the role may do everything.
func (r *Role) IsAdmin() bool { return r.config.Admin }

// Rights are a role's, for one client. They never change. Each check returns
// nil or an [api.ErrForbidden].
type Rights struct {
	*Role
	who                values
	publish, subscribe rule
}

// Bind gives $user and $client their values. Where one is empty, what has it
// matches nothing.
func (r *Role) Bind(user, client string) *Rights {
	who := values{user, client}
	return &Rights{r, who, r.publish.bind(who), r.subscribe.bind(who)}
}

// Administer checks that the client is an admin, which it must be to do what.
func (r *Rights) Administer(what string) error {
	if r.IsAdmin() {
		return nil
	}
	return api.ErrForbidden.Withf("only an admin may %s, and role %q is not one: log in as an admin", what, r.name)
}

// Enter checks a namespace's name.
func (r *Rights) Enter(namespace string) error {
	if namespace == api.SystemNamespace {
		return r.Administer("enter the namespace of the audit trail")
	}
	return r.checkName("namespace", r.config.Namespaces, namespace)
}

// sessionPrefix starts the name of the queue that is an MQTT client's session.
const sessionPrefix = "mqtt:"

// sharePrefix starts the name of a shared subscription's group, and of its queue.
const sharePrefix = "$share/"

// AllShares covers every shared subscription, if it is among a role's groups.
const AllShares = sharePrefix + "*"

// UseQueue checks a queue's name. A client may always use its own MQTT session. The
// queue of a shared subscription also takes the right to its group.
func (r *Rights) UseQueue(name string) error {
	if client, ok := strings.CutPrefix(name, sessionPrefix); ok && client != "" && client == r.who.client {
		return nil
	}
	if err := r.checkName("queue", r.config.Queues, name); err != nil {
		if r.covers(r.config.Consume, name) {
			return api.ErrForbidden.Withf("role %q may only consume queue %.256q: have an admin do this, or add it to the role's queues", r.name, name)
		}
		return err
	}
	return r.JoinShare(name)
}

// JoinShare checks the group of a subscription, if it is a shared one: "$share/NAME/FILTER".
func (r *Rights) JoinShare(subscription string) error {
	rest, shared := strings.CutPrefix(subscription, sharePrefix)
	if !shared {
		return nil
	}
	name, _, _ := strings.Cut(rest, "/")
	return r.UseGroup(sharePrefix + name)
}

// LimitQueue checks that the client may make a queue refuse publishes sooner than is usual.
func (r *Rights) LimitQueue(name string) error {
	if r.IsAdmin() || r.config.QueueLimits {
		return nil
	}
	return api.ErrForbidden.Withf("with max_messages or max_bytes below the broker's defaults, queue %.256q would refuse others' publishes once it is full, and role %q "+
		"may not lower them or have such a queue match more: set overflow to drop_oldest or drop_newest, or have an admin give the role queue_limits", name, r.name)
}

// PushTo checks the host of a push. An entry of the role that has no port covers all of a host's.
func (r *Rights) PushTo(host, port string) error {
	host = strings.ToLower(host)
	covers := func(pattern string) bool {
		pattern = strings.ToLower(pattern)
		return matchName(pattern, host, r.who) || matchName(pattern, net.JoinHostPort(host, port), r.who)
	}
	if r.IsAdmin() || slices.ContainsFunc(r.config.PushHosts, covers) {
		return nil
	}
	return api.ErrForbidden.Withf("host %.256q is not among the push_hosts of role %q: have an admin set the push, or add the host", host, r.name)
}

// UseGroup checks a consumer group's name.
func (r *Rights) UseGroup(name string) error { return r.checkName("group", r.config.Groups, name) }

// CreateTopic checks the name of a topic that is to be created.
func (r *Rights) CreateTopic(name string) error {
	if r.covers(r.config.CreateTopics, name) || r.covers(r.config.ManageTopics, name) {
		return nil
	}
	return api.ErrForbidden.Withf("only an admin, or a role that has it in create_topics, may create topic %.256q, and role %q is neither: ask an admin", name, r.name)
}

// ManageTopic checks the name of a topic that is to be altered, emptied or deleted.
func (r *Rights) ManageTopic(name string) error {
	if r.covers(r.config.ManageTopics, name) {
		return nil
	}
	return api.ErrForbidden.Withf("only an admin, or a role that has it in manage_topics, may change topic %.256q or its schemas, and role %q is neither: ask an admin", name, r.name)
}

func (r *Rights) covers(patterns []string, name string) bool {
	return r.IsAdmin() || slices.ContainsFunc(patterns, func(pattern string) bool { return matchName(pattern, name, r.who) })
}

func (r *Rights) checkName(kind string, patterns []string, name string) error {
	if r.covers(patterns, name) {
		return nil
	}
	return api.ErrForbidden.Withf("%s %.256q is not among the %ss of role %q: use one that is, or have an admin add it", kind, name, kind, r.name)
}

// Publish checks the topic of a message.
func (r *Rights) Publish(topic string) error {
	if exchange, path, ok := route.CutExchange(topic); ok && exchange != api.TopicExchange {
		return r.PublishExchange(exchange)
	} else if ok {
		topic = strings.TrimPrefix(path, "/")
	}
	if r.IsAdmin() || r.publish.allows(topic) {
		return nil
	}
	return r.refusal("publish", &r.config.Publish, fmt.Sprintf("topic %.256q", topic))
}

// Reads reports whether the client may see the messages of a topic.
func (r *Rights) Reads(topic string) bool {
	if exchange, path, ok := route.CutExchange(topic); ok && exchange != api.TopicExchange {
		return r.covers(r.config.Exchanges.Bind, exchange)
	} else if ok {
		topic = strings.TrimPrefix(path, "/")
	}
	return r.IsAdmin() || r.subscribe.allows(topic)
}

// Read is Reads with a refusal.
func (r *Rights) Read(topic string) error {
	if r.Reads(topic) {
		return nil
	}
	if exchange, _, ok := route.CutExchange(topic); ok && exchange != api.TopicExchange {
		return r.BindExchange(exchange)
	}
	return r.refusal("subscribe", &r.config.Subscribe, fmt.Sprintf("topic %.256q", topic))
}

// ReadsAll reports whether no topic is kept from the client.
func (r *Rights) ReadsAll() bool {
	return r.IsAdmin() || (r.subscribe.allow && len(r.subscribe.filters) == 0)
}

// Subscribe checks all that some filters can match, less their exclusions. It
// takes globs too. A filter that is not valid is an [api.ErrInvalid].
func (r *Rights) Subscribe(filters []string, syntax api.Syntax) error {
	if r.ReadsAll() {
		return nil
	}
	filter, example, err := r.subscribe.findRefused(filters, syntax)
	switch {
	case err != nil || filter == "":
		return err
	case example == filter:
		return r.Read(example)
	}
	return r.refusal("subscribe", &r.config.Subscribe, fmt.Sprintf("filter %.256q, which can match %.256q", filter, example))
}

// ReadLog checks a created topic, with all the topics under it.
func (r *Rights) ReadLog(topic string) error {
	if r.ReadsAll() {
		return nil
	}
	example, found, err := newSearch(&r.subscribe, api.Deny).find(subtree(topic))
	if err != nil || !found {
		return err
	}
	return r.refusal("subscribe", &r.config.Subscribe, fmt.Sprintf("the whole log of %.256q, which can hold %.256q", topic, example))
}

// See checks that the client has business with a topic: that it may publish or
// subscribe to it or to some topic under it, or manage it.
func (r *Rights) See(topic string) error {
	if r.covers(r.config.ManageTopics, topic) {
		return nil
	}
	for _, rule := range []*rule{&r.subscribe, &r.publish} {
		if _, found, _ := newSearch(rule, api.Allow).find(subtree(topic)); found {
			return nil
		}
	}
	return api.ErrForbidden.Withf("the publish and subscribe rules of role %q both refuse topic %.256q and all under it: have an admin change one", r.name, topic)
}

func subtree(topic string) automaton {
	return fromShape(route.Shape{Levels: []route.Level{{Kind: route.LevelIs, Text: topic}, {Kind: route.RestOrNone}}})
}

func (r *Rights) refusal(kind string, rule *api.Rule, what string) error {
	const shown = 5
	summary := "default " + string(rule.Default)
	if n := len(rule.Except); n > shown {
		summary += fmt.Sprintf(", except %.100q and %d more", rule.Except[:shown], n-shown)
	} else if n > 0 {
		summary += fmt.Sprintf(", except %.100q", rule.Except)
	}
	return api.ErrForbidden.Withf("the %s rule of role %q (%s) refuses %s: keep within the rule, or have an admin change it", kind, r.name, summary, what)
}
