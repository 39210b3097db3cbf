package client

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
)

type exchanges struct{ remote }

func (r remote) Exchanges() api.Exchanges { return exchanges{r} }

func (x exchanges) Ensure(ctx context.Context, name string, config api.ExchangeConfig) error {
	_, err := fetch(ctx, x.remote, admin.EnsureExchange.RESP(config, name))
	return err
}

func (x exchanges) Get(ctx context.Context, name string) (api.Exchange, error) {
	return fetch(ctx, x.remote, admin.ShowExchange.RESP(none, name))
}

func (x exchanges) List(ctx context.Context, page api.Page) ([]api.Exchange, error) {
	return fetch(ctx, x.remote, admin.ListExchanges.RESP(page))
}

func (x exchanges) Delete(ctx context.Context, name string, options api.DeleteExchangeOptions) error {
	return x.run(ctx, admin.DeleteExchange.RESP(options, name))
}

func (x exchanges) Bind(ctx context.Context, exchange string, binding api.Binding) error {
	return x.run(ctx, admin.Bind.RESP(binding, exchange))
}

func (x exchanges) Unbind(ctx context.Context, exchange string, binding api.Binding) error {
	return x.run(ctx, admin.Unbind.RESP(binding, exchange))
}

func (x exchanges) Bindings(ctx context.Context, exchange string) ([]api.Binding, error) {
	return fetch(ctx, x.remote, admin.ListBindings.RESP(none, exchange))
}
