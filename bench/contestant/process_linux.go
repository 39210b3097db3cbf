package contestant

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// startProcess gives the server a process group, so that a kill also reaches
// what it has forked, and keeps it from outliving the benchmark.
func startProcess(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return cmd.Start()
}

func killProcess(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }

// lowerPriority reaches all threads of the process, which is alone in its group.
func lowerPriority(pid int) error { return syscall.Setpriority(syscall.PRIO_PGRP, pid, 10) }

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

// processWrites reads write_bytes in proc_pid_io(5).
func processWrites(pid int) (written int64) {
	counters, _ := os.ReadFile(fmt.Sprintf("/proc/%d/io", pid))
	_, value, _ := bytes.Cut(counters, []byte("\nwrite_bytes:"))
	_, _ = fmt.Sscan(string(value), &written)
	return written
}

// processTraffic asks each of a child's TCP sockets, through a copy of its descriptor.
func processTraffic(pid int) map[string]traffic {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(process)
	dir, all := fmt.Sprintf("/proc/%d/fd/", pid), map[string]traffic{}
	descriptors, _ := os.ReadDir(dir)
	for _, d := range descriptors {
		name, _ := os.Readlink(dir + d.Name())
		number, _ := strconv.Atoi(d.Name())
		if !strings.HasPrefix(name, "socket:") {
			continue
		}
		socket, err := unix.PidfdGetfd(process, number, 0)
		if err != nil {
			continue
		}
		if info, err := unix.GetsockoptTCPInfo(socket, unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			all[name] = traffic{int64(info.Bytes_sent), int64(info.Bytes_received)}
		}
		unix.Close(socket)
	}
	return all
}

// SettleDisks returns once the system has written what is waiting, so that no
// run pays for the files that the one before has made or removed.
func SettleDisks() { syscall.Sync() }
