package cluster

import (
	"cmp"
	"time"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/format"
)

// newestFormat is the newest that this node can run.
func (c *Config) newestFormat() format.Version { return cmp.Or(c.Broker.Format, format.Newest) }

// commonFormat returns the newest format that all these nodes can run, or zero if one
// has not answered.
func commonFormat(mine greeting, answers map[string]answer) format.Version {
	common := mine.newestFormat()
	for id, a := range answers {
		if id == mine.Node {
			continue
		}
		if a.err != nil {
			return 0
		}
		common = min(common, a.newestFormat())
	}
	return common
}

// finishUpgrade ends a leader's broker once every member can run a newer format. The
// next broker starts in that one, which clients see as a change of leader.
func (n *Node) finishUpgrade(b *broker.Broker) {
	for b.Format() < n.config.newestFormat() {
		select {
		case <-time.After(patience):
		case <-b.Done():
			return
		}
		n.changing.Lock()
		common := commonFormat(n.greeting(), n.askMembers(n.running))
		n.changing.Unlock()
		if common > b.Format() {
			n.logger.Info("every node is upgraded, so the cluster's format rises", "format", int(common))
			n.agreedFormat = common
			b.Resign()
			return
		}
	}
}
