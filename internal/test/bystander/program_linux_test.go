package bystander

import "syscall"

// endsWithTheTest keeps a server from outliving a test that is killed or times out, which runs no clean-up.
func endsWithTheTest() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
