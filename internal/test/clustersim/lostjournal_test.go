package clustersim

import (
	"testing"
	"time"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

func TestANodeWhoseJournalIsGoneDoesNotElectOneThatLags(t *testing.T) {
	playScript(t, 64<<20, func(w *world, a, b, c *host) {
		w.crash(c, false, untilTheEnd)
		w.mustPublish(20, logTopic, 100)
		w.crash(a, false, untilTheEnd)
		w.crash(b, false, untilTheEnd)
		w.locked(func() {
			if err := disk.RemoveAll(b.disk, "journal"); err != nil {
				w.failf("%v", err)
			}
			w.start(b)
			w.start(c)
		})
		w.pass(5*time.Second, nil)
	})
}
