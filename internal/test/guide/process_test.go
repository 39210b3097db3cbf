//go:build unix

package guide

import (
	"bufio"
	"context"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// patience bounds one command, which may be the broker or the compiler, on a busy machine.
const patience = 8 * time.Minute

// A process is a running command line. As at a terminal, its stdout and stderr are one
// stream, and an interrupt reaches all that it has started.
type process struct {
	t     *testing.T
	cmd   *exec.Cmd
	lines *bufio.Scanner
}

func start(t *testing.T, folder string, env []string, command string) *process {
	t.Log("$", command)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	cmd := exec.CommandContext(ctx, "bash", "-o", "pipefail", "-c", command)
	cmd.Dir, cmd.Env = folder, env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	output, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	p := &process{t: t, cmd: cmd, lines: bufio.NewScanner(output)}
	t.Cleanup(func() {
		cancel()
		if cmd.ProcessState == nil {
			_, _ = p.wait() // the test has failed or was skipped, and its log gets the rest
		}
	})
	return p
}

// next waits for a line. There is none once the command has ended.
func (p *process) next() (line string, ok bool) {
	if !p.lines.Scan() {
		return "", false
	}
	p.t.Log(p.lines.Text())
	return p.lines.Text(), true
}

func (p *process) interrupt() {
	must(p.t, syscall.Kill(-p.cmd.Process.Pid, syscall.SIGINT))
}

// wait returns the lines that are left, and how the command has ended.
func (p *process) wait() (rest []string, err error) {
	for line, ok := p.next(); ok; line, ok = p.next() {
		rest = append(rest, line)
	}
	return rest, p.cmd.Wait()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
