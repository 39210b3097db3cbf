//go:build !race

package socket

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// stream reads and writes by [call]. Waiting, deadlines, closing and errors are those of package net.
type stream struct {
	*net.TCPConn
	raw     syscall.RawConn
	in, out transfer
}

func newStream(tcp *net.TCPConn) *stream {
	s := &stream{TCPConn: tcp}
	s.raw, _ = tcp.SyscallConn() // which fails only for a nil connection
	s.in.try, s.out.try = s.in.receive, s.out.send
	return s
}

// transfer is the read or the write that is under way.
type transfer struct {
	sync.Mutex
	// try reports whether the transfer has ended, and else is called again once the socket is ready.
	// It is made once, so that no call allocates.
	try   func(fd uintptr) bool
	data  []byte
	done  int
	errno syscall.Errno
}

func (s *stream) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return s.TCPConn.Read(p)
	}
	t := &s.in
	t.begin(p)
	defer t.end()
	if err := s.raw.Read(t.try); err != nil || t.errno != 0 {
		return 0, s.failure("read", err, t.errno)
	}
	if t.done == 0 {
		return 0, io.EOF
	}
	return t.done, nil
}

func (s *stream) Write(p []byte) (int, error) {
	t := &s.out
	t.begin(p)
	defer t.end()
	if err := s.raw.Write(t.try); err != nil || t.errno != 0 {
		return t.done, s.failure("write", err, t.errno)
	}
	return t.done, nil
}

func (s *stream) failure(op string, err error, errno syscall.Errno) error {
	if wait, ok := errors.AsType[*net.OpError](err); ok {
		err = wait.Err
	} else if err == nil {
		err = os.NewSyscallError(op, errno)
	}
	return &net.OpError{Op: op, Net: "tcp", Source: s.LocalAddr(), Addr: s.RemoteAddr(), Err: err}
}

func (t *transfer) begin(data []byte) {
	t.Lock()
	t.data, t.done, t.errno = data, 0, 0
}

func (t *transfer) end() {
	t.data = nil
	t.Unlock()
}

func (t *transfer) receive(fd uintptr) bool {
	t.done, t.errno = call(unix.SYS_RECVFROM, fd, t.data)
	return t.errno != unix.EAGAIN
}

func (t *transfer) send(fd uintptr) bool {
	for t.errno = 0; t.done < len(t.data) && t.errno == 0; {
		var sent int
		sent, t.errno = call(unix.SYS_SENDTO, fd, t.data[t.done:])
		t.done += sent
	}
	return t.errno != unix.EAGAIN
}
