package kafka

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/loss"
)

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
