package inspect

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// A session or a shared subscription that keeps all will in the end refuse
// publishes, if its clients never come back. It counts as abandoned once they have
// been away for abandonedAfter, or for longWait if it has reached abandonedFill.
const (
	abandonedAfter = 24 * time.Hour
	abandonedFill  = 0.1
)

// absence is how a queue of MQTT's stands while no client is connected to it.
type absence struct {
	offline, abandoned bool
	away               time.Duration
}

// advice says what an operator can do about it.
func (a absence) advice(queue string) string {
	quoted := "'" + strings.ReplaceAll(queue, "'", `'\''`) + "'"
	return fmt.Sprintf("no MQTT client has been connected for %v: if none will come back, end it with: fanlog queue delete %s", a.away.Round(time.Second), quoted)
}

func absenceOf(v shard.View, q machine.QueueView) absence {
	leftAt, offline := q.Offline()
	if !offline || (q.Traits().DividesBursts && v.Consumers(q.Queue) > 0) {
		return absence{}
	}
	away, fill := record.Between(cmp.Or(leftAt, v.LastUsed(q.Queue), v.Now), v.Now), q.Fill()
	return absence{true, (fill >= abandonedFill && away >= longWait) || (fill > 0 && away >= abandonedAfter), away}
}
