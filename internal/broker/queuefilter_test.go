package broker

import (
	"errors"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/format"
)

func TestStoredFilterWithAReservedPrefixStillOpens(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, dir := t.Context(), t.TempDir()
	config := api.QueueConfig{Filters: []string{"#share/g/a/>"}, Syntax: api.SyntaxSMF}
	b, err := Open(Options{Dir: dir, Format: format.V1})
	check(err)
	op, err := queueHandle{b.namespace(""), "q"}.plan(config)
	check(err)
	check(errors.Join(b.shard.Do(ctx, op), b.Close())) // as the first release proposed it

	b, err = Open(Options{Dir: dir})
	check(err)
	defer b.Close()
	q, err := b.Namespace("").EnsureQueue(ctx, "q", config)
	check(err)
	check(q.Alter(ctx, func(c *api.QueueConfig) error {
		c.Filters = append(c.Filters, "a/>")
		return nil
	}))
	_, err = b.Namespace("").Publish(ctx, api.Message{Topic: "#share/g/a/b", RequireStored: true})
	check(err)
	check(q.RemoveFilter(ctx, config.Filters[0]))
}
