package bystander

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
)

// program is the real one, serving with a limit on its memory.
type program struct {
	t          *testing.T
	path, data string
	server     *exec.Cmd
	ended      chan struct{} // closed once its log has
	remote     api.Broker
	doors      logEntry
	lastLines  []string // of its log, to be read once that has ended
}

// keptLines is how much of its log a test that fails shows. That says why the server closed a connection.
const keptLines = 30

type logEntry struct{ Level, Msg, HTTP, RESP, MQTT, Kafka, AMQP string }

func (p *program) Broker() api.Broker { return p.remote }
func (p *program) HTTPAddr() string   { return p.doors.HTTP }
func (p *program) RESPAddr() string   { return p.doors.RESP }
func (p *program) MQTTAddr() string   { return p.doors.MQTT }
func (p *program) KafkaAddr() string  { return p.doors.Kafka }
func (p *program) AMQPAddr() string   { return p.doors.AMQP }

var built = flag.String("program", "", "the path of the program for -full and -soak, in place of building it")

func startProgram(t *testing.T) *program {
	p := &program{t: t, path: *built, data: t.TempDir()}
	if p.path == "" {
		p.path = filepath.Join(t.TempDir(), "fanlog.exe")
		if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", p.path, "../../../cmd/fanlog").CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	p.start()
	t.Cleanup(p.kill)
	return p
}

func (p *program) start() {
	p.server = exec.Command(p.path, "serve", "--data", p.data, "--memory-limit", fmt.Sprint(memoryBytes), "--auth", "off", "--log-format", "json",
		"--http", "0", "--resp", "0", "--mqtt", "0", "--kafka", "0", "--amqp", "0")
	p.server.Env, p.server.SysProcAttr = []string{}, endsWithTheTest()
	log, err := p.server.StderrPipe()
	if err == nil {
		err = p.server.Start()
	}
	if err != nil {
		p.t.Fatal(err)
	}
	ready, ended := make(chan logEntry, 1), make(chan struct{})
	go func() {
		defer close(ended)
		for lines := bufio.NewScanner(log); lines.Scan(); {
			p.lastLines = append(p.lastLines[max(len(p.lastLines)+1-keptLines, 0):], lines.Text())
			var entry logEntry
			if err := json.Unmarshal(lines.Bytes(), &entry); err != nil || entry.Level == "ERROR" {
				p.t.Errorf("the server says: %s", lines.Text())
			} else if entry.Msg == "fanlog is ready" {
				ready <- entry
			}
		}
	}()
	select {
	case p.doors = <-ready:
	case <-ended:
		p.t.Fatal("the server ended before it was ready")
	}
	p.ended = ended
	p.reconnect()
}

// reconnect replaces the program's client, and so gives back the buffers that its connections have grown.
func (p *program) reconnect() {
	if p.remote != nil {
		p.remote.Close()
	}
	remote, err := client.Dial(p.t.Context(), p.RESPAddr())
	if err != nil {
		p.kill()
		p.t.Fatal(err)
	}
	p.remote = remote
}

// kill first judges the most memory that the program has had, where the system tells.
func (p *program) kill() {
	if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.server.Process.Pid)); err == nil {
		var kib int64
		_, rest, _ := strings.Cut(string(status), "VmHWM:")
		if _, err := fmt.Sscan(rest, &kib); err != nil || kib<<10 > memoryBytes {
			p.t.Errorf("the server's resident memory was past its limit: %d MiB, %v", kib>>10, err)
		}
		p.t.Logf("the server's resident memory was %d MiB at most", kib>>10)
	}
	if p.remote != nil {
		p.remote.Close()
	}
	_ = p.server.Process.Kill() // If it has ended by itself, its log has said why.
	<-p.ended
	_ = p.server.Wait()
	if p.t.Failed() {
		p.t.Logf("the server's log ends:\n%s", strings.Join(p.lastLines, "\n"))
	}
}
