package resp

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func (c *conn) readTopic(a *arguments) error {
	t, err := c.namespace(a).Topic(c.server.broker.Provisional(c.ctx()), a.string())
	options := value[jsonform.ReadOptions, api.ReadOptions](a)
	if err := cmp.Or(err, a.finish()); err != nil {
		return err
	}
	var page api.ReadPage
	c.waiting(options.Wait, func(ctx context.Context) { page, err = t.Read(ctx, options) })
	if err != nil {
		return err
	}
	w := c.reply()
	w.Array(2)
	w.Records(page.Messages)
	w.Int(page.NextOffset)
	return nil
}

func (c *conn) poll(a *arguments) error {
	g, member, options := c.namespace(a).Group(a.string()), a.string(), value[jsonform.PollOptions, api.PollOptions](a)
	err := a.finish()
	if err != nil {
		return err
	}
	var result api.PollResult
	c.waiting(options.Wait, func(ctx context.Context) { result, err = g.Poll(ctx, member, options) })
	if err != nil {
		return err
	}
	records := result.Messages
	result.Messages = nil
	rest, err := json.Marshal(jsonform.From[jsonform.PollResult](result))
	if err != nil {
		return err
	}
	w := c.reply()
	w.Array(2)
	w.Records(records)
	w.Bulk(rest)
	return nil
}
