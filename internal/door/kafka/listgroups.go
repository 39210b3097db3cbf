package kafka

import (
	"cmp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
)

// listGroups lists none but on the coordinator, as in Kafka: clients ask every broker, and join the lists.
func (c *conn) listGroups(req *kmsg.ListGroupsRequest, resp *kmsg.ListGroupsResponse) {
	if !c.brokers().reachedCoordinator() {
		return
	}
	names, err := c.broker().Groups(c.ctx, api.Page{})
	resp.ErrorCode = groupCodes.of(err)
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
