// Package sim holds the simulator, which is all tests: random operations of
// every kind run against a broker and a plain model of one, on a disk that loses
// power, fills up and fails to sync.
//
//	go test ./internal/test/sim                           a few hundred seeds
//	go test ./internal/test/sim -run Seeds -seeds 100000  many
//	go test ./internal/test/sim -run Seeds -seed 17       one, step by step
//
// # Seeds replay
//
// The clock is that of [testing/synctest], one call is made at a time, and the
// broker's own jobs move only when the simulator gives them a turn. So a call can
// fall between any two steps of a checkpoint, and the seed alone says where.
//
// # Worlds
//
// A fault leaves it open what the broker holds: a call may or may not have been
// made, and a power cut may lose the pulls and ticks since the last sync. The
// simulator keeps a model, or world, for each outcome that the promises allow,
// and drops those that the broker then contradicts. A seed fails when none is left.
//
// # Adding a feature
//
// Give it a file, as group_test.go is for groups, with its part of the model, its
// operations and its check. List those in [actions] and [world.check].
package sim
