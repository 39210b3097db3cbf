// Package clustersim holds only tests. They run clusters of real nodes, with Raft, on
// simulated disks and a simulated network in virtual time, under concurrent clients and
// faults that overlap. Each run checks that:
//
//   - nothing acknowledged is lost or reordered, and nothing refused appears;
//   - no offset has two messages, and no message two offsets;
//   - nothing completed is delivered again, and no read is out of date;
//   - writes resume within 15 seconds whenever a sound majority exists;
//   - once the faults end, every node becomes ready, the format rises, and all digests agree.
//
// TestShardSeeds gives namespaces shards of their own, and checks all of that for each. Its operator moves
// replicas, changes nodes, and creates and deletes namespaces, with crashes at the steps of those. It also checks that:
//
//   - a shard with a sound majority is written to and found, whatever becomes of shard 0;
//   - a change of the accounts is on every node that its answer does not name as missed;
//   - in the end replicas and leaders are even, and no node has a folder that the map does not list;
//   - every node then has shard 0's accounts and map, and shard 0's trail has each audit event once.
//
// TestWideSeeds spreads one namespace over two or three shards, which fail and move separately. It checks that:
//
//   - a batch that spans shards says truly which of its messages are stored, and their order by key is kept;
//   - each job has its results once, and each dead letter reaches its topic once, in whichever shard;
//   - a queue is in every slice or in none, and in all of them once that is acknowledged;
//   - the outboxes drain, also after a backup that has died;
//   - all of that holds while slices compare and mend their definitions, and none does so without a cause.
//
// A seed fixes the faults, but not how goroutines are scheduled. So each run writes its
// history to a temporary file, which stays if the run fails, panics or freezes.
//
//	go test ./internal/test/clustersim -run TestSeeds -seeds 5000 -timeout 0
//	go test ./internal/test/clustersim -run TestShardSeeds -seeds 5000 -timeout 0
//	go test ./internal/test/clustersim -run TestWideSeeds -seeds 5000 -timeout 0
//	go test ./internal/test/clustersim -run TestSeeds -seed 17 -seeds 1 -count 50
//
// Virtual time stands still while a goroutine waits for a sync.Mutex. Whatever is held
// across a sync or a peer's answer must therefore come from package lock, or a run freezes.
package clustersim
