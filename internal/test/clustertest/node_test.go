package clustertest

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/cli"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/shard/repair"
	"github.com/fanlog/fanlog/internal/storage/journal"
)

const (
	asNode = "CLUSTERTEST_AS_NODE"
	// usual, as that variable's value, leaves the sizes of checkpoints and segments alone.
	usual = "usual"
	// checkpointBytes is so small that journals are trimmed several times a second.
	checkpointBytes = 32 << 10
)

// TestMain makes the test's binary the program too, so that -race covers the nodes.
func TestMain(m *testing.M) {
	if os.Getenv(asNode) == "" {
		os.Exit(m.Run())
	}
	ctx := context.Background()
	if os.Getenv(asNode) != usual {
		ctx = broker.WithOptions(ctx, func(o *broker.Options) { o.CheckpointBytes, o.SegmentBytes = checkpointBytes, 4*checkpointBytes })
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // which ends with the test, however that does
		os.Exit(1)
	}()
	os.Exit(cli.Main(ctx, os.Args[1:]))
}

// node is an id with its data folder, and its latest process.
type node struct {
	*diary
	id, data string
	// proxy is where the other nodes call it.
	proxy string
	// program is empty for this one. Flags override those that every node has.
	program          string
	flags            []string
	usualCheckpoints bool

	process   *exec.Cmd     // nil while it is down
	ended     chan struct{} // closed once the process's log has ended
	listeners atomic.Pointer[listeners]
	// copiesBegun and copiesDone count snapshots, by its own word.
	copiesBegun, copiesDone atomic.Int64
}

type listeners struct{ HTTP, RESP, MQTT, Kafka, Raft string }

func (n *node) String() string { return n.id }

// command serves the node's folder, alone if there are no peers.
func (n *node) command(ctx context.Context, peers string) *exec.Cmd {
	self, err := os.Executable()
	must(n.t, err)
	args := []string{"serve", "--data", n.data, "--min-free", "0", "--http", "0", "--resp", "0", "--mqtt", "off", "--kafka", "off",
		"--log-format", "json", "--log-level", *logLevel}
	if peers != "" {
		args = append(args, "--node", n.id, "--peers", peers, "--raft", "127.0.0.1:0")
	}
	process := exec.CommandContext(ctx, cmp.Or(n.program, self), append(args, n.flags...)...)
	process.Env = []string{asNode + "=1", "FANLOG_TLS=off", "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=" + n.t.TempDir()}
	if n.usualCheckpoints {
		process.Env[0] = asNode + "=" + usual
	}
	return process
}

func (n *node) start(peers string) {
	process := n.command(context.Background(), peers)
	_, err := process.StdinPipe()
	must(n.t, err)
	log, err := process.StderrPipe()
	must(n.t, err)
	must(n.t, process.Start())
	ready, ended := make(chan struct{}), make(chan struct{})
	n.process, n.ended = process, ended
	go func() {
		defer close(ended)
		n.readLog(log, ready)
		n.listeners.Store(nil)
	}()
	select {
	case <-ready:
	case <-ended:
		n.t.Fatalf("node %s ended before it was ready", n.id)
	}
}

func (n *node) readLog(log io.Reader, ready chan<- struct{}) {
	complain := sync.OnceFunc(func() { n.t.Errorf("node %s has logged an error, or has crashed", n.id) })
	for lines := bufio.NewScanner(log); lines.Scan(); {
		var entry struct {
			Level, Msg string
			listeners
		}
		n.note("%s: %s", n.id, lines.Text())
		switch err := json.Unmarshal(lines.Bytes(), &entry); {
		case err != nil || entry.Level == "ERROR":
			complain()
		case entry.Msg == "fanlog is ready":
			n.listeners.Store(&entry.listeners)
			close(ready)
		case entry.Msg == "copying the cluster's data from the leader":
			n.copiesBegun.Add(1)
		case entry.Msg == "the cluster's data has been copied":
			n.copiesDone.Add(1)
		}
	}
}

func (n *node) signal(s os.Signal) {
	n.note("%s is sent the signal %q", n.id, s)
	_ = n.process.Process.Signal(s) // If it has ended by itself, its log has said why.
}

func (n *node) kill() {
	if n.process == nil {
		return
	}
	n.listeners.Store(nil)
	n.signal(os.Kill)
	_ = n.wait() // which reports the kill
}

// terminate expects a clean end.
func (n *node) terminate() {
	n.signal(syscall.SIGTERM)
	if err := n.wait(); err != nil {
		n.t.Fatalf("node %s has not stopped cleanly: %v", n.id, err)
	}
}

func (n *node) wait() error {
	select {
	case <-n.ended:
	case <-time.After(patience):
		n.signal(syscall.SIGQUIT) // for its goroutines' stacks
		<-n.ended
	}
	defer func() { n.process = nil }()
	return n.process.Wait()
}

// empty leaves the node as it would be with a new disk.
func (n *node) empty() {
	n.kill()
	n.note("%s is emptied", n.id)
	must(n.t, os.RemoveAll(n.data))
}

// copyOfData lets the test open the folder of a node that is down, and leave no trace in it.
func (n *node) copyOfData() string {
	dir := n.t.TempDir()
	must(n.t, os.CopyFS(dir, os.DirFS(n.data)))
	return dir
}

// examine checks the folder of a node that has stopped cleanly, after it had applied so much.
func (n *node) examine(atLeast uint64) (applied uint64, _ shard.Digest) {
	dir := n.copyOfData()
	if report, err := repair.Check(n.t.Context(), dir, repair.Options{}); err != nil {
		n.t.Fatalf("checking node %s: %v: %+v", n.id, err, report)
	}
	replica, err := broker.OpenReplica(broker.Options{Dir: dir}, journal.Index(atLeast))
	must(n.t, err)
	digest, err := replica.Broker().Shard().Digest(n.t.Context())
	must(n.t, errors.Join(err, replica.Close()))
	return uint64(replica.Applied()), digest
}

// killAsItInstalls kills the node when it is seen to move a whole snapshot into place, or just after.
func (n *node) killAsItInstalls() {
	for done, deadline := n.copiesDone.Load(), time.Now().Add(patience); n.copiesDone.Load() == done && time.Now().Before(deadline); {
		if _, err := os.Stat(filepath.Join(n.data, "incoming", "state.db")); err == nil {
			break
		}
		time.Sleep(100 * time.Microsecond)
	}
	time.Sleep(rand.N(5 * time.Millisecond))
	n.kill()
}
