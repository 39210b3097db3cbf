package broker

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/schemas"
	"github.com/fanlog/fanlog/internal/rules/route"
)

// schemasHandle is the API's handle on a namespace's registry.
type schemasHandle struct{ namespace }

func (n namespace) Schemas() api.Schemas { return schemasHandle{n} }

func (h schemasHandle) checkSubject(name string) error {
	if err := h.b.checkName("subject", name); err != nil {
		return err
	}
	return route.CheckTopic(name, h.b.options.Limits)
}

func readSchemas[T any](ctx context.Context, h schemasHandle, read func(*schemas.Registry) (T, error)) (found T, err error) {
	err = h.lookup(ctx, func(s machine.Namespace) error {
		found, err = read(s.Schemas())
		return err
	})
	return found, err
}

func (h schemasHandle) Get(ctx context.Context, name string, version int) (api.Schema, error) {
	return readSchemas(ctx, h, func(r *schemas.Registry) (api.Schema, error) { return r.Get(name, version) })
}

func (h schemasHandle) ByID(ctx context.Context, id int) (api.Schema, error) {
	return readSchemas(ctx, h, func(r *schemas.Registry) (api.Schema, error) { return r.ByID(id) })
}

func (h schemasHandle) Subjects(ctx context.Context) ([]string, error) {
	return readSchemas(ctx, h, func(r *schemas.Registry) ([]string, error) { return r.Subjects(), nil })
}

func (h schemasHandle) Versions(ctx context.Context, name string) ([]int, error) {
	return readSchemas(ctx, h, func(r *schemas.Registry) ([]int, error) { return r.Versions(name) })
}

func (h schemasHandle) Config(ctx context.Context, name string) (api.SchemaConfig, error) {
	return readSchemas(ctx, h, func(r *schemas.Registry) (api.SchemaConfig, error) { return r.Config(name), nil })
}

// place compiles a schema, and looks it up behind a version of its subject.
func (h schemasHandle) place(ctx context.Context, name string, version int, text string) (*schemas.Candidate, error) {
	if err := h.checkSubject(name); err != nil {
		return nil, err
	}
	c, err := schemas.NewCandidate(text)
	if err != nil {
		return nil, err
	}
	return c, h.lookup(ctx, func(s machine.Namespace) error { return c.PlaceAfter(s.Schemas(), name, version) })
}

func (h schemasHandle) Check(ctx context.Context, name string, version int, text string) ([]string, error) {
	c, err := h.place(ctx, name, version, text)
	if err != nil {
		return nil, err
	}
	return c.Incompatibilities()
}

func (h schemasHandle) Register(ctx context.Context, name, text string) (api.Schema, error) {
	for {
		c, err := h.place(ctx, name, api.Latest, text)
		if err != nil {
			return api.Schema{}, err
		}
		if same, ok := c.Registered(); ok {
			return same, nil
		}
		ref, err := h.ref()
		if err := cmp.Or(err, c.Judge()); err != nil {
			return api.Schema{}, err
		}
		call, err := h.b.shard.ProposeMessages(ctx, &machine.RegisterSchemaOp{Namespace: ref, Registration: c.Registration(name, text)}, len(text), nil)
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

func (h schemasHandle) DeleteVersion(ctx context.Context, name string, version int) error {
	if err := h.checkSubject(name); err != nil {
		return err
	}
	return h.b.shard.Do(ctx, &machine.DeleteSchemaOp{Namespace: h.name, Subject: name, Version: version})
}

func (h schemasHandle) DeleteSubject(ctx context.Context, name string) ([]int, error) {
	if err := h.checkSubject(name); err != nil {
		return nil, err
	}
	result, err := h.b.shard.Ask(ctx, &machine.DeleteSchemaOp{Namespace: h.name, Subject: name, Whole: true})
	if err != nil {
		return nil, err
	}
	return result.Versions, nil
}

var compatibilities = []api.Compatibility{"", api.CompatibilityNone, api.CompatibilityBackward, api.CompatibilityForward, api.CompatibilityFull}

func (h schemasHandle) SetConfig(ctx context.Context, name string, config api.SchemaConfig) error {
	ref, err := h.ref()
	if err == nil && name != "" {
		err = h.checkSubject(name)
	}
	if err != nil {
		return err
	}
	mode := slices.Index(compatibilities, config.Compatibility)
	if mode < 0 {
		return api.ErrInvalid.Withf("compatibility cannot be %.64q: use one of none, backward, forward, full", config.Compatibility)
	}
	config.Compatibility = compatibilities[mode] // and not the caller's memory
	return h.b.shard.Do(ctx, &machine.ConfigureSchemasOp{Namespace: ref, Subject: strings.Clone(name), Config: config})
}
