package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/cli/remote"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// addSelectionFlags adds those that narrow what filters match.
func addSelectionFlags(cmd *cobra.Command, to *jsonform.Selection) {
	addSyntaxFlag(cmd, &to.Syntax)
	aHeader.list(cmd, &to.Headers, "header,H", "only messages with this header")
	addWhereFlag(cmd, &to.Where)
}

// aSelector refuses an empty one, which an unset variable of a script would leave to select everything.
var aSelector = kind[string]{name: "selector", parse: func(text string) (string, error) {
	if text == "" {
		return "", errors.New("it is empty")
	}
	return text, checkText(text)
}}

func addWhereFlag(cmd *cobra.Command, to *string) {
	aSelector.flag(cmd, to, "where", `only messages that meet this, such as "region = 'eu' AND amount > 100"`)
}

// sub holds the flags of "fanlog sub".
type sub struct {
	query jsonform.SubscribeQuery
	limit int

	printed int
}

func subCommand() *cobra.Command {
	var c sub
	cmd := command("sub FILTER...", `Print messages as they are published.

Nothing is stored for a subscription: to miss nothing, use a queue. In a filter,
* or + is one level, a last # is any number of them, and a first ! excludes.
Put filters in quotes, or the shell will read them first.

  fanlog sub 'orders/#'
  fanlog sub 'orders/*/created' '!orders/test/#' --header tier:gold
  fanlog sub 'logs/#' -o raw | grep ERROR`, c.run)
	cmd.Aliases, cmd.Annotations = []string{"subscribe"}, printsValues
	addSelectionFlags(cmd, &c.query.Selection)
	aText.flag(cmd, &c.query.ExcludeFrom, "exclude-from", "leave out the messages published with this --from")
	aNumber.flag(cmd, &c.limit, "limit", "exit after so many messages")
	return cmd
}

func (c *sub) run(s *session, filters []string) error {
	c.query.Filters = filters
	subscription, err := s.client.Subscribe(s.ctx, c.query)
	if err != nil {
		return s.unlessStopped(err)
	}
	note("subscribed to %s", strings.Join(filters, " "))
	for {
		if err := c.print(s, subscription); !errors.Is(err, api.ErrUnavailable) || !s.client.AwaitReady(s.ctx) {
			return s.unlessStopped(err)
		}
		err := s.acrossFailover(s.ctx, func() (err error) {
			subscription, err = s.client.Subscribe(s.ctx, c.query)
			return err
		})
		if err != nil {
			return s.unlessStopped(fmt.Errorf("the server ended the subscription, and it cannot be made again: %w", err))
		}
		note("warning: subscribed again after a disconnect, and missed what was published meanwhile")
	}
}

// print closes the subscription, and returns nil only at the limit.
func (c *sub) print(s *session, subscription *remote.Subscription) error {
	defer subscription.Close()
	for c.limit == 0 || c.printed < c.limit {
		event, err := subscription.Next()
		if err != nil {
			return err
		}
		if event.Dropped > 0 {
			note("warning: missed %s by reading too slowly: use a queue to miss nothing", plural.Count(event.Dropped, "message"))
			continue
		}
		if err := s.message(event.Record); err != nil {
			return err
		}
		c.printed++
	}
	return nil
}
