package broker

import (
	"log/slog"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/disk"
)

const (
	// HangTime is how long a write that calls wait for may take, before the disk counts as hung.
	HangTime = 5 * time.Second
	// checkpointHangTime is the same for a step of a checkpoint, which has far more to write.
	checkpointHangTime = 2 * time.Minute
)

func watchDisk(logger *slog.Logger) *disk.Watch {
	return disk.NewWatch(func(hangs bool) {
		if hangs {
			logger.Error("the disk hangs: a write or a sync has not returned, so this node is not ready; check the disk")
		} else {
			logger.Info("the disk answers again")
		}
	})
}

// Ready returns why the broker should be sent no clients, or nil.
func (b *Broker) Ready() error {
	if b.watch.Hangs() {
		return api.ErrUnavailable.Withf("the disk of the data folder hangs, so nothing can be stored: check the disk")
	}
	return nil
}
