package cluster

import (
	"cmp"

	"github.com/fanlog/fanlog/internal/storage/format"
)

// newestFormat is the newest that this node can run.
func (c *Config) newestFormat() format.Version { return cmp.Or(c.Broker.Format, format.Newest) }

// commonFormat returns the newest format that all these nodes can run, or zero if one
// has not answered.
func commonFormat(mine handshake, answers map[string]answer) format.Version {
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

// agreeOnFormat reports whether every member can run a newer format than the active one.
// The leader's next broker then starts in that, which clients see as a change of leader.
func (g *group) agreeOnFormat(active format.Version, answers map[string]answer) bool {
	common := commonFormat(g.handshake(), answers)
	if common <= active {
		return false
	}
	g.logger.Info("every node is upgraded, so the cluster's format rises", "format", int(common))
	g.agreedFormat = common
	return true
}
