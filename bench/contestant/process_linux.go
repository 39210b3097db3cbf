package contestant

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// startProcess gives the server a process group, so that a kill also reaches
// what it has forked, and keeps it from outliving the benchmark.
func startProcess(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return cmd.Start()
}

func killProcess(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }

// processCPU reads utime and stime, the 14th and 15th fields in proc_pid_stat(5).
func processCPU(pid int) time.Duration {
	const tick = time.Second / 100
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fromThird := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fromThird) < 13 {
		return 0
	}
	user, _ := strconv.Atoi(string(fromThird[11]))
	system, _ := strconv.Atoi(string(fromThird[12]))
	return time.Duration(user+system) * tick
}

// processMemory reads a field in proc_pid_status(5), which is in KiB.
func processMemory(pid int, field string) int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, value, _ := bytes.Cut(status, []byte(field+":"))
	var kibibytes int64
	_, _ = fmt.Sscan(string(value), &kibibytes)
	return kibibytes << 10
}

// SettleDisks returns once the system has written what is waiting, so that no
// run pays for the files that the one before has made or removed.
func SettleDisks() { syscall.Sync() }
