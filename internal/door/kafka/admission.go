package kafka

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/door/kafka/batch"
	rules "github.com/fanlog/fanlog/internal/rules/setting"
)

var errTimestamp = errors.New("a record is refused")

// admit holds a batch, which took so many bytes as it was sent, to its topic's bounds on size and timestamps.
func admit(config api.TopicConfig, sent int, messages []api.Message, answer *kmsg.ProduceResponseTopicPartition) error {
	if limit := config.MaxMessageBytes; limit > 0 && int64(sent) > limit {
		return fmt.Errorf("%w: it has %d bytes, past the topic's %s of %d, so send smaller ones or raise that", batch.ErrTooLarge, sent, maxMessageBytes, limit)
	}
	timestamps := rules.TimestampsOf(config)
	if timestamps == nil {
		return nil
	}
	now := time.Now().Truncate(time.Millisecond)
	for i := range messages {
		if timestamps.Replaced {
			messages[i].Timestamp, answer.LogAppendTime = now, now.UnixMilli()
		} else if err := timestamps.Check(messages[i].Timestamp, now); err != nil {
			return fmt.Errorf("%w: %w", errTimestamp, err)
		}
	}
	return nil
}
