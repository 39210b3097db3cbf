//go:build unix

package cli

import (
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"syscall"
)

// watchdogScript reads a process group's id, and kills that group if its input ends
// before a second line. The input is a pipe that closes however the worker dies.
const watchdogScript = `trap '' HUP INT TERM; read -r group || exit; read -r _ || kill -s KILL -- "-$group"`

// startTethered starts a command that, with all that it starts, cannot outlive the worker
// until untether is called, by the same goroutine. It gets a process group of its own, so
// that Ctrl-C reaches only the worker, and a kill reaches all of the command.
func startTethered(cmd *exec.Cmd) (untether func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	dieWithThread(cmd.SysProcAttr)
	orders, wait := startWatchdog()
	runtime.LockOSThread()
	if err := cmd.Start(); err != nil {
		runtime.UnlockOSThread()
		wait()
		return nil, err
	}
	fmt.Fprintln(orders, cmd.Process.Pid)
	return func() {
		runtime.UnlockOSThread()
		fmt.Fprintln(orders)
		wait()
	}, nil
}

// startWatchdog returns a watchdog's input, and a function that closes that and waits
// for it. A system without a shell does without one.
func startWatchdog() (orders io.Writer, wait func()) {
	watchdog := exec.Command("/bin/sh", "-c", watchdogScript) //nolint:noctx // It must outlive every context.
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := watchdog.StdinPipe()
	if err != nil || watchdog.Start() != nil {
		return io.Discard, func() {}
	}
	return input, func() {
		_ = input.Close()
		_ = watchdog.Wait() // its status says nothing of the command
	}
}
