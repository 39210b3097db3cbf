package endurance

import (
	"bufio"
	"context"
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"
)

// process is the real program, with one data folder and its latest server.
type process struct {
	t          *testing.T
	path, data string
	server     *exec.Cmd
	ready      chan struct{} // closed once the server has named its address
	ended      chan struct{} // closed once its log has ended
	address    atomic.Pointer[string]
}

func build(t *testing.T) *process {
	p := &process{t: t, path: filepath.Join(t.TempDir(), "fanlog.exe"), data: t.TempDir()}
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", p.path, "../../../cmd/fanlog").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Cleanup(p.kill)
	return p
}

func (p *process) command(args ...string) *exec.Cmd {
	cmd := exec.Command(p.path, args...)
	cmd.Env = []string{}
	return cmd
}

func (p *process) start() {
	server := p.command("serve", "--data", p.data, "--http", "off", "--mqtt", "off", "--kafka", "off", "--amqp", "off", "--resp", "0", "--log-format", "json")
	log, err := server.StderrPipe()
	must(p.t, err)
	must(p.t, server.Start())
	ready, ended := make(chan struct{}), make(chan struct{})
	p.server, p.ready, p.ended = server, ready, ended
	go func() {
		defer close(ended)
		for lines := bufio.NewScanner(log); lines.Scan(); {
			var entry struct{ Level, Msg, RESP string }
			switch err := json.Unmarshal(lines.Bytes(), &entry); {
			case err != nil || entry.Level == "ERROR":
				p.t.Errorf("the server says: %s", lines.Text())
			case entry.Msg == "fanlog is ready":
				p.address.Store(&entry.RESP)
				close(ready)
			case entry.Level != "INFO":
				p.t.Log(lines.Text())
			}
		}
	}()
}

func (p *process) awaitReady() {
	select {
	case <-p.ready:
	case <-p.ended:
		p.t.Fatal("the server ended before it was ready")
	}
}

func (p *process) kill() {
	if p.server == nil {
		return
	}
	p.address.Store(nil)
	_ = p.server.Process.Kill() // If it has ended by itself, its log has said why.
	<-p.ended
	_ = p.server.Wait()
	p.server = nil
}

// dial connects to whichever port the latest server has.
func (p *process) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	for ctx.Err() == nil {
		if address := p.address.Load(); address != nil {
			return new(net.Dialer).DialContext(ctx, network, *address)
		}
		time.Sleep(2 * time.Millisecond)
	}
	return nil, ctx.Err()
}

// lastCheckpoint returns when the state was last written.
func (p *process) lastCheckpoint() time.Time {
	info, err := os.Stat(filepath.Join(p.data, "state.db"))
	must(p.t, err)
	return info.ModTime()
}

func (p *process) check() {
	p.t.Helper()
	if out, err := p.command("check", "--data", p.data).CombinedOutput(); err != nil {
		p.t.Fatalf("fanlog check: %v\n%s", err, out)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
