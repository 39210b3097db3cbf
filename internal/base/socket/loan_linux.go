package socket

import (
	"cmp"
	"net"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func duplicate(tcp syscall.Conn) (copied int, err error) {
	raw, err := tcp.SyscallConn()
	if err != nil {
		return 0, err
	}
	closed := raw.Control(func(fd uintptr) { copied, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	return copied, cmp.Or(closed, err)
}

// reopen closes fd, whatever it returns.
func reopen(fd int) (*net.TCPConn, error) {
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

func (l *Loan) read(p []byte) int {
	n, _ := call(unix.SYS_RECVFROM, uintptr(l.fd), p)
	return n
}

func (l *Loan) write(p []byte) int {
	n, _ := call(unix.SYS_SENDTO, uintptr(l.fd), p)
	return n
}

func (l *Loan) shutDown() error { return unix.Shutdown(l.fd, unix.SHUT_RDWR) }

// Poller waits for loans. Its zero value is ready.
type Poller struct {
	fds   []unix.PollFd
	ready []int
}

// Wait returns the places of the loans that have bytes to read or have ended, as soon as there are any.
// It passes over those that are nil. It returns none once the timeout is up, and sometimes earlier.
// The result is good until the next call.
func (p *Poller) Wait(loans []*Loan, timeout time.Duration) []int {
	p.fds, p.ready = p.fds[:0], p.ready[:0]
	for _, l := range loans {
		watched := unix.PollFd{Fd: -1, Events: unix.POLLIN}
		if l != nil {
			watched.Fd = int32(l.fd)
		}
		p.fds = append(p.fds, watched)
	}
	if _, err := unix.Ppoll(p.fds, new(unix.NsecToTimespec(int64(timeout))), nil); err != nil {
		return nil // a signal has come
	}
	for place, watched := range p.fds {
		if watched.Revents != 0 {
			p.ready = append(p.ready, place)
		}
	}
	return p.ready
}
