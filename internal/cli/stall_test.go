//go:build unix

package cli

import (
	"syscall"
	"testing"
	"time"
)

func TestLeaseOutlastsASuspendedBroker(t *testing.T) {
	t.Parallel()
	const lease = 2 * time.Second
	b := buildBinary(t)
	b.serve()
	b.run("queue", "create", "q", "--lease", lease.String(), "--grace", "0", "--max-attempts", "1")
	b.run("pub", "--queue", "q", "job")
	b.lease("q")
	b.must(b.server.Process.Signal(syscall.SIGSTOP))
	time.Sleep(3 * lease)
	resumed := time.Now()
	b.must(b.server.Process.Signal(syscall.SIGCONT))
	for ; time.Since(resumed) < time.Minute; time.Sleep(50 * time.Millisecond) {
		info, err := b.queue("q").Info(t.Context())
		b.must(err)
		if info.Counts.Failed > 0 {
			break
		}
	}
	if left := time.Since(resumed); left < lease || left >= time.Minute {
		t.Errorf("a lease of %v ran out %v after the broker resumed", lease, left)
	}
}
