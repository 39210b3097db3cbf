package client

import (
	"context"
	"strconv"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

type schemas struct{ remote }

func (r remote) Schemas() api.Schemas { return schemas{r} }

func (s schemas) Register(ctx context.Context, subject, schema string) (api.Schema, error) {
	return fetch(ctx, s.remote, admin.RegisterSchema.RESP(schema, subject))
}

func (s schemas) RegisterSource(ctx context.Context, subject string, source api.SchemaSource) (api.Schema, error) {
	return plainSchema(fetch(ctx, s.remote, admin.RegisterSource.RESP(source, subject)))
}

func (s schemas) Check(ctx context.Context, subject string, version int, schema string) ([]string, error) {
	return incompatibilities(fetch(ctx, s.remote, admin.CheckSchema.RESP(schema, subject, strconv.Itoa(version))))
}

func (s schemas) CheckSource(ctx context.Context, subject string, version int, source api.SchemaSource) ([]string, error) {
	return incompatibilities(fetch(ctx, s.remote, admin.CheckSource.RESP(source, subject, strconv.Itoa(version))))
}

func incompatibilities(check jsonform.SchemaCheck, err error) ([]string, error) {
	if err != nil || check.IsCompatible {
		return nil, err
	}
	return check.Messages, nil
}

func (s schemas) Get(ctx context.Context, subject string, version int) (api.Schema, error) {
	return plainSchema(fetch(ctx, s.remote, admin.ShowVersion.RESP(none, subject, strconv.Itoa(version))))
}

func (s schemas) ByID(ctx context.Context, id int) (api.Schema, error) {
	return plainSchema(fetch(ctx, s.remote, admin.ShowSchema.RESP(none, strconv.Itoa(id))))
}

func plainSchema(shape jsonform.Schema, err error) (api.Schema, error) {
	if err != nil {
		return api.Schema{}, err
	}
	return jsonform.API[api.Schema](shape)
}

func (s schemas) Source(ctx context.Context, id int) (api.SchemaSource, error) {
	shape, err := fetch(ctx, s.remote, admin.ShowSchema.RESP(none, strconv.Itoa(id)))
	if err != nil {
		return api.SchemaSource{}, err
	}
	return jsonform.API[api.SchemaSource](jsonform.NewSchema{Schema: jsonform.SchemaText(shape.Schema), Type: shape.SchemaType, References: shape.References})
}

func (s schemas) Subjects(ctx context.Context) ([]string, error) {
	return fetch(ctx, s.remote, admin.ListSubjects.RESP(none))
}

func (s schemas) Versions(ctx context.Context, subject string) ([]int, error) {
	return fetch(ctx, s.remote, admin.ListVersions.RESP(none, subject))
}

func (s schemas) DeleteVersion(ctx context.Context, subject string, version int) error {
	return s.run(ctx, admin.DeleteVersion.RESP(none, subject, strconv.Itoa(version)))
}

func (s schemas) DeleteSubject(ctx context.Context, subject string) ([]int, error) {
	return fetch(ctx, s.remote, admin.DeleteSubject.RESP(none, subject))
}

func (s schemas) Config(ctx context.Context, subject string) (api.SchemaConfig, error) {
	return fetch(ctx, s.remote, admin.ShowSchemaConfig.RESP(none, subject))
}

func (s schemas) SetConfig(ctx context.Context, subject string, config api.SchemaConfig) error {
	return s.run(ctx, admin.SetSchemaConfig.RESP(config, subject))
}
