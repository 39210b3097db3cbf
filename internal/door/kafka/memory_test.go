package kafka

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/door/kafka/batch"
)

func TestFetchIsPlainWhileMemoryIsShort(t *testing.T) {
	d := openDoor(t)
	topic := must(d.CreateTopic(d.ctx, "words", api.TopicConfig{Partitions: 1, Compression: api.CompressionGzip}))
	must(topic.Publish(d.ctx, nil, []byte(strings.Repeat("words ", 100))))
	fetched := func() batch.Codec {
		return batch.CodecOf(ask[*kmsg.FetchResponse](d.connect(), fetchFrom("words", 0)).Topics[0].Partitions[0].RecordBatches)
	}
	other := d.core.Buffers().NewRequest(nil)
	other.Hold(d.core.Buffers().Usage().Limit / 8 * 7)
	same(t, "while another holds it", fetched(), batch.Plain)
	other.Close()
	same(t, "afterwards", fetched(), batch.Gzip)
}

func TestSchemaIsNotCompiledWithoutMemoryForIt(t *testing.T) {
	d := openDoor(t)
	small := `{"type":"object"}`
	large := `{"description":"` + strings.Repeat("x", 64<<10) + `"}`
	must(d.Schemas().Register(d.ctx, "follows-large", large))
	for _, c := range []struct {
		subject, text string
		want          error
	}{{"small", small, nil}, {"large", large, api.ErrTooLarge}, {"follows-large", small, api.ErrTooLarge}} {
		ctx := budget.With(d.ctx, budget.NewPool(1<<20).NewRequest(nil))
		if _, err := d.Schemas().Register(ctx, c.subject, c.text); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", c.subject, err, c.want)
		}
	}
}
