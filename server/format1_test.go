package server

import (
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/format"
)

func TestWhatNeedsFormat2IsRefusedUntilTheLastNodeIsUpgraded(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	inFormat1(c.configs["c"])
	c.start("a", "b", "c")
	remember := func() error { return c.running[c.settle()].node.Broker().SetDeclared(t.Context(), []byte("{}")) }
	expectError(t, remember(), api.ErrInvalid, "finish the upgrade")
	fill(t, c.running["a"].Broker(), "before")
	c.agree()

	c.stop("c")
	c.configs["c"].adjust = nil
	c.start("c")
	eventually(t, "the format has risen", func() bool {
		return c.running[c.settle()].node.Broker().Shard().Format() == format.V2 && remember() == nil
	})
	expectBacklog(t, c.running["c"].Broker(), "before")
}
