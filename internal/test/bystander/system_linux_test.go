package bystander

import (
	"errors"
	"syscall"
)

// endsWithTheTest keeps a server from outliving a test that is killed or times out, which runs no clean-up.
func endsWithTheTest() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// smallSegments gives a connection those of a real network. With loopback's, the kernel would take
// megabytes off the broker's hands for each client that reads nothing.
func smallSegments(_, _ string, socket syscall.RawConn) (err error) {
	failure := socket.Control(func(fd uintptr) { err = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 1400) })
	return errors.Join(failure, err)
}
