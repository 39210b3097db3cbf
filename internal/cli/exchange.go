package cli

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func exchangeCommand() *cobra.Command {
	cmd := family("exchange", "Manage exchanges: they route messages to queues by bindings, as in RabbitMQ",
		exchangeCreateCommand(), exchangeListCommand(), exchangeShowCommand(), exchangeBindCommand(), exchangeUnbindCommand(), exchangeDeleteCommand())
	cmd.Long = cmd.Short + ".\n\nAMQP clients name an exchange. Others publish to the topic $exchange/NAME/KEY, writing / for each . in the routing key."
	cmd.Example = `  fanlog exchange create logs --type topic
  fanlog exchange bind logs errors '*.error'
  fanlog pub '$exchange/logs/kernel/error' 'out of memory'`
	return cmd
}

func exchangeCreateCommand() *cobra.Command {
	var config jsonform.ExchangeConfig
	cmd := command("create EXCHANGE", `Create an exchange, unless it exists with these settings.

  fanlog exchange create logs --type topic --alternate unrouted`, func(s *session, args []string) error {
		return show(s, admin.EnsureExchange.HTTP(config, args[0]), func(t *table, x jsonform.Exchange) {
			t.say("exchange %q is of type %s", x.Name, x.Type)
		})
	})
	oneOf(api.ExchangeDirect, api.ExchangeFanout, api.ExchangeTopic, api.ExchangeHeaders).flag(cmd, &config.Type, "type", "how its bindings match messages (direct)")
	aText.flag(cmd, &config.Alternate, "alternate", "the exchange that gets the messages that no binding matches")
	cmd.Flags().BoolVar(&config.AutoDelete, "auto-delete", false, "delete it when its last binding is removed")
	cmd.Flags().BoolVar(&config.Internal, "internal", false, "take messages from other exchanges only")
	cmd.Flags().BoolVar(&config.Transient, "transient", false, "let AMQP clients declare it as not durable; it is kept all the same")
	cmd.Flags().BoolVar(&config.Delayed, "delayed", false, "let AMQP clients declare it as x-delayed-message")
	return cmd
}

func exchangeTable(t *table, exchanges ...jsonform.Exchange) {
	t.row("NAME", "TYPE", "BINDINGS", "ALTERNATE", "FLAGS")
	for _, x := range exchanges {
		var flags []string
		for i, set := range [...]bool{x.AutoDelete, x.Internal, x.Transient, x.Delayed} {
			if set {
				flags = append(flags, [...]string{"auto-delete", "internal", "transient", "delayed"}[i])
			}
		}
		t.row(x.Name, string(x.Type), x.Bindings, x.Alternate, strings.Join(flags, " "))
	}
}

func exchangeListCommand() *cobra.Command {
	return command("list [PREFIX]", `List the exchanges.

  fanlog exchange list`, func(s *session, args []string) error {
		return showAll(s, admin.ListExchanges.HTTP, args, func(t *table, list jsonform.ExchangeList) { exchangeTable(t, list.Exchanges...) })
	})
}

func exchangeShowCommand() *cobra.Command {
	return command("bindings EXCHANGE", `List the bindings from an exchange.

  fanlog exchange bindings logs`, func(s *session, args []string) error {
		return show(s, admin.ListBindings.HTTP(none, args[0]), func(t *table, list jsonform.BindingList) {
			t.row("TO", "KEY", "ARGUMENTS")
			for _, b := range list.Bindings {
				var arguments []byte
				if len(b.Arguments) > 0 {
					arguments, _ = json.Marshal(b.Arguments) // they have come as JSON
				}
				t.row(destinationOf(b), b.Key, string(arguments))
			}
		})
	})
}

func destinationOf(b jsonform.Binding) string {
	if b.Exchange != "" {
		return "exchange " + b.Exchange
	}
	return "queue " + b.Queue
}

func exchangeBindCommand() *cobra.Command {
	return bindingCommand("bind", `Bind a queue to an exchange.

KEY is a routing key, or for a topic exchange a pattern, in which * is one word
and # any number. A headers exchange goes by --argument instead.

  fanlog exchange bind logs errors '*.error'
  fanlog exchange bind files reports --argument x-match=all --argument format=pdf
  fanlog exchange bind logs archive '#' --to-exchange`, admin.Bind.HTTP, "bound %s to exchange %q")
}

func exchangeUnbindCommand() *cobra.Command {
	return bindingCommand("unbind", `Remove a binding. The queue keeps its messages.

  fanlog exchange unbind logs errors '*.error'`, admin.Unbind.HTTP, "%s no longer has that binding from exchange %q")
}

func bindingCommand(verb, help string, request func(jsonform.Binding, ...string) admin.HTTPRequest[admin.Nothing], sentence string) *cobra.Command {
	var toExchange bool
	var arguments []string
	cmd := command(verb+" EXCHANGE QUEUE [KEY]", help, func(s *session, args []string) error {
		b := jsonform.Binding{Queue: args[1], Key: append(args, "")[2], Arguments: api.Arguments{}}
		if toExchange {
			b.Queue, b.Exchange = "", args[1]
		}
		for _, argument := range arguments {
			name, text, paired := strings.Cut(argument, "=")
			if !paired {
				return usagef("--argument %.64q has no value: write NAME=VALUE", argument)
			}
			b.Arguments[name] = text
			if json.Valid([]byte(text)) {
				b.Arguments[name] = json.RawMessage(text)
			}
		}
		if err := checkText(b.Key); err != nil {
			return err
		}
		return say(s, request(b, args[0]), sentence, destinationOf(b), args[0])
	})
	cmd.Flags().BoolVar(&toExchange, "to-exchange", false, "QUEUE is another exchange")
	aText.list(cmd, &arguments, "argument", "NAME=VALUE to match, where the value is JSON, or else text")
	return cmd
}

func exchangeDeleteCommand() *cobra.Command {
	return confirming(command("delete EXCHANGE", `Delete an exchange, after asking if it has bindings. Its queues keep their messages.

  fanlog exchange delete logs`, func(s *session, args []string) error {
		remove := func(ifUnused bool) error {
			return s.remove(admin.DeleteExchange.HTTP(jsonform.DeleteExchangeOptions{IfUnused: ifUnused}, args[0]), "exchange", args[0])
		}
		if err := remove(true); !errors.Is(err, api.ErrNotEmpty) {
			return err
		}
		if err := s.confirm("deleting exchange %q removes its bindings", args[0]); err != nil {
			return err
		}
		return remove(false)
	}))
}
