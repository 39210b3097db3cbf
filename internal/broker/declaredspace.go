package broker

import (
	"cmp"
	"context"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/broker/declare"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/protocol/amqpform"
	"github.com/fanlog/fanlog/internal/rules/registry"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/shard"
)

// declaredSpace is the part of a [routedSpace] that runs in the namespace's own shard.
type declaredSpace struct{ Guard }

func (s declaredSpace) Settings(ctx context.Context) (api.NamespaceConfig, error) {
	schemas, err := s.Schemas().Config(ctx, "")
	return api.NamespaceConfig{Quotas: s.n.b.shard.Quotas(s.n.name), Schemas: schemas}, err
}

func (s declaredSpace) SetSettings(ctx context.Context, config api.NamespaceConfig) error {
	current, err := s.Settings(ctx)
	if err == nil && current.Schemas != config.Schemas {
		err = s.Schemas().SetConfig(ctx, "", config.Schemas)
	}
	if err != nil {
		return err
	}
	return s.SetQuotas(ctx, config.Quotas)
}

func (s declaredSpace) CheckSettings() error {
	_, err := s.n.ref()
	return cmp.Or(s.who.Administer("create, change or delete a namespace"), s.n.mayWrite(), err)
}

func (s declaredSpace) CheckNewTopic(name string, config api.TopicConfig) error {
	_, err := s.n.planTopic(name, config)
	return cmp.Or(s.MayCreateTopic(name), err)
}

func (s declaredSpace) StoredQueue(ctx context.Context, name string) (stored declare.StoredQueue, _ error) {
	if err := s.MayUseQueue(ctx, name); err != nil {
		return stored, err
	}
	err := s.n.view(ctx, func(_ shard.View, n machine.Namespace) error {
		q, err := n.Queue(name)
		if err != nil {
			return err
		}
		stored.Push, stored.MQTT = q.Config().Push, q.Traits().ShedsQoS0
		stored.OfClient = stored.MQTT
		if d := q.Declaration(); d != nil {
			stored.AMQP = &api.AMQPDeclaration{Transient: !d.Durable, AutoDelete: d.AutoDelete, Arguments: d.Arguments.Scalars()}
			stored.OfClient = d.Owner != 0 || (d.AutoDelete && !d.Durable) || strings.HasPrefix(name, "amq.")
		}
		return nil
	})
	return stored, err
}

func (s declaredSpace) CreateAMQPQueue(ctx context.Context, name string, config api.QueueConfig, d api.AMQPDeclaration) error {
	arguments, err := amqpform.TableOfScalars(d.Arguments)
	if err == nil {
		_, err = s.DeclareQueue(ctx, name, config, machine.Declaration{Durable: !d.Transient, AutoDelete: d.AutoDelete, Arguments: arguments})
	}
	return err
}

// mayConfigureSoon is [Guard.mayConfigure] for a queue whose dead letters go to one that may not exist yet.
func (s declaredSpace) mayConfigureSoon(ctx context.Context, name string, from, to api.QueueConfig) error {
	if target := to.DeadLetter.Queue; target != "" && target != from.DeadLetter.Queue {
		if err := cmp.Or(s.MayPublish(api.Message{Queue: target}), s.n.mayWrite()); err != nil {
			return err
		}
		to.DeadLetter = api.DeadLetter{}
	}
	return s.mayConfigure(ctx, name, &to)
}

func (s declaredSpace) CheckNewQueue(ctx context.Context, name string, config api.QueueConfig, d *api.AMQPDeclaration) error {
	b := s.n.b
	invalid := b.checkName("queue", name)
	if d != nil {
		_, err := amqpform.TableOfScalars(d.Arguments)
		invalid = cmp.Or(checkAMQPName("queue", name), err)
	}
	_, badNamespace := s.n.ref()
	resolved, err := b.resolveQueue(config, b.options.QueueDefaults)
	return cmp.Or(s.mayConfigureSoon(ctx, name, api.QueueConfig{}, config), badNamespace, invalid, err, route.CheckPrefixes(resolved.Syntax, resolved.Filters...))
}

func (s declaredSpace) CheckMoreQueues(ctx context.Context, quota, more, inAll int) error {
	creator := s.creator()
	return s.n.view(ctx, func(v shard.View, n machine.Namespace) error {
		switch {
		case quota > 0 && n.CountQueues()+more > quota:
			return api.ErrQuotaExceeded.Withf("namespace %q would have %d queues, past its quota of %d: list fewer, or have the quota raised", s.n.name, n.CountQueues()+more, quota)
		case creator.Quota > 0 && v.CreatedBy(creator.Name)+inAll > creator.Quota:
			return api.ErrQuotaExceeded.Withf("this login would have created more queues than its quota of %d: list fewer, or have the quota raised", creator.Quota)
		}
		return nil
	})
}

func (s declaredSpace) CheckQueueChange(ctx context.Context, name string, from, to api.QueueConfig) error {
	resolved, err := s.n.b.ResolveQueue(from, to)
	return cmp.Or(s.mayConfigureSoon(ctx, name, from, to), err, checkNewPrefixes(&from, &resolved))
}

func (s declaredSpace) CheckExchange(name string, config api.ExchangeConfig) error {
	x := exchangesGuard{s.Guard}
	err := x.may((*auth.Grant).DeclareExchange, name)
	if err == nil && config.Alternate != "" {
		err = cmp.Or(x.may((*auth.Grant).BindExchange, name), s.mayFeed(config.Alternate))
	}
	config.Type = cmp.Or(config.Type, api.ExchangeDirect)
	_, badNamespace := s.n.ref()
	return cmp.Or(err, badNamespace, checkAMQPName("exchange", name), checkExchange(&config), checkNewExchangeName(name))
}

func (s declaredSpace) CheckBinding(ctx context.Context, exchange string, b api.Binding) error {
	_, err := resolveBinding(exchange, b, s.n.b.options.Limits)
	return cmp.Or(exchangesGuard{s.Guard}.mayBind(ctx, exchange, &b), err)
}

func (s declaredSpace) StoredSchedule(ctx context.Context, name string) (api.ScheduleConfig, error) {
	found, err := schedulesGuard{s.Guard}.find(ctx, name)
	if err == nil && found.Version == 0 {
		err = api.ErrNotFound
	}
	return found.ScheduleConfig, err
}

func (s declaredSpace) CheckSchedule(ctx context.Context, name string, config api.ScheduleConfig) error {
	_, err := s.n.ref()
	if err := cmp.Or(s.MayPublish(config.Message), err); err != nil {
		return err
	}
	_, err = s.n.prepare(ctx, []api.Message{scheduleHandle{s.n, name}.messageFor(config.Message, s.n.b.Now())})
	return err
}

func (s declaredSpace) SubjectVersions(ctx context.Context, subject string) ([]registry.Version, error) {
	return s.Registry().Versions(ctx, subject, false)
}

func (s declaredSpace) LastSubjectVersion(ctx context.Context, subject string) (last int, _ error) {
	err := s.n.lookup(ctx, func(n machine.Namespace) error {
		last = n.Schemas().LastVersion(subject)
		return nil
	})
	return last, err
}

func (s declaredSpace) RegisterVersion(ctx context.Context, subject string, v api.VersionDefinition) error {
	_, err := s.Registry().Register(ctx, subject, registry.Submission{SchemaSource: v.SchemaSource, Confluent: true, Version: v.Version, SkipsVersions: v.Version != 0})
	return err
}

func (s declaredSpace) SubjectReferrers(ctx context.Context, subject string) (names []string, _ error) {
	versions, err := s.SubjectVersions(ctx, subject)
	for _, v := range versions {
		referrers, err := s.Registry().Referrers(ctx, subject, v.Version)
		if err != nil {
			return nil, err
		}
		for _, referrer := range referrers {
			names = append(names, referrer.Subject)
		}
	}
	return names, err
}

func (s declaredSpace) SubjectSettings(ctx context.Context, subject string) (registry.Settings, error) {
	return s.Registry().Settings(ctx, subject)
}

func (s declaredSpace) ResetSubjectSettings(ctx context.Context, subject string) error {
	return s.Registry().ResetConfig(ctx, subject)
}

func (s declaredSpace) CheckSubject(ctx context.Context, subject string) error {
	_, err := s.n.ref()
	return cmp.Or(s.Registry().mayChange(ctx, subject), err, s.n.lookup(ctx, func(n machine.Namespace) error { return n.Schemas().MayChange(subject) }))
}
