package frozen

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine"
)

// addExchanges routes through two exchanges into a classic queue, and leaves one delivery held.
func (s *story) addExchanges() {
	session := s.core.NewSession(s.core.Auth().Owner())
	defer session.Close(false)
	guard, exchanges := session.Namespace(""), s.Exchanges()
	q := must(guard.DeclareQueue(ctx, "classic", api.QueueConfig{Kind: api.KindClassic, MaxPriority: 20}, machine.Declaration{Durable: true}))
	must(must(guard.DeclareQueue(ctx, "brief", api.QueueConfig{Kind: api.KindClassic}, machine.Declaration{Owner: 1})).Drop(ctx, false))
	ok(exchanges.Ensure(ctx, "logs", api.ExchangeConfig{Type: api.ExchangeTopic, Alternate: "amq.match"}))
	ok(exchanges.Ensure(ctx, "brief", api.ExchangeConfig{}))
	ok(exchanges.Delete(ctx, "brief", api.DeleteExchangeOptions{}))
	ok(exchanges.Bind(ctx, "logs", api.Binding{Queue: "classic", Key: "#.error"}))
	ok(exchanges.Bind(ctx, "amq.match", api.Binding{Queue: "classic", Arguments: api.Arguments{"x-match": "all"}}))
	s.send("$exchange/logs/kernel/error", "acked", "held")
	s.send("$exchange/logs/kernel/info", "pending")
	var settlements broker.Settlements
	ok(q.Hold(ctx, "channel", func(p *broker.DeliveryBatch) { settlements.Add(q.HeldOf(p, 0), broker.Acked) }))
	must(session.Transact(ctx, guard, nil, &settlements).Wait(ctx))
	ok(q.Hold(ctx, "channel", func(*broker.DeliveryBatch) {}))
}
