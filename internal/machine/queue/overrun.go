package queue

import (
	"time"

	"github.com/fanlog/fanlog/internal/storage/record"
)

const (
	// overrunLeases is how many times its lease a message must have been active to count.
	overrunLeases = 10
	// maxOverrunRuns bounds the leases that are looked at.
	maxOverrunRuns = 256
)

// Overrun is the messages whose leases have been renewed for suspiciously long.
type Overrun struct {
	Messages int64
	// Longest is how long the first has been with Consumer.
	Longest  time.Duration
	Consumer string
}

// Overrun looks at the oldest leases.
func (q *Queue) Overrun(now record.Time) (o Overrun) {
	looked := 0
	for i := 0; i < len(q.leases.list) && looked < maxOverrunRuns; i++ {
		l := &q.leases.list[i]
		if l.state != stateActive {
			continue
		}
		events := l.History.events()
		if len(events) == 0 {
			break
		}
		active := record.Between(events[len(events)-1].at, now)
		if active/overrunLeases < q.Config.Lease {
			break
		}
		if o.Messages == 0 {
			o.Longest, o.Consumer = active, l.consumer
		}
		o.Messages += int64(l.Count)
		looked++
	}
	return o
}
