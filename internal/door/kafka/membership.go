package kafka

import (
	"bytes"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/group"
)

// consumerKind is the protocol type of the groups whose members read topics.
const consumerKind = "consumer"

// A namespace that does not exist yet may soon, so a client should try again.
var memberCodes = groupCodes.but(codes{{api.ErrNotFound, kerr.CoordinatorNotAvailable}})

func (c *conn) joinGroup(req *kmsg.JoinGroupRequest, resp *kmsg.JoinGroupResponse) {
	g, candidate := c.broker().KafkaGroup(req.Group), c.candidate(req)
	resp.MemberID = req.MemberID
	if req.Version < 7 {
		resp.Protocol = new("")
	}
	if req.MemberID == "" {
		id, err := g.Invite(c.ctx, candidate)
		if err != nil {
			resp.ErrorCode = c.code(memberCodes, err)
			return
		}
		// A client that knows its id before it waits can leave, or try again, as the same member.
		candidate.ID = id
		if req.Version >= 4 && candidate.Instance == "" {
			resp.ErrorCode, resp.MemberID = kerr.MemberIDRequired.Code, id
			return
		}
	}
	round, err := g.Join(c.ctx, candidate)
	resp.ErrorCode = c.code(memberCodes, err)
	if err != nil {
		return
	}
	resp.Generation, resp.MemberID, resp.LeaderID = int32(round.Generation), round.Member, round.Leader
	resp.ProtocolType, resp.Protocol = &req.ProtocolType, new(round.Protocol)
	for _, p := range round.Members {
		resp.Members = append(resp.Members, kmsg.JoinGroupResponseMember{MemberID: p.ID, InstanceID: orNull(p.Instance), ProtocolMetadata: p.Metadata})
	}
}

func (c *conn) candidate(req *kmsg.JoinGroupRequest) group.Candidate {
	host, _, _ := net.SplitHostPort(c.remote()) // it is only a label
	candidate := group.Candidate{
		KafkaMember: group.KafkaMember{ID: req.MemberID, Instance: orEmpty(req.InstanceID)}, ClientID: c.clientID, Host: host, Kind: req.ProtocolType,
		Session:          time.Duration(req.SessionTimeoutMillis) * time.Millisecond,
		RebalanceTimeout: time.Duration(req.RebalanceTimeoutMillis) * time.Millisecond,
	}
	if candidate.RebalanceTimeout <= 0 {
		candidate.RebalanceTimeout = candidate.Session
	}
	for _, p := range req.Protocols {
		candidate.Protocols = append(candidate.Protocols, group.Protocol{Name: p.Name, Metadata: bytes.Clone(p.Metadata)})
	}
	if req.ProtocolType == consumerKind && len(req.Protocols) > 0 {
		// The topics come first in every version. The rest is the assignor's own affair.
		var subscription kmsg.ConsumerMemberMetadata
		_ = subscription.ReadFrom(req.Protocols[0].Metadata)
		candidate.Topics = subscription.Topics
	}
	return candidate
}

func (c *conn) syncGroup(req *kmsg.SyncGroupRequest, resp *kmsg.SyncGroupResponse) {
	shares := make(map[string]group.Share, len(req.GroupAssignment))
	for _, a := range req.GroupAssignment {
		shares[a.MemberID] = group.Share{Opaque: bytes.Clone(a.MemberAssignment), Assignment: readAssignment(a.MemberAssignment)}
	}
	who := group.KafkaMember{ID: req.MemberID, Instance: orEmpty(req.InstanceID)}
	share, err := c.broker().KafkaGroup(req.Group).Sync(c.ctx, who, int64(req.Generation), shares)
	resp.ErrorCode = c.code(memberCodes, err)
	if err == nil {
		resp.ProtocolType, resp.Protocol, resp.MemberAssignment = req.ProtocolType, req.Protocol, share
	}
}

// readAssignment returns nil for a share that is not a consumer's.
func readAssignment(share []byte) map[string][]int {
	var a kmsg.ConsumerMemberAssignment
	if a.ReadFrom(share) != nil {
		return nil
	}
	assignment := make(map[string][]int, len(a.Topics))
	for _, t := range a.Topics {
		for _, p := range t.Partitions {
			assignment[t.Topic] = append(assignment[t.Topic], int(p))
		}
	}
	return assignment
}

func (c *conn) heartbeat(req *kmsg.HeartbeatRequest, resp *kmsg.HeartbeatResponse) {
	who := group.KafkaMember{ID: req.MemberID, Instance: orEmpty(req.InstanceID)}
	resp.ErrorCode = c.code(memberCodes, c.broker().KafkaGroup(req.Group).Heartbeat(c.ctx, who, int64(req.Generation)))
}

func (c *conn) leaveGroup(req *kmsg.LeaveGroupRequest, resp *kmsg.LeaveGroupResponse) {
	g := c.broker().KafkaGroup(req.Group)
	if req.Version < 3 {
		resp.ErrorCode = c.code(memberCodes, g.Leave(c.ctx, group.KafkaMember{ID: req.MemberID}))
	}
	for _, m := range req.Members {
		err := g.Leave(c.ctx, group.KafkaMember{ID: m.MemberID, Instance: orEmpty(m.InstanceID)})
		resp.Members = append(resp.Members, kmsg.LeaveGroupResponseMember{MemberID: m.MemberID, InstanceID: m.InstanceID, ErrorCode: c.code(memberCodes, err)})
	}
}
