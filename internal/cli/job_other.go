//go:build unix && !linux

package cli

import "syscall"

// dieWithThread leaves it all to the watchdog.
func dieWithThread(*syscall.SysProcAttr) {}
