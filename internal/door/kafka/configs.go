package kafka

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/loss"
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

// alterConfigs gives their defaults to the settings that it is not given, unless
// that would shorten the retention.
func (c *conn) alterConfigs(req *kmsg.AlterConfigsRequest, resp *kmsg.AlterConfigsResponse) {
	for _, r := range req.Resources {
		err := errResource
		if r.ResourceType == kmsg.ConfigResourceTypeTopic {
			err = c.alterTopic(r.ResourceName, req.ValidateOnly, func(config *api.TopicConfig) error {
				current := *config
				*config = api.TopicConfig{Partitions: config.Partitions, KeyLevel: config.KeyLevel}
				for _, s := range r.Configs {
					if err := c.applySetting(config, s.Name, s.Value); err != nil {
						return err
					}
				}
				return c.checkRetentionKept(r.ResourceName, current, *config)
			})
		}
		answer := kmsg.AlterConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName}
		answer.ErrorCode, answer.ErrorMessage = configCodes.explain(err)
		resp.Resources = append(resp.Resources, answer)
	}
}

// checkRetentionKept refuses a default that is lower than the setting it would replace.
func (c *conn) checkRetentionKept(topic string, current, given api.TopicConfig) error {
	resolved, err := c.broker().ResolveTopic(topic, api.TopicConfig{})
	var name string
	switch {
	case err != nil:
		return err
	case given.Retention == 0 && loss.Lowers(current.Retention, resolved.Retention):
		name = "retention.ms"
	case given.RetentionBytes == 0 && loss.Lowers(current.RetentionBytes, resolved.RetentionBytes):
		name = "retention.bytes"
	default:
		return nil
	}
	return fmt.Errorf("%w: AlterConfigs replaces all settings, and leaving out %s would shorten it and discard messages: give it too, or use IncrementalAlterConfigs", errConfig, name)
}

func (c *conn) incrementalAlterConfigs(req *kmsg.IncrementalAlterConfigsRequest, resp *kmsg.IncrementalAlterConfigsResponse) {
	for _, r := range req.Resources {
		err := errResource
		if r.ResourceType == kmsg.ConfigResourceTypeTopic {
			err = c.alterTopic(r.ResourceName, req.ValidateOnly, func(config *api.TopicConfig) error { return c.amend(config, r.Configs) })
		}
		answer := kmsg.IncrementalAlterConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName}
		answer.ErrorCode, answer.ErrorMessage = configCodes.explain(err)
		resp.Resources = append(resp.Resources, answer)
	}
}

func (c *conn) amend(config *api.TopicConfig, changes []kmsg.IncrementalAlterConfigsRequestResourceConfig) (err error) {
	for _, change := range changes {
		switch change.Op {
		case kmsg.IncrementalAlterConfigOpSet:
			err = c.applySetting(config, change.Name, change.Value)
		case kmsg.IncrementalAlterConfigOpDelete:
			err = c.applySetting(config, change.Name, nil)
		default:
			err = fmt.Errorf("%w: %.64q is not a list that can be changed: set or delete it", errConfig, change.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
