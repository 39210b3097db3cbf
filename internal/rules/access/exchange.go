package access

import (
	"cmp"

	"github.com/fanlog/fanlog/api"
)

func checkExchanges(x *api.ExchangeRights) error {
	return cmp.Or(checkNames("exchanges.declare", x.Declare), checkNames("exchanges.publish", x.Publish), checkNames("exchanges.bind", x.Bind))
}

// DeclareExchange checks the name of one that is to be created or deleted.
func (r *Rights) DeclareExchange(name string) error {
	return r.checkExchange("declare", r.config.Exchanges.Declare, name)
}

// PublishExchange checks the name of one that is to get messages.
func (r *Rights) PublishExchange(name string) error {
	return r.checkExchange("publish", r.config.Exchanges.Publish, name)
}

// BindExchange checks the name of one whose messages are to be had.
func (r *Rights) BindExchange(name string) error {
	return r.checkExchange("bind", r.config.Exchanges.Bind, name)
}

// SeeExchange checks that the client has some use of an exchange. All have of [api.TopicExchange].
func (r *Rights) SeeExchange(name string) error {
	if x := &r.config.Exchanges; name == api.TopicExchange || r.covers(x.Publish, name) || r.covers(x.Bind, name) {
		return nil
	}
	return r.DeclareExchange(name)
}

func (r *Rights) checkExchange(use string, patterns []string, name string) error {
	if r.covers(patterns, name) {
		return nil
	}
	return api.ErrForbidden.Withf("exchange %.256q is not among the exchanges.%s of role %q: use one that is, or have an admin add it", name, use, r.name)
}
