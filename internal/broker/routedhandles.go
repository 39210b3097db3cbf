package broker

import (
	"context"

	"github.com/fanlog/fanlog/api"
)

// These handles name nothing that must exist, so like a [routed] they may be obtained before the
// namespace is created, and find its shard at each call.
type (
	routedExchanges struct{ space routed }
	routedSchedules struct{ space routed }
	routedSchemas   struct{ space routed }
	routedGroup     struct {
		space routed
		name  string
	}
)

func (h routedGroup) Name() string { return h.name }

func (h routedGroup) Info(ctx context.Context) (api.GroupInfo, error) {
	return h.space.own().Group(h.name).Info(ctx)
}

func (h routedGroup) Consume(ctx context.Context, options api.JoinOptions, handle func(context.Context, api.Record) error) error {
	return h.space.own().Group(h.name).Consume(ctx, options, handle)
}

func (h routedGroup) Join(ctx context.Context, options api.JoinOptions) (api.Membership, error) {
	return h.space.own().Group(h.name).Join(ctx, options)
}

func (h routedGroup) Heartbeat(ctx context.Context, memberID string) (api.Membership, error) {
	return h.space.own().Group(h.name).Heartbeat(ctx, memberID)
}

func (h routedGroup) Poll(ctx context.Context, memberID string, options api.PollOptions) (api.PollResult, error) {
	return h.space.own().Group(h.name).Poll(ctx, memberID, options)
}

func (h routedGroup) Commit(ctx context.Context, memberID string, generation int64, offsets api.Offsets) error {
	return h.space.own().Group(h.name).Commit(ctx, memberID, generation, offsets)
}

func (h routedGroup) Leave(ctx context.Context, memberID string) error {
	return h.space.own().Group(h.name).Leave(ctx, memberID)
}

func (h routedGroup) Offsets(ctx context.Context) (api.Offsets, error) {
	return h.space.own().Group(h.name).Offsets(ctx)
}

func (h routedGroup) Reset(ctx context.Context, options api.ResetOptions) (api.Offsets, error) {
	return h.space.own().Group(h.name).Reset(ctx, options)
}

func (h routedExchanges) Ensure(ctx context.Context, name string, config api.ExchangeConfig) error {
	return h.space.own().Exchanges().Ensure(ctx, name, config)
}

func (h routedExchanges) Get(ctx context.Context, name string) (api.Exchange, error) {
	return h.space.own().Exchanges().Get(ctx, name)
}

func (h routedExchanges) List(ctx context.Context, page api.Page) ([]api.Exchange, error) {
	return h.space.own().Exchanges().List(ctx, page)
}

func (h routedExchanges) Delete(ctx context.Context, name string, options api.DeleteExchangeOptions) error {
	return h.space.own().Exchanges().Delete(ctx, name, options)
}

func (h routedExchanges) Bind(ctx context.Context, exchange string, binding api.Binding) error {
	return h.space.own().Exchanges().Bind(ctx, exchange, binding)
}

func (h routedExchanges) Unbind(ctx context.Context, exchange string, binding api.Binding) error {
	return h.space.own().Exchanges().Unbind(ctx, exchange, binding)
}

func (h routedExchanges) Bindings(ctx context.Context, exchange string) ([]api.Binding, error) {
	return h.space.own().Exchanges().Bindings(ctx, exchange)
}

func (h routedSchedules) Set(ctx context.Context, name string, config api.ScheduleConfig) (api.ScheduleInfo, error) {
	return h.space.own().Schedules().Set(ctx, name, config)
}

func (h routedSchedules) Get(ctx context.Context, name string) (api.ScheduleInfo, error) {
	return h.space.own().Schedules().Get(ctx, name)
}

func (h routedSchedules) List(ctx context.Context, page api.Page) ([]api.ScheduleInfo, error) {
	return h.space.own().Schedules().List(ctx, page)
}

func (h routedSchedules) Delete(ctx context.Context, name string) error {
	return h.space.own().Schedules().Delete(ctx, name)
}

func (h routedSchedules) Run(ctx context.Context, name string) (api.PublishResult, error) {
	return h.space.own().Schedules().Run(ctx, name)
}

func (h routedSchedules) Pause(ctx context.Context, name string) (api.ScheduleInfo, error) {
	return h.space.own().Schedules().Pause(ctx, name)
}

func (h routedSchedules) Resume(ctx context.Context, name string) (api.ScheduleInfo, error) {
	return h.space.own().Schedules().Resume(ctx, name)
}

func (h routedSchemas) Register(ctx context.Context, subject, schema string) (api.Schema, error) {
	return h.space.own().Schemas().Register(ctx, subject, schema)
}

func (h routedSchemas) Check(ctx context.Context, subject string, version int, schema string) ([]string, error) {
	return h.space.own().Schemas().Check(ctx, subject, version, schema)
}

func (h routedSchemas) RegisterSource(ctx context.Context, subject string, source api.SchemaSource) (api.Schema, error) {
	return h.space.own().Schemas().RegisterSource(ctx, subject, source)
}

func (h routedSchemas) CheckSource(ctx context.Context, subject string, version int, source api.SchemaSource) ([]string, error) {
	return h.space.own().Schemas().CheckSource(ctx, subject, version, source)
}

func (h routedSchemas) Source(ctx context.Context, id int) (api.SchemaSource, error) {
	return h.space.own().Schemas().Source(ctx, id)
}

func (h routedSchemas) Get(ctx context.Context, subject string, version int) (api.Schema, error) {
	return h.space.own().Schemas().Get(ctx, subject, version)
}

func (h routedSchemas) ByID(ctx context.Context, id int) (api.Schema, error) {
	return h.space.own().Schemas().ByID(ctx, id)
}

func (h routedSchemas) Subjects(ctx context.Context) ([]string, error) {
	return h.space.own().Schemas().Subjects(ctx)
}

func (h routedSchemas) Versions(ctx context.Context, subject string) ([]int, error) {
	return h.space.own().Schemas().Versions(ctx, subject)
}

func (h routedSchemas) DeleteVersion(ctx context.Context, subject string, version int) error {
	return h.space.own().Schemas().DeleteVersion(ctx, subject, version)
}

func (h routedSchemas) DeleteSubject(ctx context.Context, subject string) ([]int, error) {
	return h.space.own().Schemas().DeleteSubject(ctx, subject)
}

func (h routedSchemas) Config(ctx context.Context, subject string) (api.SchemaConfig, error) {
	return h.space.own().Schemas().Config(ctx, subject)
}

func (h routedSchemas) SetConfig(ctx context.Context, subject string, config api.SchemaConfig) error {
	return h.space.own().Schemas().SetConfig(ctx, subject, config)
}
