//go:build !linux

package contestant

import (
	"os"
	"os/exec"
	"time"
)

func startProcess(cmd *exec.Cmd) error { return cmd.Start() }

func killProcess(p *os.Process) { _ = p.Kill() }

func lowerPriority(int) error { return nil }

func processCPU(int) time.Duration { return 0 }

func processMemory(int, string) int64 { return 0 }

func processWrites(int) int64 { return 0 }

func processTraffic(int) map[string]traffic { return nil }

// SettleDisks does something on Linux only.
func SettleDisks() {}
