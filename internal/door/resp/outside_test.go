package resp

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// need skips a test whose outside program does not run, except in CI.
func need(t *testing.T, remedy string, probe ...string) {
	t.Helper()
	err := exec.Command(probe[0], probe[1:]...).Run()
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("%s: %v: %s", probe[0], err, remedy)
	} else if err != nil {
		t.Skipf("%s: %v: %s", probe[0], err, remedy)
	}
}

// program returns a command that ends with the test, or when patience does.
func program(t *testing.T, name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	cmd := exec.CommandContext(ctx, name, args...)
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait() // it was killed, or has been waited for
	})
	return cmd
}

func expectOutput(t *testing.T, cmd *exec.Cmd, want ...string) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil || strings.TrimSpace(string(out)) != strings.Join(want, "\n") {
		t.Fatalf("%v, with output\n%s\nwant\n%s", err, out, strings.Join(want, "\n"))
	}
}

// firstLines starts a program, and returns a way to read what it prints.
func firstLines(t *testing.T, cmd *exec.Cmd) func(want ...string) {
	out, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = os.Stderr
	must(t, cmd.Start())
	lines := bufio.NewScanner(out)
	return func(want ...string) {
		t.Helper()
		for _, line := range want {
			lines.Scan()
			if lines.Text() != line {
				t.Fatalf("got the line %q, want %q", lines.Text(), line)
			}
		}
	}
}

func TestRedisCLI(t *testing.T) {
	need(t, "install redis-tools", "redis-cli", "--version")
	d := openDoor(t)
	_, port, _ := net.SplitHostPort(d.addr)
	expect := firstLines(t, program(t, "redis-cli", "-p", port, "SUBSCRIBE", "t/news"))
	expect("subscribe", "t/news", "1")

	script := program(t, "redis-cli", "-p", port)
	script.Stdin = strings.NewReader("ping\nconsumer.create c t/# 0\nPUBLISH t/news 'hello there'\nmsg.counts c\n")
	expectOutput(t, script, "PONG", "Created:c", "1", "pending:1", "active:0", "delayed:0", "completed:0", "failed:0")
	expect("message", "t/news", "hello there")
}

func TestIORedis(t *testing.T) {
	need(t, "install Node.js, and run npm ci in internal/door/resp/testdata/ioredis",
		"node", "-e", `require("./testdata/ioredis/node_modules/ioredis")`)
	expectOutput(t, program(t, "node", "testdata/ioredis/client.js", "redis://"+openDoor(t).addr),
		"hello", "1 news.* news.tech out now", "Created:mailer",
		"letter 1", "letter 2", "letter 3", "letter 4", "letter 5",
		"pending:0 active:0 delayed:0 completed:5 failed:0", "001:incorrect_consumer_id")
}

func TestACrimsonQWorkerOnRedisPy(t *testing.T) {
	const python = "/usr/bin/python3" // the one that the system's packages are for
	need(t, "install python3-redis", python, "-c", "import redis")
	d := openDoor(t)
	p := d.connect()
	p.expect("Created:billing", "consumer.create", "billing", "orders/+/created", "0")
	p.expect("0", "PUBLISH", "orders/eu/created", `{"id":1,"amount":25}`)

	expect := firstLines(t, program(t, python, "testdata/crimsonq_worker.py", "redis://"+d.addr))
	expect("charged 25 for order 1")
	p.expect("0", "PUBLISH", "orders/eu/created", `{"id":2,"amount":0}`)
	p.expect("0", "PUBLISH", "orders/us/created", `{"id":3,"amount":7}`)
	expect("charged 7 for order 3")
	if failed := p.list("billing", "failed"); len(failed) != 1 || !strings.Contains(failed[0].Error, "more than 0") {
		t.Fatalf("failed: %+v", failed)
	}
}

func TestPubSubRepliesAreThoseOfRedis(t *testing.T) {
	need(t, "install redis-server", "redis-server", "--version")
	want, got := playScript(t, startRedis(t)), playScript(t, openDoor(t).addr)
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("after %q\nfanlog: %s\n Redis: %s", want[max(0, i-3):i], got[i], want[i])
		}
	}
	if len(got) != len(want) || !slices.Contains(want, `a < *["pmessage" "n*" "news" "first"]`) {
		t.Fatalf("fanlog:\n%s\nRedis:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func startRedis(t *testing.T) (addr string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	addr = l.Addr().String()
	must(t, l.Close())
	_, port, _ := net.SplitHostPort(addr)
	must(t, program(t, "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir()).Start())
	eventually(t, "Redis listens", func() bool {
		socket, err := net.Dial("tcp", addr)
		return err == nil && socket.Close() == nil
	})
	return addr
}

// playScript returns all that each connection receives after each command. A
// PING marks the end of that, since it is answered behind the messages before it.
func playScript(t *testing.T, addr string) (transcript []string) {
	script, err := os.ReadFile("testdata/pubsub.txt")
	must(t, err)
	peers, names := map[string]*peer{}, []string{"a", "b", "c", "p"}
	for _, name := range names {
		peers[name] = (&door{t: t, addr: addr}).connect()
	}
	for line := range strings.Lines(string(script)) {
		sender, command, _ := strings.Cut(strings.TrimSpace(line), " ")
		if peers[sender] == nil {
			continue
		}
		transcript = append(transcript, sender+" > "+command)
		peers[sender].send(command + "\r\n")
		for _, name := range append([]string{sender}, names...) {
			for reply := peers[name].do("PING", "end"); ; reply = peers[name].reply() {
				text := show(reply)
				if text == `"end"` || text == `*["pong" "end"]` {
					break
				}
				transcript = append(transcript, name+" < "+text)
			}
		}
	}
	return transcript
}

// show leaves out what is each server's own: its greeting, and its errors' wording.
func show(r wire.Reply) string {
	switch r.Kind {
	case wire.KindBulk:
		return fmt.Sprintf("%q", r.Bytes)
	case wire.KindError:
		return "-" + strings.Fields(string(r.Bytes))[0]
	case wire.KindArray, wire.KindPush:
		items := make([]string, len(r.Items))
		for i, item := range r.Items {
			items[i] = show(item)
		}
		return fmt.Sprintf("%c%s", r.Kind, items)
	default:
		return fmt.Sprintf("%c%s%d", r.Kind, r.Bytes, r.Int)
	}
}
