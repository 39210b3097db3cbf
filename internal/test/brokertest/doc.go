// Package brokertest is the one behaviour suite of api.Broker. It has no code
// but its tests, each of which runs against every way of reaching a broker: in
// memory, on disk, and over the network. To add a way, add a target.
// With -shard, the default namespace has a shard of its own.
//
// Each test runs in a testing/synctest bubble, so that leases, back-off and
// retention take no real time and a goroutine left behind is a failure.
package brokertest
