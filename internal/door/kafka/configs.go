package kafka

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/loss"
	rules "github.com/fanlog/fanlog/internal/rules/setting"
)

type describedSetting = kmsg.DescribeConfigsResponseResourceConfig

func (c *conn) describeConfigs(req *kmsg.DescribeConfigsRequest, resp *kmsg.DescribeConfigsResponse) {
	type resource struct {
		kind kmsg.ConfigResourceType
		name string
	}
	seen := map[resource]bool{} // so that a repeat makes the reply no larger
	for _, r := range req.Resources {
		if seen[resource{r.ResourceType, r.ResourceName}] {
			continue
		}
		seen[resource{r.ResourceType, r.ResourceName}] = true
		described, err := c.describeResource(r.ResourceType, r.ResourceName)
		answer := kmsg.DescribeConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName}
		answer.Configs = slices.DeleteFunc(described, func(s describedSetting) bool {
			return len(r.ConfigNames) > 0 && !slices.Contains(r.ConfigNames, s.Name)
		})
		for i, s := range answer.Configs {
			if req.IncludeSynonyms {
				answer.Configs[i].ConfigSynonyms = []kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{{Name: s.Name, Value: s.Value, Source: s.Source}}
			}
		}
		answer.ErrorCode, answer.ErrorMessage = c.explain(configCodes, err)
		resp.Resources = append(resp.Resources, answer)
	}
}

func (c *conn) describeResource(kind kmsg.ConfigResourceType, name string) ([]describedSetting, error) {
	switch {
	case kind == kmsg.ConfigResourceTypeTopic:
		config, err := c.broker().TopicConfig(c.ctx, name)
		if err != nil {
			return nil, err
		}
		return c.describeSettings(config), nil
	case kind == kmsg.ConfigResourceTypeBroker && name != "":
		return c.describeBroker(name)
	case kind == kmsg.ConfigResourceTypeBroker || kind == kmsg.ConfigResourceTypeBrokerLogger: // nothing can be set for all brokers
		return nil, nil
	}
	return nil, errResource
}

// describeSettings shows retention as a topic's own, since it keeps the values that it was created with.
func (c *conn) describeSettings(config api.TopicConfig) (described []describedSetting) {
	for _, s := range settings {
		if s.name == maxMessageBytes {
			s.fallback = strconv.Itoa(c.server.broker.Limits().ValueBytes)
		}
		d := describedSetting{Name: s.name, Value: new(s.valueIn(config)), ConfigType: s.kind, Source: kmsg.ConfigSourceDynamicTopicConfig}
		if s.get(config) == "" {
			d.IsDefault, d.Source = true, kmsg.ConfigSourceDefaultConfig
		}
		described = append(described, d)
	}
	return described
}

// describeBroker has the settings by which Streams, Connect and consoles decide what to ask for.
func (c *conn) describeBroker(id string) (described []describedSetting, _ error) {
	b, _ := c.serving()
	topic, err := b.ResolveTopic("", api.TopicConfig{}, api.TopicConfig{})
	if err != nil {
		return nil, err
	}
	add := func(name string, kind kmsg.ConfigType, value string) {
		described = append(described, describedSetting{Name: name, Value: &value, ConfigType: kind, ReadOnly: true, Source: kmsg.ConfigSourceStaticBrokerConfig})
	}
	add("auto.create.topics.enable", kmsg.ConfigTypeBoolean, strconv.FormatBool(!c.server.NoAutoCreate))
	add("broker.id", kmsg.ConfigTypeInt, id)
	add("default.replication.factor", kmsg.ConfigTypeInt, strconv.Itoa(len(c.brokers().replicas)))
	add("delete.topic.enable", kmsg.ConfigTypeBoolean, "true")
	add("num.partitions", kmsg.ConfigTypeInt, strconv.Itoa(topic.Partitions))
	for _, s := range c.describeSettings(topic) {
		if name, ok := brokerNames[s.Name]; ok {
			add(name, s.ConfigType, *s.Value)
		}
	}
	return described, nil
}

// brokerNames are those of the broker's settings that are the defaults of a topic's.
var brokerNames = map[string]string{
	"cleanup.policy": "log.cleanup.policy", "retention.bytes": "log.retention.bytes", "retention.ms": "log.retention.ms",
	compressionType: compressionType, maxMessageBytes: "message.max.bytes", minInSync: minInSync, rules.TimestampType: "log." + rules.TimestampType,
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
		answer.ErrorCode, answer.ErrorMessage = c.explain(configCodes, err)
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
	case given.Cleanup == "" && current.Cleanup != resolved.Cleanup:
		return fmt.Errorf("%w: AlterConfigs replaces all settings, and leaving out cleanup.policy would make it %s and discard messages: give it too, or use IncrementalAlterConfigs", errConfig, resolved.Cleanup)
	case !cmp.Or(given.Cleanup, resolved.Cleanup).Deletes():
		return nil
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
		answer.ErrorCode, answer.ErrorMessage = c.explain(configCodes, err)
		resp.Resources = append(resp.Resources, answer)
	}
}

func (c *conn) amend(config *api.TopicConfig, changes []kmsg.IncrementalAlterConfigsRequestResourceConfig) (err error) {
	for _, change := range changes {
		value := change.Value
		switch change.Op {
		case kmsg.IncrementalAlterConfigOpSet:
		case kmsg.IncrementalAlterConfigOpDelete:
			value = nil
		default:
			value, err = amendList(*config, change)
		}
		if err == nil {
			err = c.applySetting(config, change.Name, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// amendList returns a list with some items appended or subtracted.
func amendList(config api.TopicConfig, change kmsg.IncrementalAlterConfigsRequestResourceConfig) (*string, error) {
	s, err := findSetting(change.Name)
	if err != nil {
		return nil, err
	}
	appends := change.Op == kmsg.IncrementalAlterConfigOpAppend
	if s.kind != kmsg.ConfigTypeList || (!appends && change.Op != kmsg.IncrementalAlterConfigOpSubtract) {
		return nil, fmt.Errorf("%w: %s cannot be changed in that way: set or delete it", errConfig, s.name)
	}
	separates := func(r rune) bool { return r == ',' || r == ' ' }
	items, given := strings.FieldsFunc(s.valueIn(config), separates), strings.FieldsFunc(orEmpty(change.Value), separates)
	slices.Sort(given)
	items = slices.DeleteFunc(items, func(item string) bool {
		_, found := slices.BinarySearch(given, item)
		return found
	})
	if appends {
		items = append(items, slices.Compact(given)...)
	}
	return new(strings.Join(items, ",")), nil
}
