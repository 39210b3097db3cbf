package server

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/internal/cluster"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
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

	succeed(t, detach(filepath.Join(dir, "shards/2")))
	if exists("shards/2/cluster.db") || !exists("shards/1/cluster.db") || !exists("cluster.db") || !exists("control") {
		t.Error("more or less than that shard is detached")
	}
	succeed(t, detach(dir))
	if exists("shards/1/cluster.db") || exists("cluster.db") || exists("control") {
		t.Error("something of the cluster is left")
	}
	_, err := repair.Check(t.Context(), dir, repair.Options{Repair: true})
	succeed(t, err)
	expectBacklog(t, start(t.Context(), t, onlyRESP(Config{Data: dir}, listen(t))).Broker(), "1", "2")
}

func detach(dir string) error {
	_, err := cluster.Detach(dir)
	return err
}

// staleShard returns three nodes whose shard 1 has the messages "acme" and "later", and a restored backup's folder with only the first.
func staleShard(t *testing.T) (c *nodes, stale string) {
	c = planNodes(t, "a", "b", "c")
	c.start("a", "b", "c")
	c.settle()
	c.createShard("a", "acme", `{"shards":1}`)
	file, restored := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "restored")
	succeed(t, os.WriteFile(file, []byte(c.must("a", "GET /backup", "")), 0o600))
	_, err := datadir.Restore(t.Context(), file, restored, nil)
	succeed(t, err)
	c.must("a", "POST /ns/acme/publish/t", "later")
	return c, filepath.Join(restored, "shards/1")
}

// putShard starts a stopped node with another folder as its shard 1.
func (c *nodes) putShard(id, from string) {
	to := filepath.Join(c.configs[id].Data, "shards/1")
	succeed(c.T, errors.Join(os.RemoveAll(to), os.CopyFS(to, os.DirFS(from))))
	c.start(id)
}

func TestAStaleFolderIsSetAsideWhileItsShardHasALeader(t *testing.T) {
	c, stale := staleShard(t)
	succeed(t, detach(stale))
	c.stop("c")
	c.expectShardData("a", "acme")
	c.putShard("c", stale)
	eventually(t, "the folder is set aside", func() bool { return len(c.shardFolders("c")) == 2 })
	eventually(t, "the node has copied the shard", func() bool { return c.running["c"].node.Ready() == nil })
	c.rest("a", "all replicas are sound", func(jsonform.ClusterStatus) bool { return true })
	c.stop("b")
	if answer := c.must("c", "GET /ns/acme/queues/q/messages", ""); !strings.Contains(answer, `"later"`) {
		t.Errorf("the queue has %s", answer)
	}
}

func TestABackupsFolderReplacesAShardOnlyOnceItIsDetached(t *testing.T) {
	c, stale := staleShard(t)
	c.stop("b", "c")
	succeed(t, os.RemoveAll(filepath.Join(c.configs["b"].Data, "shards/1")))
	awaitStatus := func(says string) {
		eventually(t, "the status says "+says, func() bool {
			_, status := c.get("a", "/cluster")
			return strings.Contains(status, says)
		})
	}
	c.start("b")
	awaitStatus("--data DIR/shards/1")
	awaitStatus(`"namespace":"acme","leader":""`)
	c.putShard("c", stale)
	awaitStatus("if that is to replace the lost replicas")
	if folders := c.shardFolders("a"); len(folders) != 1 {
		t.Fatalf("the survivor has %q", folders)
	}

	c.stop("c")
	succeed(t, detach(stale))
	c.putShard("c", stale)
	c.expectShardData("a", "acme")
	eventually(t, "the survivor's replica is set aside", func() bool { return len(c.shardFolders("a")) == 2 })
}
