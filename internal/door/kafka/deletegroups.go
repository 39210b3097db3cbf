package kafka

import "github.com/twmb/franz-go/pkg/kmsg"

func (c *conn) deleteGroups(req *kmsg.DeleteGroupsRequest, resp *kmsg.DeleteGroupsResponse) {
	for _, name := range req.Groups {
		resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{Group: name, ErrorCode: groupCodes.of(c.broker().DeleteGroup(c.ctx, name))})
	}
}
