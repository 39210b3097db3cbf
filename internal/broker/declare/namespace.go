package declare

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

func namespaceSettings(c api.NamespaceConfig) settings {
	c.Schemas = resolveSchemaConfig(c.Schemas)
	return settingsOf(jsonform.From[jsonform.NamespaceConfig](c))
}

func (p *planner) planNamespaces(ctx context.Context) error {
	names, err := p.broker.Namespace("").Namespaces(ctx)
	if err != nil {
		return err
	}
	for _, n := range p.Lists.Namespaces {
		if err := p.planNamespace(ctx, n, slices.Contains(names, n.Name)); err != nil {
			return Entry{Name: n.Name, Line: n.Line}.blame(namespaceKind, err)
		}
	}
	return nil
}

// width is the number of a namespace's own shards, as the steps leave it.
func (p *planner) width(namespace string) int {
	return cmp.Or(p.namespaces[cmp.Or(namespace, api.DefaultNamespace)].Shards, p.broker.Space(namespace).Shards())
}

func (p *planner) planNamespace(ctx context.Context, n api.NamespaceDefinition, exists bool) error {
	it, space := itemOf(namespaceKind, "", n.Name), p.broker.Space(n.Name)
	n.Schemas.Compatibility = lowered(n.Schemas.Compatibility)
	if n.Replicas != 0 {
		n.Shards = cmp.Or(n.Shards, p.width(n.Name), 1)
	}
	given := settingsOf(jsonform.From[jsonform.NamespaceConfig](n.NamespaceConfig))
	changed := p.say(it, given)
	current, err := space.Settings(ctx)
	if err != nil {
		return err
	}
	wanted, from, unset := len(changed) > 0, namespaceSettings(current), namespaceSettings(api.NamespaceConfig{})
	changed = slices.DeleteFunc(changed, func(name string) bool { return name == listed || (p.isFirst() && from[name] != unset[name]) })
	will := from.with(given, changed)
	p.compare(it, will, will.with(given, given.names()))
	to, err := configOf[api.NamespaceConfig, jsonform.NamespaceConfig](will)
	to.Schemas = resolveSchemaConfig(to.Schemas)
	// A namespace keeps its shard, and that its replicas, if they are no longer given.
	to.Shards, to.Replicas = cmp.Or(to.Shards, current.Shards), cmp.Or(to.Replicas, current.Replicas)
	if err := cmp.Or(err, checkCompatibility(to.Schemas), setting.CheckQuotas(to.Quotas), setting.CheckWideQuotas(to.Quotas, to.Shards), space.CheckPlacement(ctx, to.Placement)); err != nil {
		return err
	}
	if (exists && !p.alters(it, from, namespaceSettings(to))) || (!exists && !p.creates(it, wanted)) {
		return nil
	}
	p.namespaces[n.Name] = to
	p.step(func(ctx context.Context) error { return it.blame(space.SetSettings(ctx, to)) })
	return space.CheckSettings()
}

// checkQueueQuotas refuses a plan whose new queues would not all fit. Those that it prunes go last, and so still count.
func (p *planner) checkQueueQuotas(ctx context.Context) error {
	inAll := 0
	for _, name := range slices.Sorted(maps.Keys(p.newQueues)) {
		space := p.broker.Space(name)
		config, err := space.Settings(ctx)
		if planned, ok := p.namespaces[name]; ok {
			config = planned
		}
		inAll += p.newQueues[name]
		if err := cmp.Or(err, space.CheckMoreQueues(ctx, config.Quotas.Queues, p.newQueues[name], inAll)); err != nil {
			return err
		}
	}
	return nil
}

// checkNamespaceLimit refuses a plan that makes too many, by listing them or by putting something in them.
func (p *planner) checkNamespaceLimit(ctx context.Context) error {
	names, err := p.broker.Namespace("").Namespaces(ctx)
	all := slices.Concat(names, slices.Collect(maps.Keys(p.namespaces)))
	for it := range p.applied {
		if _, namespace, _ := it.parts(); namespace != "" && namespace != api.SystemNamespace {
			all = append(all, namespace)
		}
	}
	slices.Sort(all)
	if count, limit := len(slices.Compact(all)), p.broker.Limits().Namespaces; err == nil && count > max(limit, len(names)) {
		return api.ErrTooLarge.Withf("there would be %s, past the limit of %d: list fewer, or raise the limit", plural.Count(count, "namespace"), limit)
	}
	return err
}

// pruneNamespace keeps one that would still hold anything.
func (p *planner) pruneNamespace(ctx context.Context, it item) error {
	name := it.fullName()
	names, err := p.broker.Namespace("").Namespaces(ctx)
	if err == nil && !slices.Contains(names, name) {
		err = api.ErrNotFound
	}
	if prune, err := p.prunes(it, err); !prune {
		return err
	}
	contents, err := p.contents(ctx, name)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(contents, func(it item) bool { return !p.deleted[it] }); i >= 0 {
		p.warn("%s is no longer listed, and is kept because it has %s", it, contents[i])
		return nil
	}
	p.deletes(it)
	p.step(func(ctx context.Context) error {
		return it.blame(unless(api.ErrNotFound, p.broker.Namespace("").DeleteNamespace(ctx, name)))
	})
	return p.broker.Space(name).CheckSettings()
}

// contents lists what a namespace has, or is about to get.
func (p *planner) contents(ctx context.Context, namespace string) (items []item, _ error) {
	space := p.broker.Namespace(namespace)
	add := func(k kind, names ...string) {
		for _, name := range names {
			items = append(items, itemOf(k, namespace, name))
		}
	}
	topics, topicsErr := space.Topics(ctx, api.Page{})
	groups, groupsErr := space.Groups(ctx, api.Page{Limit: 1})
	subjects, subjectsErr := space.Schemas().Subjects(ctx)
	queues, queuesErr := space.Queues(ctx, api.Page{})
	schedules, schedulesErr := space.Schedules().List(ctx, api.Page{})
	exchanges, exchangesErr := space.Exchanges().List(ctx, api.Page{})
	retained, retainedErr := space.Retained(ctx, api.RetainedOptions{Limit: 1})
	add(topicKind, topics...)
	add("group", groups...)
	add(schemaKind, subjects...)
	for _, q := range queues {
		add(queueKind, q.Name)
	}
	for _, s := range schedules {
		add(scheduleKind, s.Name)
	}
	for _, x := range exchanges {
		if !isBuiltIn(x.Name) {
			add(exchangeKind, x.Name)
		}
	}
	for _, m := range retained.Messages {
		add("retained message", m.Topic)
	}
	for it := range p.said {
		if _, in, _ := it.parts(); in == namespace {
			items = append(items, it)
		}
	}
	slices.Sort(items)
	return items, cmp.Or(topicsErr, groupsErr, subjectsErr, queuesErr, schedulesErr, exchangesErr, retainedErr)
}

func isBuiltIn(exchange string) bool { return strings.HasPrefix(exchange, "amq.") }
