package cli

import "syscall"

// dieWithThread has the kernel kill a command when the thread that started it ends.
// That covers the moment before its watchdog knows it, but not its children.
func dieWithThread(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
