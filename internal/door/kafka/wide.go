package kafka

import (
	"context"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

// A client of a wide namespace is not handed over. It stays at the door that it has reached, which
// outlasts every leader, and each request goes to the slices that it needs:
//
//	a request about     if this process leads the slice   otherwise
//	partitions          is served by its broker           NOT_LEADER_OR_FOLLOWER, or see [conn.relays]
//	groups, or changes  the same, for the first slice     is relayed to the first slice's door
//	anything else       the same, for any slice           is relayed to any slice's door

// scope is the slices that can serve a request.
type scope int

const (
	anySlice scope = iota
	ofPartitions
	ofGroups
	ofDefinitions
)

func scopeOf(key kmsg.Key) scope {
	switch key {
	case kmsg.Produce, kmsg.Fetch, kmsg.ListOffsets, kmsg.OffsetForLeaderEpoch, kmsg.DeleteRecords:
		return ofPartitions
	case kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.LeaveGroup, kmsg.OffsetCommit, kmsg.OffsetFetch, kmsg.OffsetDelete,
		kmsg.ListGroups, kmsg.DescribeGroups, kmsg.DeleteGroups:
		return ofGroups
	case kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.CreatePartitions, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs:
		return ofDefinitions
	}
	return anySlice
}

// wideNamespace is a connection's ways to the slices of one.
type wideNamespace struct {
	shards    []broker.ShardID
	local     map[int]*localSlice // by the slice's index
	upstreams map[int]*upstream

	// current serves the running request, or the partition that it has come to.
	current *localSlice
	// told is nil until the running request has needed what its client would be told.
	told *brokers
}

// localSlice is a connection's part in a slice that this process leads.
type localSlice struct {
	broker  *broker.Broker
	session *broker.Session
	seat    broker.Seat
	// confirmed is nil until the lead has been confirmed for the running request.
	confirmed context.Context
}

var errLedElsewhere = api.ErrUnavailable.Withf("this node does not lead the partition: ask for the metadata again")

// routeWide is [conn.route] for a namespace that is wide, or was at the last request.
func (c *conn) routeWide(shards []broker.ShardID) error {
	if c.wide == nil {
		c.wide = &wideNamespace{shards: shards, local: map[int]*localSlice{}, upstreams: map[int]*upstream{}}
		c.seat.Leave()
		return c.server.broker.CheckAccounts(c.ctx) // it may have come in without a login
	}
	if !slices.Equal(shards, c.wide.shards) {
		return api.ErrUnavailable.Withf("the namespace has been deleted: connect again")
	}
	return nil
}

// endRequest forgets what held only for the running one, and the slices that are no longer led here. W may be nil.
func (w *wideNamespace) endRequest() {
	if w == nil {
		return
	}
	w.current, w.told = nil, nil
	for index, s := range w.local {
		s.confirmed = nil
		if hasEnded(s.broker) {
			w.leave(index)
		}
	}
}

func hasEnded(b *broker.Broker) bool { return b.Shard().Context().Err() != nil }

func (w *wideNamespace) leave(index int) {
	if s := w.local[index]; s != nil {
		s.seat.Leave()
		s.session.Close(false)
		delete(w.local, index)
	}
}

// leaveWide is for the end of a connection, or of its login.
func (c *conn) leaveWide() {
	if c.wide == nil {
		return
	}
	for index := range c.wide.shards {
		c.wide.leave(index)
		c.wide.hangUp(index)
	}
	c.wide = nil
}

func (w *wideNamespace) sliceOf(partition int32) int { return int(max(partition, 0)) % len(w.shards) }

// leading returns the broker of a shard that this process leads, or else why there is none.
func (s *Server) leading(id broker.ShardID) (*broker.Broker, error) {
	b, err := s.broker.Local(id)
	if b == nil && err == nil && s.Leading != nil {
		b = s.Leading(id)
	}
	if err == nil && (b == nil || hasEnded(b)) {
		return nil, errLedElsewhere
	}
	return b, err
}

// enter has the connection's calls go to a slice, if this process leads that. Reads need it confirmed.
func (c *conn) enter(index int, confirm bool) error {
	w := c.wide
	s := w.local[index]
	if s == nil || hasEnded(s.broker) {
		b, err := c.server.leading(w.shards[index])
		if err != nil {
			return err
		}
		w.leave(index)
		s = &localSlice{broker: b, session: b.NewSession(b.Auth().Adopt(c.session.Identity())).Through(doorName)}
		w.local[index] = s
	}
	if !s.seat.Has(c.namespace) {
		if err := s.seat.Take(s.session.Namespace(c.namespace)); err != nil {
			c.last, c.mute = err, true
			return err
		}
	}
	if confirm && s.confirmed == nil {
		confirmed, err := s.broker.Shard().Confirm(c.open)
		if err != nil {
			return err
		}
		s.confirmed = confirmed
	}
	w.current, c.ctx = s, c.open
	if confirm {
		c.ctx = s.confirmed
	}
	return nil
}

// turnTo precedes the reads of a partition.
func (c *conn) turnTo(partition int32) error {
	if c.wide == nil {
		return nil
	}
	return c.enter(c.wide.sliceOf(partition), true)
}

// partition opens one for reading.
func (c *conn) partition(topic string, index int32) (broker.Partition, error) {
	if err := c.turnTo(index); err != nil {
		return broker.Partition{}, err
	}
	return c.broker().Partition(c.ctx, topic, int(index))
}

// relays reports whether another node leads a partition, and yet its client is told to use this address for it.
// That is so behind a load balancer, and for a client that cannot reach the leader.
func (c *conn) relays(partition int32) bool {
	w := c.wide
	if w == nil {
		return false
	}
	index := w.sliceOf(partition)
	if s := w.local[index]; s != nil && !hasEnded(s.broker) {
		return false
	}
	if _, err := c.server.leading(w.shards[index]); err != errLedElsewhere { //nolint:errorlint // others have the same code
		return false
	}
	if w.told == nil {
		w.told = new(c.brokers())
	}
	return w.told.reached.sharesAddress(w.told.homeOf(partition).leader)
}

// chooseSlice readies a request to be served here, or else has it answered by another node.
func (c *conn) chooseSlice(h header, request kmsg.Request) (here bool, _ error) {
	scope, candidates := scopeOf(h.key), 1
	switch scope {
	case ofPartitions:
		return true, nil
	case anySlice:
		candidates = len(c.wide.shards)
	}
	for index := range candidates {
		if err := c.enter(index, served[h.key].now != nil); err == nil || c.last != nil {
			return err == nil, c.last
		}
	}
	c.out.Drain()
	var failure error
	for _, index := range c.slicesToAsk(candidates) {
		var response kmsg.Response
		response, failure = c.exchange(index, request)
		if failure == nil {
			c.reply(h, func() kmsg.Response { return response })
			return false, nil
		}
	}
	c.server.Clients.Note("refused a request", c.remote(), c.clientID, failure)
	return false, c.refuseLeaderless(h, request, failure)
}

// refuseLeaderless answers, with a code on which clients retry, a request for which no slice's leader can be had.
// If the reply has no place for an error it hangs up, on which they retry too.
func (c *conn) refuseLeaderless(h header, request kmsg.Request, why error) error {
	retriable := kerr.RequestTimedOut // since a change that was relayed may have been made
	switch {
	case h.key == kmsg.Metadata && !asksForAllTopics(request.(*kmsg.MetadataRequest)):
		c.reply(h, func() kmsg.Response { return c.leaderlessMetadata(request.(*kmsg.MetadataRequest)) })
		return nil
	case h.key == kmsg.Metadata:
		return why
	case scopeOf(h.key) == ofGroups || h.key == kmsg.FindCoordinator || h.key == kmsg.InitProducerID:
		retriable = kerr.CoordinatorNotAvailable
	case scopeOf(h.key) == ofDefinitions && !errors.Is(why, errUnanswered):
		retriable = kerr.NotController
	}
	return c.refuse(h, request, codes{{why, retriable}}, why)
}

// slicesToAsk returns those of the first so many that have a leader, or else the first.
func (c *conn) slicesToAsk(count int) (indexes []int) {
	if count > 1 {
		for index, home := range c.brokers().homes {
			if home.leader != noEndpoint {
				indexes = append(indexes, index)
			}
		}
	}
	if indexes == nil {
		return []int{0}
	}
	// Each connection keeps to one, and they do not all keep to the same.
	start := int(crc32.ChecksumIEEE([]byte(c.remote())) % uint32(len(indexes)))
	return slices.Concat(indexes[start:], indexes[:start])
}
