package group

import "github.com/fanlog/fanlog/api"

// These bound the time that a rebalance takes.
const (
	// maxSubscriptions counts each member once for each of its topics.
	maxSubscriptions = 250_000
	// maxDealt is of the partitions that a group has to deal, when a member joins.
	maxDealt = 100_000
	// maxProtocols is of one Kafka member.
	maxProtocols = 32
)

// CheckRoom refuses a [Group.Join] that would make the group too large.
func (g *Group) CheckRoom(a Applicant) error {
	dealt := 0
	for _, count := range g.partitions {
		dealt += count
	}
	before := dealt
	for topic, count := range a.Topics {
		dealt += max(count-g.partitions[topic], 0)
	}
	if dealt > max(maxDealt, before) {
		return api.ErrTooLarge.Withf("group %q would read %d partitions, past the limit of %d: divide the topics among several groups", g.name, dealt, maxDealt)
	}
	if err := g.checkSubscriptions(len(a.Topics), nil); err != nil {
		return api.ErrTooLarge.Withf("%v", err)
	}
	return nil
}

// checkSubscriptions judges so many topics for a member, which is nil if it is new.
func (g *Group) checkSubscriptions(topics int, m *member) error {
	if m != nil {
		topics -= len(m.topics)
	}
	if g.subscriptions+topics > maxSubscriptions {
		return ErrFull.Withf("the members of group %q would pass the limit of %d subscriptions between them: divide the topics among several groups", g.name, maxSubscriptions)
	}
	return nil
}

// These are about what a member's topic and its claim take in memory.
const topicCost, claimCost = 96, 32

// Footprint is about the memory that a group keeps for what a candidate says of itself.
func (c *Candidate) Footprint() int {
	bytes := len(c.Instance) + len(c.ClientID) + topicCost*len(c.Topics)
	for _, p := range c.Protocols {
		bytes += len(p.Name) + len(p.Metadata)
	}
	return bytes
}

// Footprint is the same for a share.
func (s Share) Footprint() int {
	bytes := len(s.Opaque)
	for _, indexes := range s.Assignment {
		bytes += claimCost * len(indexes)
	}
	return bytes
}

// Footprint is the sum of those for its Kafka members.
func (g *Group) Footprint() (bytes int) {
	for _, m := range g.members {
		if m.kafkaState != nil {
			bytes += m.footprint + len(m.share) + claimCost*len(m.claims)
		}
	}
	return bytes
}
