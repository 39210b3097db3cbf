package server

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/format"
)

func TestSettingsThatMakeNoClusterAreRefusedBeforeTheFolderIsMade(t *testing.T) {
	authority := issue(t, "nodes", nil)
	for want, change := range map[string]func(*Config){
		"give it one with --node":                func(c *Config) { c.Node = "" },
		"cannot be a node's id":                  func(c *Config) { c.Node = "a/b" },
		`--raft "x" is not an address`:           func(c *Config) { c.Raft = "x" },
		"name the nodes with --peers":            func(c *Config) { c.Peers = nil },
		"in place of --memory":                   func(c *Config) { c.Data, c.Memory = "", true },
		"leave out --sync":                       func(c *Config) { c.Sync = time.Second },
		`"a" and "b" have the same address`:      func(c *Config) { c.Peers["b"] = c.Peers["a"] },
		`at which others can reach node "b"`:     func(c *Config) { c.Peers["b"] = "0.0.0.0:7000" },
		`"b" is at 192.0.2.1:7000, beyond loopb`: func(c *Config) { c.Peers["b"] = "192.0.2.1:7000" },
		`"a" is at :0, beyond loopback`:          func(c *Config) { c.Raft = ":0" },
		"needs all of --raft-cert":               func(c *Config) { c.RaftCA = "ca.pem" },
		`is for "b", not for node "a"`:           func(c *Config) { certify(t, c, "b", authority, authority) },
		"must be signed by --raft-ca":            func(c *Config) { certify(t, c, "a", issue(t, "others", nil), authority) },
	} {
		data := filepath.Join(t.TempDir(), "data")
		config := onlyRESP(Config{Data: data, Node: "a", Raft: "0", Peers: map[string]string{"a": "127.0.0.1:1"}}, listen(t))
		change(&config)
		_, err := Start(t.Context(), config)
		expectError(t, err, api.ErrInvalid, want)
		if _, err := os.Stat(data); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: the data folder was made", want)
		}
	}
}

func TestPeersReadAlikeInEveryForm(t *testing.T) {
	for text, want := range map[string]string{
		"peers: a=h:1, b=h:2,":             "map[a:h:1 b:h:2]",
		"peers: [a=h:1, b=h:2]":            "map[a:h:1 b:h:2]",
		"peers:\r\n  a: h:1\r\n  b: h:2":   "map[a:h:1 b:h:2]",
		"node: a\npeers: {a: h:1, a: h:2}": `line 2: the node id "a" is there twice`,
		"peers: h:1":                       "write ID=ADDRESS",
	} {
		path := filepath.Join(t.TempDir(), "fanlog.yaml")
		succeed(t, os.WriteFile(path, []byte(text), 0o600))
		config, err := LoadConfig(path)
		if got := fmt.Sprint(config.Peers, err); !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func TestANodeThatDoesNotBelongIsRefusedByName(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	c.start("a", "b", "c")
	fill(t, c.running[c.follower()].Broker(), "1")
	c.agree()
	peers, own := c.configs["a"].Peers, c.configs["c"].Data
	refused := func(id string, want error, text string) {
		t.Helper()
		c.start(id)
		expectError(t, c.running[id].Wait(), want, text)
		delete(c.running, id)
	}

	c.plan("twin", peers).Node = "b"
	refused("twin", api.ErrExists, `a node with the id "b" is running already, at `+peers["b"])
	c.configs["twin"].Peers = map[string]string{"a": peers["a"], "b": c.configs["twin"].Raft}
	refused("twin", api.ErrExists, `a node with the id "b" is running already, at `+peers["b"])

	c.stop("c")
	_, err := Start(t.Context(), onlyRESP(Config{Data: own, Node: "d", Raft: "0"}, listen(t)))
	expectError(t, err, api.ErrInvalid, `is the data folder of node "c", not of "d"`)

	single := t.TempDir()
	succeed(t, start(t.Context(), t, onlyRESP(Config{Data: single}, listen(t))).Close())
	c.configs["c"].Data = single
	refused("c", api.ErrInvalid, `node "c" has data of its own`)

	c.configs["c"].Peers = map[string]string{"c": peers["c"]}
	c.start("c")
	fill(t, c.running["c"].Broker(), "of another cluster")
	c.stop("c")
	c.configs["c"].Peers = peers
	refused("c", api.ErrInvalid, `node "c" has the data folder of cluster`)

	c.configs["c"].Data = own
	c.start("c")
	c.agree()
	expectBacklog(t, c.running["c"].Broker(), "1")
}

func TestTwoNodesWithDataFormNoCluster(t *testing.T) {
	c := planNodes(t, "a", "b")
	for _, config := range c.configs {
		succeed(t, start(t.Context(), t, onlyRESP(Config{Data: config.Data}, listen(t))).Close())
	}
	c.start("a", "b")
	var err error
	select {
	case <-c.running["a"].stopped:
		err = c.running["a"].Wait()
	case <-c.running["b"].stopped:
		err = c.running["b"].Wait()
	}
	expectError(t, err, api.ErrInvalid, "nodes a and b each have data of their own")
}

func TestAPeerWithANewerFormatIsRefusedByName(t *testing.T) {
	c := planNodes(t, "a", "b")
	newer := c.ports["b"].lend()
	defer newer.Close()
	go func() {
		text := fmt.Sprintf(`{"format":%d,"version":"v9.0.0","node":"b","instance":"x"}`, 0x101*int(format.Newest+1))
		for conn, err := newer.Accept(); err == nil; conn, err = newer.Accept() {
			_, _ = conn.Read(make([]byte, 4096))
			fmt.Fprintf(conn, "fanlog node\n\x00%c%s", len(text), text)
			conn.Close()
		}
	}()
	c.start("a")
	expectError(t, c.running["a"].Wait(), api.ErrInvalid, `node "b" runs fanlog "v9.0.0", whose format is newer`)
}

func TestOnlyANodeWithItsOwnCertificateIsAdded(t *testing.T) {
	c := planNodes(t, "a")
	authority, other := issue(t, "nodes", nil), issue(t, "others", nil)
	certify(t, c.configs["a"], "a", authority, authority)
	c.start("a")
	admin := c.running[c.settle()].Broker().Cluster()
	certify(t, c.plan("foreign", c.configs["a"].Peers), "foreign", other, other)
	certify(t, c.plan("b", c.configs["a"].Peers), "b", authority, authority)
	c.plan("plain", c.configs["a"].Peers)
	c.start("foreign", "plain", "b")
	expectError(t, admin.Add(t.Context(), "foreign", c.configs["foreign"].Raft), api.ErrInvalid, "unknown authority")
	expectError(t, admin.Add(t.Context(), "plain", c.configs["plain"].Raft), api.ErrInvalid, "all nodes have --raft-cert or none")
	expectError(t, admin.Add(t.Context(), "c", c.configs["b"].Raft), api.ErrInvalid, `is for "b", not for node "c"`)
	succeed(t, admin.Add(t.Context(), "b", c.configs["b"].Raft))
	for _, id := range []string{"foreign", "plain"} {
		if entries, _ := os.ReadDir(c.configs[id].Data); len(entries) > 0 {
			t.Errorf("node %s has joined", id)
		}
		c.stop(id)
	}
	c.agree()
}
