package kafka

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
)

// describeConfigs has nothing to say of the broker, and says so without an error,
// because tools ask before all else.
func (c *conn) describeConfigs(req *kmsg.DescribeConfigsRequest, resp *kmsg.DescribeConfigsResponse) {
	for _, r := range req.Resources {
		answer := kmsg.DescribeConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName}
		var err error
		switch r.ResourceType {
		case kmsg.ConfigResourceTypeBroker:
		case kmsg.ConfigResourceTypeTopic:
			var config api.TopicConfig
			config, err = c.broker().TopicConfig(c.ctx, r.ResourceName)
			if err == nil {
				answer.Configs = slices.DeleteFunc(c.describeSettings(config), func(s kmsg.DescribeConfigsResponseResourceConfig) bool {
					return len(r.ConfigNames) > 0 && !slices.Contains(r.ConfigNames, s.Name)
				})
			}
		default:
			err = errResource
		}
		answer.ErrorCode, answer.ErrorMessage = configCodes.explain(err)
		resp.Resources = append(resp.Resources, answer)
	}
}

// describeSettings shows as a topic's own those that it can change, since it keeps
// the values that it was created with.
func (c *conn) describeSettings(config api.TopicConfig) (described []kmsg.DescribeConfigsResponseResourceConfig) {
	largest := fixed("max.message.bytes", kmsg.ConfigTypeInt, strconv.Itoa(c.server.broker.Limits().ValueBytes))
	for _, s := range append(slices.Clip(settings), largest) {
		d := kmsg.DescribeConfigsResponseResourceConfig{Name: s.name, Value: new(s.get(config)), ConfigType: s.kind, Source: kmsg.ConfigSourceDynamicTopicConfig}
		if s.set == nil {
			d.ReadOnly, d.IsDefault, d.Source = true, true, kmsg.ConfigSourceDefaultConfig
		}
		described = append(described, d)
	}
	return described
}
