package kafka

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/door/kafka/batch"
)

var errTimestamp = errors.New("a record's timestamp is out of range")

// admit holds a batch, which took so many bytes as it was sent, to its topic's KafkaConfigs.
func admit(config api.TopicConfig, sent int, messages []api.Message, answer *kmsg.ProduceResponseTopicPartition) error {
	if config.KafkaConfigs == "" {
		return nil
	}
	if limit := keptNumber(config, maxMessageBytes, math.MaxInt64); int64(sent) > limit {
		return fmt.Errorf("%w: it has %d bytes, past the topic's %s of %d, so send smaller ones or raise that", batch.ErrTooLarge, sent, maxMessageBytes, limit)
	}
	now := time.Now().UnixMilli()
	if keptValue(config, timestampType) == logAppendTime {
		for i := range messages {
			messages[i].Timestamp = time.UnixMilli(now)
		}
		answer.LogAppendTime = now
		return nil
	}
	around := keptNumber(config, timestampAround, math.MaxInt64)
	before, after := keptNumber(config, timestampBefore, around), keptNumber(config, timestampAfter, around)
	for i := range messages {
		switch at := messages[i].Timestamp; {
		case at.IsZero():
		case now-at.UnixMilli() > before:
			return fmt.Errorf("%w: it is further in the past than the topic's %s of %d", errTimestamp, timestampBefore, before)
		case at.UnixMilli()-now > after:
			return fmt.Errorf("%w: it is further in the future than the topic's %s of %d", errTimestamp, timestampAfter, after)
		}
	}
	return nil
}
