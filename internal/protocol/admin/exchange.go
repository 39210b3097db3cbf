package admin

import (
	"errors"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// The calls on exchanges and their bindings.
var (
	ListExchanges = declareList[jsonform.ExchangeList]("listExchanges", "List the exchanges",
		"GET /exchanges", "FL.EXCHANGE.LIST namespace [page]",
		func(r *Request, page api.Page) ([]api.Exchange, error) { return r.Broker.Exchanges().List(r.Ctx, page) },
		func(x api.Exchange) string { return x.Name })

	ShowExchange = declare[Nothing, jsonform.Exchange]("showExchange", "Describe an exchange",
		"GET /exchanges/{exchange}", "FL.EXCHANGE.INFO namespace exchange",
		func(r *Request, _ Nothing) (api.Exchange, error) { return r.Broker.Exchanges().Get(r.Ctx, r.name()) })

	EnsureExchange = declare[jsonform.ExchangeConfig, jsonform.Exchange]("ensureExchange", "Create an exchange, unless it exists with these settings",
		"PUT /exchanges/{exchange}", "FL.EXCHANGE.ENSURE namespace exchange settings", ensureExchange, MayCreate, Repeatable)

	DeleteExchange = declare[jsonform.DeleteExchangeOptions, Nothing]("deleteExchange", "Delete an exchange, with the bindings from it and to it",
		"DELETE /exchanges/{exchange}", "FL.EXCHANGE.DELETE namespace exchange [options]",
		func(r *Request, options api.DeleteExchangeOptions) (Nothing, error) {
			return done(r.Broker.Exchanges().Delete(r.Ctx, r.name(), options))
		})

	ListBindings = declare[Nothing, jsonform.BindingList]("listBindings", "List the bindings from an exchange",
		"GET /exchanges/{exchange}/bindings", "FL.EXCHANGE.BINDINGS namespace exchange",
		func(r *Request, _ Nothing) ([]api.Binding, error) {
			return r.Broker.Exchanges().Bindings(r.Ctx, r.name())
		})

	Bind = declare[jsonform.Binding, Nothing]("bind", "Bind a queue or another exchange to an exchange",
		"POST /exchanges/{exchange}/bind", "FL.EXCHANGE.BIND namespace exchange binding",
		func(r *Request, b api.Binding) (Nothing, error) {
			return done(r.Broker.Exchanges().Bind(r.Ctx, r.name(), b))
		}, Repeatable)

	Unbind = declare[jsonform.Binding, Nothing]("unbind", "Remove a binding",
		"POST /exchanges/{exchange}/unbind", "FL.EXCHANGE.UNBIND namespace exchange binding",
		func(r *Request, b api.Binding) (Nothing, error) {
			return done(r.Broker.Exchanges().Unbind(r.Ctx, r.name(), b))
		}, Repeatable)
)

func ensureExchange(r *Request, config api.ExchangeConfig) (api.Exchange, error) {
	exchanges := r.Broker.Exchanges()
	_, err := exchanges.Get(r.Host.Provisional(r.Ctx), r.name())
	r.Created = errors.Is(err, api.ErrNotFound)
	if err := exchanges.Ensure(r.Ctx, r.name(), config); err != nil {
		return api.Exchange{}, err
	}
	return exchanges.Get(r.Ctx, r.name())
}
