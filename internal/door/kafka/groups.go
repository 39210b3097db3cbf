package kafka

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine/group"
)

// listGroups lists none but on the coordinator, as in Kafka: clients ask every broker, and join the lists.
func (c *conn) listGroups(req *kmsg.ListGroupsRequest, resp *kmsg.ListGroupsResponse) {
	if !c.brokers().reachedCoordinator() {
		return
	}
	names, err := c.broker().Groups(c.ctx, api.Page{})
	resp.ErrorCode = c.code(groupCodes, err)
	for _, name := range names {
		description, err := c.broker().KafkaGroup(name).Describe(c.ctx)
		if err != nil {
			continue // it has just been deleted
		}
		state := stateOf(description)
		if len(req.StatesFilter) == 0 || slices.ContainsFunc(req.StatesFilter, func(s string) bool { return strings.EqualFold(s, state) }) {
			resp.Groups = append(resp.Groups, kmsg.ListGroupsResponseGroup{Group: name, ProtocolType: cmp.Or(description.Kind, consumerKind), GroupState: state})
		}
	}
}

// nativeProtocol is shown as the assignor of a group whose partitions the broker deals.
const nativeProtocol = "fanlog"

func (c *conn) describeGroups(req *kmsg.DescribeGroupsRequest, resp *kmsg.DescribeGroupsResponse) {
	seen := map[string]bool{} // so that a repeat makes the reply no larger
	for _, name := range req.Groups {
		if !seen[name] && !c.mute {
			g := c.describeGroup(name)
			if req.IncludeAuthorizedOperations && g.ErrorCode == 0 {
				g.AuthorizedOperations = groupOperations
			}
			resp.Groups, seen[name] = append(resp.Groups, g), true
		}
	}
}

func (c *conn) describeGroup(name string) kmsg.DescribeGroupsResponseGroup {
	g := kmsg.NewDescribeGroupsResponseGroup()
	g.Group = name
	description, err := c.broker().KafkaGroup(name).Describe(c.ctx)
	if errors.Is(err, api.ErrNotFound) {
		g.State = "Dead"
		return g
	}
	g.ErrorCode = c.code(groupCodes, err)
	if err != nil {
		return g
	}
	g.State, g.ProtocolType, g.Protocol = stateOf(description), cmp.Or(description.Kind, consumerKind), description.Protocol
	for _, m := range description.Members {
		if description.Kind == "" {
			g.Protocol = nativeProtocol
			m.Metadata, m.Share = asConsumer(m.Assignment)
		}
		if !c.spend(partitionCost + 2*(len(m.Metadata)+len(m.Share))) {
			break
		}
		g.Members = append(g.Members, kmsg.DescribeGroupsResponseGroupMember{
			MemberID: m.ID, InstanceID: orNull(m.Instance), ClientID: m.ClientID, ClientHost: m.Host,
			ProtocolMetadata: m.Metadata, MemberAssignment: m.Share,
		})
	}
	return g
}

func stateOf(r broker.Description) string {
	switch {
	case len(r.Members) == 0:
		return "Empty"
	case r.Phase == group.Joining:
		return "PreparingRebalance"
	case r.Phase == group.Syncing:
		return "CompletingRebalance"
	}
	return "Stable"
}

// asConsumer describes a member that came through another door as Kafka's tools expect.
func asConsumer(assignment map[string][]int) (metadata, share []byte) {
	subscription := kmsg.ConsumerMemberMetadata{Topics: slices.Sorted(maps.Keys(assignment))}
	var a kmsg.ConsumerMemberAssignment
	for _, name := range subscription.Topics {
		t := kmsg.ConsumerMemberAssignmentTopic{Topic: name}
		for _, p := range assignment[name] {
			t.Partitions = append(t.Partitions, int32(p))
		}
		a.Topics = append(a.Topics, t)
	}
	return subscription.AppendTo(nil), a.AppendTo(nil)
}

func (c *conn) deleteGroups(req *kmsg.DeleteGroupsRequest, resp *kmsg.DeleteGroupsResponse) {
	for _, name := range req.Groups {
		resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{Group: name, ErrorCode: c.code(groupCodes, c.broker().DeleteGroup(c.ctx, name))})
	}
}
