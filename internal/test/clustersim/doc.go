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
// A seed fixes the faults, but not how goroutines are scheduled. So each run writes its
// history to a temporary file, which stays if the run fails, panics or freezes.
//
//	go test ./internal/test/clustersim -run Seeds -seeds 5000 -timeout 0
//	go test ./internal/test/clustersim -run Seeds -seed 17 -seeds 1 -count 50
//
// Virtual time stands still while a goroutine waits for a sync.Mutex. Whatever is held
// across a sync or a peer's answer must therefore come from package lock, or a run freezes.
package clustersim
