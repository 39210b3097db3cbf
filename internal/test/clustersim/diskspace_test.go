package clustersim

import (
	"testing"
	"time"
)

func TestAFewLargeEntriesDoNotKeepAPurgedNodeBelowItsReserve(t *testing.T) {
	for name, leads := range map[string]bool{"leader": true, "follower": false} {
		t.Run(name, func(t *testing.T) {
			playScript(t, 64<<20, func(w *world, a, _, small *host) {
				if leads {
					small = a
				}
				w.fillDisk(small, 1<<20, untilTheEnd)
				w.pass(2*time.Second, nil)
				for range 6 {
					w.mustPublish(1, plainTopic, 100<<10, 100<<10)
					w.purge()
					w.pass(6*time.Second, nil)
				}
			})
		})
	}
}

func TestAFollowerWhoseDiskIsFilledFromOutsideGivesUpItsTrailingLog(t *testing.T) {
	playScript(t, 64<<20, func(w *world, _, _, c *host) {
		w.mustPublish(50, plainTopic, 10<<10)
		w.pass(6*time.Second, nil)
		w.fillDisk(c, 0, untilTheEnd)
		used := c.disk.Used()
		w.pass(2*time.Second, nil)
		if freed := used - c.disk.Used(); freed < 400<<10 {
			w.failf("the node has given back %d bytes of the journal that it keeps for others", freed)
		}
	})
}
