package broker

import (
	"context"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/registry"
)

// schemasGuard is the part of a [Registry] that package api has. That checks the rights.
type schemasGuard struct{ r Registry }

// Schemas implements [api.Broker].
func (g Guard) Schemas() api.Schemas { return schemasGuard{g.Registry()} }

func (s schemasGuard) Register(ctx context.Context, subject, text string) (api.Schema, error) {
	return s.r.Register(ctx, subject, registry.Submission{SchemaSource: api.SchemaSource{Schema: text}})
}

func (s schemasGuard) RegisterSource(ctx context.Context, subject string, source api.SchemaSource) (api.Schema, error) {
	return s.r.Register(ctx, subject, registry.Submission{SchemaSource: source, Confluent: true})
}

func (s schemasGuard) Check(ctx context.Context, subject string, version int, text string) ([]string, error) {
	return s.CheckSource(ctx, subject, version, api.SchemaSource{Schema: text})
}

func (s schemasGuard) CheckSource(ctx context.Context, subject string, version int, source api.SchemaSource) ([]string, error) {
	if version == api.Latest {
		return s.r.CheckAll(ctx, subject, source)
	}
	return s.r.Check(ctx, subject, version, source)
}

func (s schemasGuard) Get(ctx context.Context, subject string, version int) (api.Schema, error) {
	v, err := s.r.Get(ctx, subject, version, false)
	return v.Plain(), err
}

func (s schemasGuard) ByID(ctx context.Context, id int) (api.Schema, error) {
	found, err := s.r.WithID(ctx, id)
	if err != nil {
		return api.Schema{}, err
	}
	return found[0].Plain(), nil
}

func (s schemasGuard) Source(ctx context.Context, id int) (api.SchemaSource, error) {
	found, err := s.r.WithID(ctx, id)
	if err != nil {
		return api.SchemaSource{}, err
	}
	source := found[0].SchemaSource
	source.References = slices.Clone(source.References)
	return source, nil
}

func (s schemasGuard) Subjects(ctx context.Context) ([]string, error) {
	return s.r.Subjects(ctx, false)
}

func (s schemasGuard) Versions(ctx context.Context, subject string) (numbers []int, _ error) {
	versions, err := s.r.Versions(ctx, subject, false)
	for _, v := range versions {
		numbers = append(numbers, v.Version)
	}
	return numbers, err
}

func (s schemasGuard) DeleteVersion(ctx context.Context, subject string, version int) error {
	_, err := s.r.DeleteVersion(ctx, subject, version, registry.Outright)
	return err
}

func (s schemasGuard) DeleteSubject(ctx context.Context, subject string) ([]int, error) {
	return s.r.DeleteSubject(ctx, subject, registry.Outright)
}

func (s schemasGuard) Config(ctx context.Context, subject string) (api.SchemaConfig, error) {
	settings, err := s.r.Settings(ctx, subject)
	return settings.SchemaConfig, err
}

func (s schemasGuard) SetConfig(ctx context.Context, subject string, config api.SchemaConfig) error {
	return s.r.SetConfig(ctx, subject, config)
}
