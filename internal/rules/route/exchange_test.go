package route

import "testing"

func BenchmarkRoutingKeyToTopicAndBack(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		RoutingOf(ExchangeTopic("amq.fanout", "orders.eu.created"))
	}
}
