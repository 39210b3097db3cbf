package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/broker/declare"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/registry"
	"github.com/fanlog/fanlog/internal/shard"
)

// routedSpace implements [declare.Space] for shard 0's leader, which makes all plans. What needs the
// namespace's state is done by the [declaredSpace] of the shard that has it.
type routedSpace struct{ routed }

// here is for the checks that need only names, settings and rights.
func (s routedSpace) here() declaredSpace { return declaredSpace{s.guard} }

func (s routedSpace) CheckSettings() error             { return s.here().CheckSettings() }
func (s routedSpace) MayManageTopic(name string) error { return s.here().MayManageTopic(name) }

func (s routedSpace) CheckNewTopic(name string, config api.TopicConfig) error {
	return s.here().CheckNewTopic(name, config)
}

func (s routedSpace) CheckExchange(name string, config api.ExchangeConfig) error {
	return s.here().CheckExchange(name, config)
}

func (s routedSpace) Shards() int { return len(s.guard.n.b.Placement().ShardsOf(s.guard.n.name)) }

func (s routedSpace) Settings(ctx context.Context) (api.NamespaceConfig, error) {
	config, err := callSettings.at(ctx, s.guard, nothing{})
	config.Placement = placementOf(s.guard.n.b.Placement(), s.guard.n.name)
	return config, err
}

func (s routedSpace) CheckPlacement(ctx context.Context, to api.Placement) error {
	b, name := s.guard.n.b, s.guard.n.name
	switch err, has := checkPlacement(to), placementOf(b.Placement(), name).Shards; {
	case err != nil || to == (api.Placement{}) || has == max(to.Shards, 1):
		return err
	case has != 0:
		return api.ErrInvalid.Withf("namespace %q has %s, which is fixed, and cannot have %d: give that number, or use another name", name, plural.Count(has, "shard"), to.Shards)
	}
	err := b.mayPlace(ctx, name)
	if errors.Is(err, api.ErrExists) { // so it is the definition that is wrong
		return api.ErrInvalid.Withf("%v, or leave out shards and replicas", err)
	}
	return err
}

func (s routedSpace) SetSettings(ctx context.Context, config api.NamespaceConfig) (err error) {
	g := s.guard
	switch m := g.n.b.Placement(); {
	case config.Placement == api.Placement{}:
	case m.Locate(g.n.name) == RootShard:
		err = g.CreateNamespace(ctx, g.n.name, config.Placement)
	case config.Replicas != 0 && config.Replicas != placementOf(m, g.n.name).Replicas:
		for _, id := range slices.Backward(m.ShardsOf(g.n.name)) { // the first tells the number for all
			err = cmp.Or(err, g.Cluster().SetReplicas(ctx, int(id), config.Replicas))
		}
	}
	if err != nil {
		return err
	}
	return failure(callSetSettings.at(ctx, g, config))
}

func (s routedSpace) StoredQueue(ctx context.Context, name string) (declare.StoredQueue, error) {
	return callStoredQueue.at(ctx, s.guard, name)
}

func (s routedSpace) StoredSchedule(ctx context.Context, name string) (api.ScheduleConfig, error) {
	return callStoredSchedule.at(ctx, s.guard, name)
}

func (s routedSpace) CreateAMQPQueue(ctx context.Context, name string, config api.QueueConfig, d api.AMQPDeclaration) error {
	return failure(callCreateAMQPQueue.at(ctx, s.guard, plannedQueue{Name: name, To: config, AMQP: &d}))
}

func (s routedSpace) CheckNewQueue(ctx context.Context, name string, config api.QueueConfig, d *api.AMQPDeclaration) error {
	return failure(callCheckNewQueue.at(ctx, s.guard, plannedQueue{Name: name, To: config, AMQP: d}))
}

func (s routedSpace) CheckQueueChange(ctx context.Context, name string, from, to api.QueueConfig) error {
	return failure(callCheckQueueChange.at(ctx, s.guard, plannedQueue{Name: name, From: from, To: to}))
}

func (s routedSpace) CheckMoreQueues(ctx context.Context, quota, more, inAll int) error {
	return failure(callCheckMoreQueues.at(ctx, s.guard, [3]int{quota, more, inAll}))
}

func (s routedSpace) CheckBinding(ctx context.Context, exchange string, b api.Binding) error {
	return failure(callCheckBinding.at(ctx, s.guard, named[api.Binding]{exchange, b}))
}

func (s routedSpace) CheckSchedule(ctx context.Context, name string, config api.ScheduleConfig) error {
	return failure(callCheckSchedule.at(ctx, s.guard, named[api.ScheduleConfig]{name, config}))
}

func (s routedSpace) CheckSubject(ctx context.Context, subject string) error {
	return failure(callCheckSubject.at(ctx, s.guard, subject))
}

func (s routedSpace) SubjectVersions(ctx context.Context, subject string) ([]registry.Version, error) {
	return callSubjectVersions.at(ctx, s.guard, subject)
}

func (s routedSpace) LastSubjectVersion(ctx context.Context, subject string) (int, error) {
	return callLastSubjectVersion.at(ctx, s.guard, subject)
}

func (s routedSpace) RegisterVersion(ctx context.Context, subject string, v api.VersionDefinition) error {
	return failure(callRegisterVersion.at(ctx, s.guard, named[api.VersionDefinition]{subject, v}))
}

func (s routedSpace) SubjectReferrers(ctx context.Context, subject string) ([]string, error) {
	return callSubjectReferrers.at(ctx, s.guard, subject)
}

func (s routedSpace) SubjectSettings(ctx context.Context, subject string) (registry.Settings, error) {
	return callSubjectSettings.at(ctx, s.guard, subject)
}

func (s routedSpace) ResetSubjectSettings(ctx context.Context, subject string) error {
	return failure(callResetSubjectSettings.at(ctx, s.guard, subject))
}

func failure(_ nothing, err error) error { return err }

// The arguments of the calls below.
type (
	named[T any] struct {
		Name  string
		Value T
	}
	plannedQueue struct {
		Name     string
		From, To api.QueueConfig
		AMQP     *api.AMQPDeclaration
	}
)

// spaceQuery and spaceStep declare a call of a [declaredSpace], with a result and without.
func spaceQuery[In, Out any](name string, query func(declaredSpace, context.Context, In) (Out, error)) remoteCall[In, Out] {
	return declareCall(name, func(ctx context.Context, g Guard, in In) (Out, error) { return query(declaredSpace{g}, ctx, in) })
}

func spaceStep[In any](name string, step func(declaredSpace, context.Context, In) error) remoteCall[In, nothing] {
	return declareCall(name, func(ctx context.Context, g Guard, in In) (nothing, error) {
		return nothing{}, step(declaredSpace{g}, ctx, in)
	})
}

var (
	callSetSettings          = spaceStep("set settings", declaredSpace.SetSettings)
	callStoredQueue          = spaceQuery("stored queue", declaredSpace.StoredQueue)
	callStoredSchedule       = spaceQuery("stored schedule", declaredSpace.StoredSchedule)
	callCheckSubject         = spaceStep("check subject", declaredSpace.CheckSubject)
	callSubjectVersions      = spaceQuery("subject versions", declaredSpace.SubjectVersions)
	callLastSubjectVersion   = spaceQuery("last subject version", declaredSpace.LastSubjectVersion)
	callSubjectReferrers     = spaceQuery("subject referrers", declaredSpace.SubjectReferrers)
	callSubjectSettings      = spaceQuery("subject settings", declaredSpace.SubjectSettings)
	callResetSubjectSettings = spaceStep("reset subject settings", declaredSpace.ResetSubjectSettings)

	callSettings = declareCall("settings", func(ctx context.Context, g Guard, _ nothing) (api.NamespaceConfig, error) {
		return declaredSpace{g}.Settings(ctx)
	})
	callCheckSchedule = declareCall("check schedule", func(ctx context.Context, g Guard, s named[api.ScheduleConfig]) (nothing, error) {
		return nothing{}, declaredSpace{g}.CheckSchedule(ctx, s.Name, s.Value)
	})
	callCreateAMQPQueue = declareCall("create AMQP queue", func(ctx context.Context, g Guard, q plannedQueue) (nothing, error) {
		return nothing{}, declaredSpace{g}.CreateAMQPQueue(ctx, q.Name, q.To, *q.AMQP)
	})
	callCheckNewQueue = declareCall("check new queue", func(ctx context.Context, g Guard, q plannedQueue) (nothing, error) {
		return nothing{}, declaredSpace{g}.CheckNewQueue(ctx, q.Name, q.To, q.AMQP)
	})
	callCheckQueueChange = declareCall("check queue change", func(ctx context.Context, g Guard, q plannedQueue) (nothing, error) {
		return nothing{}, declaredSpace{g}.CheckQueueChange(ctx, q.Name, q.From, q.To)
	})
	callCheckMoreQueues = declareCall("check more queues", func(ctx context.Context, g Guard, counts [3]int) (nothing, error) {
		return nothing{}, declaredSpace{g}.CheckMoreQueues(ctx, counts[0], counts[1], counts[2])
	})
	callCheckBinding = declareCall("check binding", func(ctx context.Context, g Guard, b named[api.Binding]) (nothing, error) {
		return nothing{}, declaredSpace{g}.CheckBinding(ctx, b.Name, b.Value)
	})
	callRegisterVersion = declareCall("register version", func(ctx context.Context, g Guard, v named[api.VersionDefinition]) (nothing, error) {
		return nothing{}, declaredSpace{g}.RegisterVersion(ctx, v.Name, v.Value)
	})

	callMark = declareCall("mark", func(ctx context.Context, g Guard, objects machine.Objects) (nothing, error) {
		return nothing{}, g.n.b.shard.Do(ctx, &machine.SetDeclaredOp{Marks: objects})
	})
	callUnmarked = declareCall("unmarked", func(ctx context.Context, g Guard, objects machine.Objects) (unmarked []bool, _ error) {
		err := g.n.b.shard.Read(ctx, func(v shard.View) error {
			for i := range objects {
				unmarked = append(unmarked, v.IsUnmarked(&objects[i]))
			}
			return nil
		})
		return unmarked, err
	})
)
