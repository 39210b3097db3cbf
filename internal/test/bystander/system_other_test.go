//go:build !linux

package bystander

import "syscall"

// endsWithTheTest has no means here.
func endsWithTheTest() *syscall.SysProcAttr { return nil }

// smallSegments only saves time, and is done without here.
func smallSegments(string, string, syscall.RawConn) error { return nil }
