package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/schemas"
	"github.com/fanlog/fanlog/internal/rules/route"
)

// schemasGuard lets a client read the subjects that it may see. Only admins
// change them, since a schema binds every publisher.
type schemasGuard struct{ g Guard }

// Schemas implements [api.Broker].
func (g Guard) Schemas() api.Schemas { return schemasGuard{g} }

func (s schemasGuard) mayChange() error { return s.g.who.Administer("change schemas") }

func (s schemasGuard) Get(ctx context.Context, subject string, version int) (api.Schema, error) {
	if err := s.g.MaySee(subject); err != nil {
		return api.Schema{}, err
	}
	return fromCatalog(ctx, s.g.n, func(n machine.Namespace) (api.Schema, error) { return n.Schemas().Get(subject, version) })
}

func (s schemasGuard) ByID(ctx context.Context, id int) (api.Schema, error) {
	rights, err := s.g.enter()
	if err != nil {
		return api.Schema{}, err
	}
	schema, err := fromCatalog(ctx, s.g.n, func(n machine.Namespace) (api.Schema, error) { return n.Schemas().ByID(id) })
	if !rights.IsAdmin() && (errors.Is(err, api.ErrNotFound) || (err == nil && s.g.MaySee(schema.Subject) != nil)) {
		return api.Schema{}, api.ErrForbidden.Withf("schema %d is not of a topic that role %q may use, if it exists at all: ask an admin", id, rights.Name())
	}
	return schema, err
}

func (s schemasGuard) Subjects(ctx context.Context) ([]string, error) {
	if err := s.g.MayEnter(); err != nil {
		return nil, err
	}
	subjects, err := fromCatalog(ctx, s.g.n, func(n machine.Namespace) ([]string, error) { return n.Schemas().Subjects(), nil })
	return slices.DeleteFunc(subjects, func(subject string) bool { return s.g.MaySee(subject) != nil }), err
}

func (s schemasGuard) Versions(ctx context.Context, subject string) ([]int, error) {
	if err := s.g.MaySee(subject); err != nil {
		return nil, err
	}
	return fromCatalog(ctx, s.g.n, func(n machine.Namespace) ([]int, error) { return n.Schemas().Versions(subject) })
}

func (s schemasGuard) Config(ctx context.Context, subject string) (api.SchemaConfig, error) {
	err := s.g.MayEnter()
	if subject != "" {
		err = s.g.MaySee(subject)
	}
	if err != nil {
		return api.SchemaConfig{}, err
	}
	return fromCatalog(ctx, s.g.n, func(n machine.Namespace) (api.SchemaConfig, error) { return n.Schemas().Config(subject), nil })
}

func (s schemasGuard) checkSubject(name string) error {
	return cmp.Or(s.g.n.b.checkName("subject", name), route.CheckTopic(name, s.g.n.b.options.Limits))
}

// place compiles a schema, and looks it up behind a version of its subject.
func (s schemasGuard) place(ctx context.Context, name string, version int, text string) (*schemas.Candidate, error) {
	if err := s.checkSubject(name); err != nil {
		return nil, err
	}
	c, err := schemas.NewCandidate(text)
	if err != nil {
		return nil, err
	}
	return c, s.g.n.lookup(ctx, func(n machine.Namespace) error { return c.PlaceAfter(n.Schemas(), name, version) })
}

func (s schemasGuard) Check(ctx context.Context, name string, version int, text string) ([]string, error) {
	if err := s.g.MaySee(name); err != nil {
		return nil, err
	}
	c, err := s.place(ctx, name, version, text)
	if err != nil {
		return nil, err
	}
	return c.Incompatibilities()
}

func (s schemasGuard) Register(ctx context.Context, name, text string) (api.Schema, error) {
	if err := s.mayChange(); err != nil {
		return api.Schema{}, err
	}
	for {
		c, err := s.place(ctx, name, api.Latest, text)
		if err != nil {
			return api.Schema{}, err
		}
		if same, ok := c.Registered(); ok {
			return same, nil
		}
		ref, err := s.g.n.ref()
		if err := cmp.Or(err, c.Judge()); err != nil {
			return api.Schema{}, err
		}
		call, err := s.g.n.b.shard.ProposeMessages(ctx, &machine.RegisterSchemaOp{Namespace: ref, Registration: c.Registration(name, text)}, len(text), 0, nil)
		if err != nil {
			return api.Schema{}, err
		}
		if result, err := call.Wait(ctx); err == nil {
			return *result.Schema, nil
		} else if !machine.IsStale(err) {
			return api.Schema{}, err
		}
	}
}

func (s schemasGuard) DeleteVersion(ctx context.Context, name string, version int) error {
	if err := cmp.Or(s.mayChange(), s.checkSubject(name)); err != nil {
		return err
	}
	return s.g.n.b.shard.Do(ctx, &machine.DeleteSchemaOp{Namespace: s.g.n.name, Subject: name, Version: version})
}

func (s schemasGuard) DeleteSubject(ctx context.Context, name string) ([]int, error) {
	if err := cmp.Or(s.mayChange(), s.checkSubject(name)); err != nil {
		return nil, err
	}
	result, err := s.g.n.b.shard.Ask(ctx, &machine.DeleteSchemaOp{Namespace: s.g.n.name, Subject: name, Whole: true})
	if err != nil {
		return nil, err
	}
	return result.Versions, nil
}

var compatibilities = []api.Compatibility{"", api.CompatibilityNone, api.CompatibilityBackward, api.CompatibilityForward, api.CompatibilityFull}

func (s schemasGuard) SetConfig(ctx context.Context, name string, config api.SchemaConfig) error {
	ref, err := s.g.n.ref()
	if err == nil && name != "" {
		err = s.checkSubject(name)
	}
	if err := cmp.Or(s.mayChange(), err); err != nil {
		return err
	}
	mode := slices.Index(compatibilities, config.Compatibility)
	if mode < 0 {
		return api.ErrInvalid.Withf("compatibility cannot be %.64q: use one of none, backward, forward, full", config.Compatibility)
	}
	config.Compatibility = compatibilities[mode] // and not the caller's memory
	return s.g.n.b.shard.Do(ctx, &machine.ConfigureSchemasOp{Namespace: ref, Subject: strings.Clone(name), Config: config})
}
