package socket

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pair returns the two ends of a connection.
func pair(t *testing.T) (near *Conn, far net.Conn) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	conn, err := Dial(t.Context(), "tcp", l.Addr().String())
	must(t, err)
	far, err = l.Accept()
	must(t, err)
	t.Cleanup(func() { conn.Close(); far.Close() })
	return conn.(*Conn), far
}

func TestAWriteLargerThanTheSocketArrivesWholeAndThenTheEnd(t *testing.T) {
	near, far := pair(t)
	sent := bytes.Repeat([]byte("0123456789a"), 2<<20)
	go func() {
		if n, err := near.Write(sent); n != len(sent) || err != nil {
			t.Errorf("wrote %d bytes: %v", n, err)
		}
		near.Close()
	}()
	got, err := io.ReadAll(Wrap(far))
	if err != nil || !bytes.Equal(got, sent) {
		t.Fatalf("got %d of %d bytes: %v", len(got), len(sent), err)
	}
}

func TestErrorsAreThoseOfPackageNet(t *testing.T) {
	near, far := pair(t)
	must(t, near.SetReadDeadline(time.Now().Add(time.Millisecond)))
	_, err := near.Read(make([]byte, 1))
	if op, ok := errors.AsType[*net.OpError](err); !ok || op.Op != "read" || !op.Timeout() || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("past the deadline: %v", err)
	}

	must(t, near.SetDeadline(time.Time{}))
	must(t, far.(*net.TCPConn).SetLinger(0))
	must(t, far.Close())
	_, err = near.Read(make([]byte, 1))
	if _, ok := errors.AsType[*os.SyscallError](err); !ok {
		t.Errorf("after a reset: %v", err)
	}

	must(t, near.Close())
	if _, err := near.Write([]byte("x")); !errors.Is(err, net.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}
