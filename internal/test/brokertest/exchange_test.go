package brokertest

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
)

// takeValues completes all of a queue's messages, and checks their values.
func (q *mailbox) takeValues(want string) {
	q.b.t.Helper()
	deliveries := must(q.Pull(ctx, api.PullOptions{Limit: api.MaxPull}))
	var values []string
	for _, d := range deliveries {
		values = append(values, string(d.Value))
	}
	q.b.want("values in "+q.Name(), strings.Join(values, " "), want)
	q.complete(deliveries...)
}

func TestExchangesRouteByTheirBindings(t *testing.T) {
	each(t, func(b *rig) {
		errors, files, x := b.queue("errors", api.QueueConfig{}), b.queue("files", api.QueueConfig{}), b.Exchanges()
		logs := api.ExchangeConfig{Type: api.ExchangeTopic, Alternate: "amq.match"}
		check(x.Ensure(ctx, "logs", logs))
		check(x.Ensure(ctx, "logs", logs))
		b.refused(x.Ensure(ctx, "logs", api.ExchangeConfig{}), api.ErrConfigMismatch, "alternate, type")
		b.refused(x.Ensure(ctx, "amq.mine", api.ExchangeConfig{}), api.ErrInvalid, "prefix")
		b.refused(x.Bind(ctx, "logs", api.Binding{Queue: "missing"}), api.ErrNotFound, "missing")
		check(x.Bind(ctx, "logs", api.Binding{Queue: "errors", Key: "#.error.#"}))
		check(x.Bind(ctx, "amq.match", api.Binding{Queue: "files", Arguments: api.Arguments{"pages": 2, "format": "pdf"}}))
		b.want("exchanges", must(x.List(ctx, api.Page{After: "amq.topic"})), []api.Exchange{{Name: "logs", ExchangeConfig: logs, Bindings: 1}})
		b.want("arguments", string(must(json.Marshal(must(x.Bindings(ctx, "amq.match"))[0].Arguments))), `{"format":"pdf","pages":2}`)

		results := must(b.PublishBatch(ctx, []api.Message{
			{Topic: "$exchange/logs/kernel/error", Value: []byte("a")},
			{Topic: "$exchange/logs/print", Value: []byte("b"), Headers: api.Headers{{Key: "pages", Value: "2"}, {Key: "format", Value: "pdf"}}},
			{Topic: "$exchange/logs/print", Value: []byte("c")},
		}))
		b.want("stored", []bool{results[1].Stored, results[2].Stored}, []bool{true, false})
		why := must(b.Why(ctx, api.WhyQuery{ID: results[1].ID})).Queues
		b.want("reasons", []string{why[0].Reason, why[1].Reason}, []string{
			`exchange "amq.match", the alternate of "logs", has a binding that matches the headers`,
			`no binding matches routing key "print" and the headers (it has "#.error.#" of "logs")`,
		})
		errors.takeValues("a")
		files.takeValues("b")

		b.refused(x.Delete(ctx, "logs", api.DeleteExchangeOptions{IfUnused: true}), api.ErrNotEmpty, "bindings")
		check(x.Unbind(ctx, "logs", api.Binding{Queue: "errors", Key: "#.error.#"}))
		check(x.Delete(ctx, "logs", api.DeleteExchangeOptions{IfUnused: true}))
		b.refused(errorOf(b.Publish(ctx, api.Message{Topic: "$exchange/logs/error"})), api.ErrNotFound, "logs")
	})
}
