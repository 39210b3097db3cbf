package broker

import (
	"cmp"
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

var usualPorts = map[string]string{"http": "80", "https": "443"}

// mayPush checks the push that a queue is to have. It takes no right to leave one as it is, or to end it.
func (g Guard) mayPush(ctx context.Context, name string, to api.Push) error {
	if to.URL == "" {
		return nil
	}
	rights, err := g.enter()
	if err != nil {
		return err
	}
	u, err := setting.PushURL(to.URL)
	if err != nil {
		return err
	}
	refusal := rights.PushTo(u.Hostname(), cmp.Or(u.Port(), usualPorts[u.Scheme]))
	if refusal == nil {
		return nil
	}
	_, current, err := queueHandle{g.n, name}.find(g.n.b.shard.Provisional(ctx))
	from := current.Push
	if to.URL == from.URL && to.Concurrency == from.Concurrency && to.Timeout == from.Timeout && to.Secret == "" && to.Headers == nil {
		return nil
	}
	return cmp.Or(err, refusal)
}
