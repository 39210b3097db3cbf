//go:build unix

package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/cli/remote"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func TestQueuesKeepExactlyTheirUnfinishedMessagesThroughAKill(t *testing.T) {
	t.Parallel()
	b := buildBinary(t)
	b.serve()
	b.run("queue", "create", "billing", "orders/*/created", "--lease", "1h")
	b.run("queue", "create", "europe", "orders/eu/#", "--backoff-initial", "1h", "--backoff-max", "1h")
	for i, topic := range []string{"eu/created", "us/created", "eu/created", "eu/paid", "us/created", "us/paid", "eu/created", "eu/created"} {
		b.run("pub", "orders/"+topic, fmt.Sprint("m", i+1))
	}
	b.run("pull", "billing", "--complete", "--limit", "2")
	b.must(b.queue("billing").Fail(t.Context(), api.Failure{Error: "declined", Final: true}, b.lease("billing")))
	leased := b.lease("billing")
	b.must(b.queue("europe").Fail(t.Context(), api.Failure{Error: "timeout"}, b.lease("europe")))
	b.run("pull", "europe", "--complete")

	b.must(b.server.Process.Kill())
	if b.server.Wait() == nil {
		t.Fatal("the server stopped cleanly, and was not killed")
	}
	b.serve()
	b.expect("billing", "m7 pending 0", "m8 pending 0", "m5 active 1", "m3 failed 1 declined")
	b.expect("europe", "m1 scheduled 1 timeout", "m4 pending 0", "m7 pending 0", "m8 pending 0")

	// The receipt from before the kill is still good, and SIGTERM keeps what it did.
	b.must(b.queue("billing").Complete(t.Context(), leased))
	b.must(b.server.Process.Signal(syscall.SIGTERM))
	b.must(b.server.Wait())
	b.serve()
	b.run("queue", "retry", "billing", "--all")
	if got := b.run("pull", "billing", "--limit", "9", "-o", "raw"); got != "m3\nm7\nm8\n" {
		t.Errorf("billing offers %q", got)
	}
}

// binary is the real program, with one data folder and its latest server.
type binary struct {
	t          *testing.T
	path, data string
	server     *exec.Cmd
	address    string
}

func buildBinary(t *testing.T) *binary {
	b := &binary{t: t, path: filepath.Join(t.TempDir(), "fanlog"), data: t.TempDir()}
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", b.path, "../../cmd/fanlog").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return b
}

func (b *binary) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *binary) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.t.Context(), b.path, args...)
	cmd.Env = []string{"FANLOG_SERVER=" + b.address}
	return cmd
}

func (b *binary) serve() {
	server := b.command("serve", "--data", b.data, "--http", "0", "--mqtt", "off", "--kafka", "off", "--amqp", "off", "--resp", "0", "--log-format", "json")
	log, err := server.StderrPipe()
	b.must(err)
	b.must(server.Start())
	b.t.Cleanup(func() { _ = server.Wait() }) // the test's context has killed it
	for lines := bufio.NewScanner(log); lines.Scan(); {
		b.t.Log(lines.Text())
		var entry struct{ Msg, HTTP string }
		if json.Unmarshal(lines.Bytes(), &entry) == nil && entry.Msg == "fanlog is ready" {
			b.server, b.address = server, entry.HTTP
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return
		}
	}
	b.t.Fatal("the server ended before it was ready")
}

func (b *binary) run(args ...string) string {
	b.t.Helper()
	var stderr strings.Builder
	cmd := b.command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		b.t.Fatalf("fanlog %q: %v: %s", args, err, &stderr)
	}
	return string(out)
}

func (b *binary) queue(name string) api.Queue {
	client, err := remote.New(b.address, api.DefaultNamespace)
	b.must(err)
	return client.Queue(name)
}

// lease pulls a message and keeps it, which no command does.
func (b *binary) lease(queue string) api.Receipt {
	b.t.Helper()
	deliveries, err := b.queue(queue).Pull(b.t.Context(), api.PullOptions{})
	if len(deliveries) != 1 {
		b.t.Fatalf("pulled %d messages from %s: %v", len(deliveries), queue, err)
	}
	return deliveries[0].Receipt
}

// expect checks a queue's unfinished messages, which it lists state by state.
func (b *binary) expect(queue string, want ...string) {
	b.t.Helper()
	var page jsonform.BrowsePage
	b.must(json.Unmarshal([]byte(b.run("queue", "peek", queue, "-o", "json")), &page))
	var got []string
	for _, m := range page.Messages {
		if m.State != api.StateCompleted {
			got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s %d %s", m.ValueBytes(), m.State, m.Attempt, m.Error)))
		}
	}
	if !slices.Equal(got, want) {
		b.t.Errorf("%s has %q, want %q", queue, got, want)
	}
}
