// Package bystander has no code but the tests that one client cannot hurt another.
//
// The suite makes each door's heaviest legal calls beside a bystander, who publishes in another
// namespace, on a broker that has 512 MiB. It judges each call by the work that was done in one hold
// of the machine's lock, by the memory budget and by the bytes that were allocated. It fails if a
// door serves a route, command, packet or request that has no line in that door's table.
//
// The floods are many clients that ask for much and read nothing, or send little that expands.
//
// By default the limits on bytes are low, so that calls at those limits are quick. With -full they
// are the defaults, the broker is the real program, and its peak memory and the bystander's worst
// wait are reported and judged. The soak sends that program all the floods at once.
//
//	go test ./internal/test/bystander -run Heaviest -full -timeout 30m -v
//	go test ./internal/test/bystander -run Soak -soak 10m -timeout 30m -v
package bystander
