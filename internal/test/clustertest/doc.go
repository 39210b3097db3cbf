// Package clustertest has no code but tests that run real processes. One runs clusters
// under load, and breaks their nodes and their links.
//
//	go test ./internal/test/clustertest -duration 20m -seed 0 -timeout 0 -v
//
// A seed fixes the faults and their order. Their timing is the machine's.
//
// Another spreads twelve shards over seven nodes, and logs the pauses that its clients see.
//
//	go test ./internal/test/clustertest -run TwelveShards -v
//	go test ./internal/test/clustertest -run IdleReplicas -idle 1m -v
//
// A third builds the first release from the repository's history, and upgrades a
// cluster and a data folder of it.
//
//	go test ./internal/test/clustertest -run Upgrade
package clustertest
