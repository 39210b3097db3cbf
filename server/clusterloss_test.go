package server

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
)

func TestTwoEmptiedNodesOfThreeSayWhyTheyWait(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	c.start("a", "b", "c")
	c.settle()
	c.agree()
	c.stop("a", "b", "c")
	c.configs["b"].Data, c.configs["c"].Data = t.TempDir(), t.TempDir()
	c.start("a", "b", "c")
	eventually(t, "the node and the survivor's status name the remedy", func() bool {
		status, own := c.get("b", "/readyz")
		_, survivors := c.get("a", "/cluster")
		return status == http.StatusServiceUnavailable && strings.Contains(own, "cluster detach") && strings.Contains(survivors, "cluster detach")
	})
}

func TestANodeWithADamagedStateIsToldToCopyTheData(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	c.start("a", "b", "c")
	c.settle()
	c.stop("c")
	config := *c.configs["c"]
	succeed(t, os.WriteFile(filepath.Join(config.Data, "state.db"), bytes.Repeat([]byte("x"), 32<<10), 0o600))
	config.RaftListener = c.ports["c"].lend()
	_, err := Start(t.Context(), config)
	expectError(t, err, api.ErrDamaged, "empty the folder")
}

func TestANodeBetweenTwoBrokersGivesItsStatusAndMetrics(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	c.start("a", "b", "c")
	id := c.follower()
	c.running[id].node.Broker().Shard().Resign() // as a leader's stays while its disk hangs
	for path, want := range map[string]string{"/cluster": `"leader"`, "/metrics": "fanlog_cluster_has_leader"} {
		if status, body := c.get(id, path); status != http.StatusOK || !strings.Contains(body, want) {
			t.Errorf("%s gives %d: %.200s", path, status, body)
		}
	}
}
