package queue

import (
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

func TestEverySettingIsStored(t *testing.T) {
	want := api.QueueConfig{Filters: []string{"a"}, MatchHeaders: api.HeaderMatch{"k": {"v"}}}
	for i, r := range setting.Queue {
		if r.Type != setting.List {
			r.Set(&want, setting.Value{Number: int64(i), Text: r.Name})
		}
	}
	var got api.QueueConfig
	stored := codec.Encode(nil, func(c *codec.Coder) { CodeConfig(c, &want) })
	if err := codec.Decode(stored, func(c *codec.Coder) { CodeConfig(c, &got) }); err != nil {
		t.Fatal(err)
	}
	if lost := setting.Queue.Differences(&got, &want); len(lost) > 0 {
		t.Errorf("CodeConfig leaves out %q", lost)
	}
}
