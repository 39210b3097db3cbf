//go:build !linux

package bystander

import "syscall"

// endsWithTheTest has no means here.
func endsWithTheTest() *syscall.SysProcAttr { return nil }
