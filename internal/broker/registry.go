package broker

import (
	"context"
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/schemas"
	"github.com/fanlog/fanlog/internal/rules/registry"
)

// Registry is a namespace's schemas as one client may use them. It may read the subjects of the
// topics that it may see, and what those refer to. It may change those of the topics that it
// manages, since a schema binds every publisher.
//
// Where a method takes "deleted", it then also finds the versions that are only marked so.
type Registry struct{ g Guard }

// Registry has more than [Guard.Schemas], for Confluent's API.
func (g Guard) Registry() Registry { return Registry{g} }

func fromRegistry[T any](ctx context.Context, r Registry, read func(*schemas.Registry) (T, error)) (T, error) {
	return fromCatalog(ctx, r.g.n, func(n machine.Namespace) (T, error) { return read(n.Schemas()) })
}

// judge asks about a subject's own name, and then about the topic that it is for.
func (r Registry) judge(ctx context.Context, subject string, may func(topic string) error) error {
	refusal := may(subject)
	if !errors.Is(refusal, api.ErrForbidden) || r.g.MayEnter() != nil {
		return refusal
	}
	topic, err := fromRegistry(ctx, r, func(s *schemas.Registry) (string, error) { return s.Topic(subject), nil })
	if err == nil && topic != subject && may(topic) == nil {
		return nil
	}
	return refusal
}

func (r Registry) maySee(ctx context.Context, subject string) error {
	return r.judge(ctx, subject, r.g.MaySee)
}

// mayRead also allows a version that a schema which the client may see cannot do without.
func (r Registry) mayRead(ctx context.Context, subject string, version int) error {
	refusal := r.maySee(ctx, subject)
	if !errors.Is(refusal, api.ErrForbidden) || r.g.MayEnter() != nil {
		return refusal
	}
	topics, err := fromRegistry(ctx, r, func(s *schemas.Registry) ([]string, error) { return s.Dependents(subject, version), nil })
	if err == nil && slices.ContainsFunc(topics, func(topic string) bool { return r.g.MaySee(topic) == nil }) {
		return nil
	}
	return refusal
}

// Get returns a version, or the [api.Latest].
func (r Registry) Get(ctx context.Context, subject string, version int, deleted bool) (registry.Version, error) {
	if err := r.mayRead(ctx, subject, version); err != nil {
		return registry.Version{}, err
	}
	return fromRegistry(ctx, r, func(s *schemas.Registry) (registry.Version, error) { return s.Get(subject, version, deleted) })
}

// Versions returns those of a subject.
func (r Registry) Versions(ctx context.Context, subject string, deleted bool) ([]registry.Version, error) {
	if err := r.maySee(ctx, subject); err != nil {
		return nil, err
	}
	return fromRegistry(ctx, r, func(s *schemas.Registry) ([]registry.Version, error) { return s.Versions(subject, deleted) })
}

// WithID returns at least one version, or an error.
func (r Registry) WithID(ctx context.Context, id int) ([]registry.Version, error) {
	rights, err := r.g.enter()
	if err != nil {
		return nil, err
	}
	found, err := fromRegistry(ctx, r, func(s *schemas.Registry) ([]registry.Version, error) { return s.WithID(id) })
	found = slices.DeleteFunc(found, func(v registry.Version) bool { return r.mayRead(ctx, v.Subject, v.Version) != nil })
	if len(found) == 0 && (err == nil || (!rights.IsAdmin() && errors.Is(err, api.ErrNotFound))) {
		return nil, api.ErrForbidden.Withf("schema %d is not of a topic that role %q may use, if it exists at all: ask an admin", id, rights.Name())
	}
	return found, err
}

// Compiled returns a version as it is ready for use.
func (r Registry) Compiled(ctx context.Context, v registry.Version) (registry.Compiled, error) {
	if err := r.mayRead(ctx, v.Subject, v.Version); err != nil {
		return nil, err
	}
	var compile func() (registry.Compiled, error)
	footprint, err := fromRegistry(ctx, r, func(s *schemas.Registry) (footprint int, err error) {
		compile, footprint, err = s.Compiler(v.ID)
		return footprint, err
	})
	if err != nil {
		return nil, err
	}
	if err := budget.From(ctx).Need(ctx, footprint); err != nil {
		return nil, err
	}
	return compile()
}

// Subjects names those that have a version.
func (r Registry) Subjects(ctx context.Context, deleted bool) ([]string, error) {
	if err := r.g.MayEnter(); err != nil {
		return nil, err
	}
	subjects, err := fromRegistry(ctx, r, func(s *schemas.Registry) ([]string, error) { return s.Subjects(deleted), nil })
	return slices.DeleteFunc(subjects, func(subject string) bool { return r.maySee(r.g.n.b.shard.Provisional(ctx), subject) != nil }), err
}

// Referrers returns the versions that refer to one, deleted or not.
func (r Registry) Referrers(ctx context.Context, subject string, version int) ([]registry.Version, error) {
	if err := r.maySee(ctx, subject); err != nil {
		return nil, err
	}
	found, err := fromRegistry(ctx, r, func(s *schemas.Registry) ([]registry.Version, error) { return s.Referrers(subject, version) })
	return slices.DeleteFunc(found, func(v registry.Version) bool { return r.maySee(r.g.n.b.shard.Provisional(ctx), v.Subject) != nil }), err
}

// Settings returns those in force for a subject; for "", those of the subjects that have none.
func (r Registry) Settings(ctx context.Context, subject string) (registry.Settings, error) {
	err := r.g.MayEnter()
	if subject != "" {
		err = r.maySee(ctx, subject)
	}
	if err != nil {
		return registry.Settings{}, err
	}
	return fromRegistry(ctx, r, func(s *schemas.Registry) (registry.Settings, error) { return s.Settings(subject), nil })
}
