package declare

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

// Export returns the definitions of what a broker shows, in an order that depends only on their names.
func Export(ctx context.Context, b Broker, options api.ExportOptions) (api.Definitions, error) {
	e := exporter{broker: b}
	names, err := b.Namespace("").Namespaces(ctx)
	switch {
	case err != nil:
	case options.Namespace == "":
		names, err = append(names, api.SystemNamespace), unless(api.ErrForbidden, e.addAccounts(ctx))
	case slices.Contains(names, options.Namespace):
		names = []string{options.Namespace}
	default:
		err = api.ErrNotFound.Withf("there is no namespace %.200q that this login may enter: check its name", options.Namespace)
	}
	for i := 0; i < len(names) && err == nil; i++ {
		err = unless(api.ErrForbidden, e.addNamespace(ctx, names[i])) // a monitor is told of those that it may not enter
	}
	return e.Definitions, err
}

type exporter struct {
	api.Definitions
	broker Broker
	// space is the namespace at hand, and namespace its name, which is empty for the default one.
	space     Space
	namespace string
}

func (e *exporter) addAccounts(ctx context.Context) error {
	roles, err := e.broker.Accounts().Roles(ctx, api.Page{})
	if err != nil {
		return err
	}
	for _, role := range roles {
		if e.Roles == nil && role.Name != api.AdminRole {
			e.Roles = map[string]api.RoleConfig{}
		}
		if role.Name != api.AdminRole {
			e.Roles[role.Name] = role.RoleConfig
		}
	}
	users, err := e.broker.Accounts().Users(ctx, api.Page{})
	for _, user := range users {
		config := api.UserConfig{Name: user.Name, Role: user.Role}
		if user.HasPassword {
			config.Password = placeholder("PASSWORD", user.Name)
		}
		e.Users = append(e.Users, api.UserDefinition{UserConfig: config})
	}
	return err
}

func (e *exporter) addNamespace(ctx context.Context, name string) error {
	e.space, e.namespace = e.broker.Space(name), name
	if name == api.SystemNamespace { // of which only the queues are not the broker's own
		_, err := e.addQueues(ctx)
		return err
	}
	config, err := e.space.Settings(ctx)
	if err != nil {
		return err
	}
	if config.Schemas == resolveSchemaConfig(api.SchemaConfig{}) {
		config.Schemas = api.SchemaConfig{}
	}
	if name == api.DefaultNamespace {
		e.namespace = ""
	}
	if e.namespace != "" || len(namespaceSettings(config).differences(namespaceSettings(api.NamespaceConfig{}))) > 0 {
		e.Namespaces = append(e.Namespaces, api.NamespaceDefinition{Name: name, NamespaceConfig: config})
	}
	queues, err := e.addQueues(ctx)
	if err != nil {
		return err
	}
	return cmp.Or(e.addTopics(ctx), e.addExchanges(ctx, queues), e.addSchedules(ctx), e.addSubjects(ctx))
}

// withoutDefaults unsets each setting that every one of the defaults would give back.
func withoutDefaults[C any](table setting.Table[C], full C, resolve func(c, defaults C) (C, error), defaults ...C) C {
	least := full
	for i := range table {
		if r := &table[i]; r.OffIsZero() && r.Get(&full).IsZero() {
			r.Set(&least, setting.Value{Number: api.None})
		}
	}
	for i := range table {
		if table[i].Type == setting.List {
			continue
		}
		trial := least
		table[i].Set(&trial, setting.Value{})
		differs := func(defaults C) bool {
			resolved, err := resolve(trial, defaults)
			return err != nil || len(table.Differences(&resolved, &full)) > 0
		}
		if !slices.ContainsFunc(defaults, differs) {
			least = trial
		}
	}
	return least
}

func (e *exporter) addTopics(ctx context.Context) error {
	names, err := e.space.Topics(ctx, api.Page{})
	for _, name := range names {
		info, err := topicInfo(ctx, e.space, name)
		if errors.Is(err, api.ErrNotFound) { // it was deleted meanwhile
			continue
		} else if err != nil {
			return err
		}
		resolve := func(c, defaults api.TopicConfig) (api.TopicConfig, error) {
			return setting.ResolveTopic(c, defaults, e.broker.Limits())
		}
		config := withoutDefaults(setting.Topic, info.Config, resolve, setting.Topic.Defaults(), e.broker.TopicDefaults())
		e.Topics = append(e.Topics, api.TopicDefinition{Name: name, Namespace: e.namespace, TopicConfig: config})
	}
	return err
}

// addQueues leaves out those that belong to a client, and returns the names of the rest.
func (e *exporter) addQueues(ctx context.Context) (added map[string]bool, _ error) {
	queues, err := e.space.Queues(ctx, api.Page{})
	added = map[string]bool{}
	for _, q := range queues {
		stored, err := e.space.StoredQueue(ctx, q.Name)
		if unless(api.ErrForbidden, unless(api.ErrNotFound, err)) != nil { // a queue that may only be consumed is another's
			return nil, err
		}
		if err != nil || stored.OfClient {
			continue
		}
		q.Config.Push = stored.Push
		config := withoutDefaults(setting.Queue, q.Config, setting.ResolveQueue, setting.Queue.Defaults(), e.broker.QueueDefaults())
		config.Push = hidePush(config.Push, e.namespace, q.Name)
		if len(config.Filters) == 0 {
			config.Filters = nil
		}
		e.Queues, added[q.Name] = append(e.Queues, api.QueueDefinition{Name: q.Name, Namespace: e.namespace, QueueConfig: config, AMQP: stored.AMQP}), true
	}
	return added, err
}

func (e *exporter) addExchanges(ctx context.Context, queues map[string]bool) error {
	exchanges, err := e.space.Exchanges().List(ctx, api.Page{})
	targets := map[string]bool{}
	var all []api.ExchangeDefinition
	for _, x := range exchanges {
		bindings, err := e.space.Exchanges().Bindings(ctx, x.Name)
		if unless(api.ErrNotFound, err) != nil {
			return err
		}
		bindings = slices.DeleteFunc(bindings, func(b api.Binding) bool { return b.Queue != "" && !queues[b.Queue] })
		for _, b := range bindings {
			targets[b.Exchange] = true
		}
		if isBuiltIn(x.Name) {
			x.ExchangeConfig = api.ExchangeConfig{}
		}
		all = append(all, api.ExchangeDefinition{Name: x.Name, Namespace: e.namespace, ExchangeConfig: x.ExchangeConfig, Bindings: bindings})
	}
	e.Exchanges = append(e.Exchanges, slices.DeleteFunc(all, func(x api.ExchangeDefinition) bool {
		return isBuiltIn(x.Name) && len(x.Bindings) == 0 && !targets[x.Name]
	})...)
	return err
}

func (e *exporter) addSchedules(ctx context.Context) error {
	schedules, err := e.space.Schedules().List(ctx, api.Page{})
	for _, s := range schedules {
		e.Schedules = append(e.Schedules, api.ScheduleDefinition{Name: s.Name, Namespace: e.namespace, ScheduleConfig: s.Config})
	}
	return err
}

// addSubjects puts each after those that it refers to, unless they refer back.
func (e *exporter) addSubjects(ctx context.Context) error {
	names, err := e.space.Schemas().Subjects(ctx)
	pending := map[string]bool{}
	for _, name := range names {
		pending[name] = true
	}
	for i := 0; i < len(names) && err == nil; i++ {
		err = e.addSubject(ctx, names[i], pending)
	}
	return err
}

func (e *exporter) addSubject(ctx context.Context, name string, pending map[string]bool) error {
	if !pending[name] {
		return nil
	}
	delete(pending, name)
	versions, err := e.space.SubjectVersions(ctx, name)
	current, settingsErr := e.space.SubjectSettings(ctx, name)
	if err := cmp.Or(err, settingsErr); err != nil {
		return unless(api.ErrNotFound, err)
	}
	subject := api.SchemaDefinition{Name: name, Namespace: e.namespace}
	if current.OwnConfig {
		subject.SchemaConfig = current.SchemaConfig
	}
	last := 0
	for _, v := range versions {
		for _, ref := range v.References {
			if err := e.addSubject(ctx, ref.Subject, pending); err != nil {
				return err
			}
		}
		v.References = slices.Clone(v.References)
		defined := api.VersionDefinition{SchemaSource: v.SchemaSource}
		if v.Version != last+1 {
			defined.Version = v.Version
		}
		subject.Versions, last = append(subject.Versions, defined), v.Version
	}
	e.Schemas = append(e.Schemas, subject)
	return nil
}
