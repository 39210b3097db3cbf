package frozen

import (
	"time"

	"github.com/fanlog/fanlog/api"
)

// addCompactedTopic leaves a key that was replaced, and one whose tombstone is still there.
func (s *story) addCompactedTopic() {
	t := must(s.CreateTopic(ctx, "prices", api.TopicConfig{Partitions: 1, Cleanup: api.CleanupCompact, MaxCompactionLag: time.Millisecond}))
	for _, m := range [][2][]byte{{[]byte("a"), []byte("1")}, {[]byte("b"), []byte("2")}, {[]byte("a"), []byte("3")}, {[]byte("b"), nil}} {
		must(t.Publish(ctx, m[0], m[1]))
	}
	pass(2 * time.Second)
}
