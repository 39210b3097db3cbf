package broker

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/fanlog/fanlog/internal/record"
)

// A session or a shared subscription that keeps all will in the end refuse
// publishes, if its clients never come back. It counts as abandoned once they have
// been away for abandonedAfter, or it has reached abandonedFill without them.
const (
	abandonedAfter = 24 * time.Hour
	abandonedFill  = 0.1
)

// absence is how a queue of MQTT's stands while no client is connected to it.
type absence struct {
	offline, abandoned bool
	away               time.Duration
}

func (box *mailbox) absence(now record.Time) absence {
	leftAt := cmp.Or(box.share.leftAt, box.lastUsed, now)
	if d := box.device; d != nil && d.visit == 0 {
		leftAt = d.leftAt
	} else if d != nil || !box.isMQTT() || box.share.connected || box.countConsumers(now) > 0 {
		return absence{}
	}
	away, fill := between(leftAt, now), box.fill()
	return absence{true, fill >= abandonedFill || (fill > 0 && away >= abandonedAfter), away}
}

// advice says what an operator can do about it.
func (a absence) advice(queue string) string {
	quoted := "'" + strings.ReplaceAll(queue, "'", `'\''`) + "'"
	return fmt.Sprintf("no MQTT client has been connected for %v: if none will come back, end it with: fanlog queue delete %s", a.away.Round(time.Second), quoted)
}
