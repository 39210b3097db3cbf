package server

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/fanlog/fanlog/internal/cluster"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/shard/repair"
)

func TestDetachTakesOneShardOrAllOfANode(t *testing.T) {
	c, dir := planNodes(t, "a"), t.TempDir()
	copyNodeTo := func(names ...string) {
		c.settle()
		c.stop("a")
		for _, name := range names {
			succeed(t, os.CopyFS(filepath.Join(dir, name), os.DirFS(c.configs["a"].Data)))
		}
	}
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	}
	c.start("a")
	copyNodeTo(".", "shards/2", "control")
	c.start("a")
	fill(t, c.running["a"].Broker(), "1", "2")
	copyNodeTo("shards/1")
	succeed(t, os.WriteFile(filepath.Join(dir, "shards/1", datadir.NamespaceFile), []byte("default\n"), 0o600))

	succeed(t, cluster.Detach(filepath.Join(dir, "shards/2")))
	if exists("shards/2/cluster.db") || !exists("shards/1/cluster.db") || !exists("cluster.db") || !exists("control") {
		t.Error("more or less than that shard is detached")
	}
	succeed(t, cluster.Detach(dir))
	if exists("shards/1/cluster.db") || exists("cluster.db") || exists("control") {
		t.Error("something of the cluster is left")
	}
	_, err := repair.Check(t.Context(), dir, repair.Options{Repair: true})
	succeed(t, err)
	expectBacklog(t, start(t.Context(), t, onlyRESP(Config{Data: dir}, listen(t))).Broker(), "1", "2")
}
