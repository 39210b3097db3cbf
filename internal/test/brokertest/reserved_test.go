package brokertest

import (
	"testing"

	"github.com/fanlog/fanlog/api"
)

func TestReservedPrefixesAreRefusedByName(t *testing.T) {
	each(t, func(b *rig) {
		topic := b.topic("t", api.TopicConfig{})
		for _, c := range []struct {
			syntax       api.Syntax
			prefix, rest string
		}{
			{api.SyntaxSMF, "#share/", "g/a/>"}, {api.SyntaxSMF, "#noexport/", "#share/g/a"}, {api.SyntaxSMF, "#P2P/QUE/", "q"},
			{api.SyntaxSMF, "#LOG/", ">"}, {api.SyntaxAuto, "#share/", "g/a/>"}, {api.SyntaxAuto, "$share/", "g/a/#"},
			{api.SyntaxMQTT, "$share/", "g/a/#"}, {api.SyntaxMQTT, "$queue/", "a"},
		} {
			filters, named := []string{c.prefix + c.rest}, `prefix "`+c.prefix+`"`
			b.refused(errorOf(b.CreateQueue(ctx, "q", api.QueueConfig{Filters: filters, Syntax: c.syntax})), api.ErrInvalid, named)
			b.refused(errorOf(b.Subscribe(ctx, api.SubscribeConfig{Filters: filters, Syntax: c.syntax})), api.ErrInvalid, named)
			b.refused(errorOf(topic.Read(ctx, api.ReadOptions{Filters: filters, Syntax: c.syntax})), api.ErrInvalid, named)
			q := must(b.EnsureQueue(ctx, string(c.syntax), api.QueueConfig{Filters: []string{"$shared/a"}, Syntax: c.syntax}))
			b.refused(q.AddFilter(ctx, filters[0]), api.ErrInvalid, named)
			b.refused(q.Alter(ctx, func(config *api.QueueConfig) error {
				config.Filters = filters
				return nil
			}), api.ErrInvalid, named)
		}
		text := must(b.CreateQueue(ctx, "text", api.QueueConfig{Filters: []string{"#share/*"}, Syntax: api.SyntaxPrefix}))
		b.want("queues", b.publish(api.Message{Topic: "#share/g"}).Queues, 1)
		b.refused(text.Alter(ctx, func(config *api.QueueConfig) error {
			config.Syntax = api.SyntaxSMF
			return nil
		}), api.ErrInvalid, "#share/")
	})
}
