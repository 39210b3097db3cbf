package resp

import (
	"cmp"
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/cause"
	"github.com/fanlog/fanlog/internal/broker/inspect"
)

func (c *conn) publishRequest(a *arguments) error {
	s := newScratch()
	defer s.recycle()
	namespace := c.namespace(a)
	a.messages(s)
	timeout := cmp.Or(a.duration(), api.DefaultRequestTimeout)
	if len(s.messages) != 1 || timeout < 0 {
		a.fail("a request is one message, and its timeout is not negative")
	}
	err := a.finish()
	if err != nil {
		return err
	}
	var reply api.Record
	c.watching(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		reply, err = namespace.Request(ctx, s.messages[0])
	})
	if err != nil {
		return err
	}
	if err := c.request.Need(c.ctx(), inspect.PageBytes(&reply)); err != nil {
		return cause.OutcomeUnknown(err)
	}
	c.reply().Records([]api.Record{reply})
	return nil
}
