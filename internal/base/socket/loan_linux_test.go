package socket

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"
)

func lend(t *testing.T, c *Conn) *Loan {
	loan, err := c.Lend()
	must(t, err)
	return loan
}

// await calls Wait again after a signal.
func await(loans ...*Loan) (ready []int) {
	for tries := 0; len(ready) == 0 && tries < 20; tries++ {
		ready = new(Poller).Wait(loans, time.Second)
	}
	return ready
}

func TestTheStreamGoesOnThroughALoan(t *testing.T) {
	silent, _ := pair(t)
	near, far := pair(t)
	other, loan := lend(t, silent), lend(t, near)
	loan.Received, loan.Sent = new(atomic.Int64), new(atomic.Int64)
	_, err := io.WriteString(far, "abcd")
	must(t, err)
	if ready := await(other, nil, loan); !slices.Equal(ready, []int{2}) {
		t.Fatalf("ready: %v", ready)
	}
	got := make([]byte, 4)
	if loan.Read(got[:3]) != 3 || other.Read(got) != 0 || loan.Write([]byte("x")) != 1 || loan.Received.Load() != 3 || loan.Sent.Load() != 1 {
		t.Fatalf("received %d bytes, and sent %d", loan.Received.Load(), loan.Sent.Load())
	}
	must(t, errors.Join(loan.Return(), other.Return()))
	_, err = io.ReadFull(near, got[3:])
	must(t, err)
	_, err = io.WriteString(near, "y")
	must(t, errors.Join(err, near.Close()))
	if answer, err := io.ReadAll(far); string(got) != "abcd" || string(answer) != "xy" || err != nil {
		t.Errorf("got %q, and answered %q: %v", got, answer, err)
	}
}

func TestALoanNeverWaitsForAClientThatDoesNotRead(t *testing.T) {
	near, _ := pair(t)
	loan, large := lend(t, near), make([]byte, 64<<20)
	if n := loan.Write(large); n == 0 || n == len(large) {
		t.Errorf("wrote %d bytes", n)
	}
	must(t, loan.Return())
}

func TestADeadlineThatIsSetDuringALoanHoldsAfterIt(t *testing.T) {
	near, _ := pair(t)
	loan := lend(t, near)
	must(t, near.SetReadDeadline(time.Unix(1, 0)))
	must(t, loan.Return())
	if _, err := near.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestClosingDuringALoanEndsTheStreamForBothSides(t *testing.T) {
	near, far := pair(t)
	loan := lend(t, near)
	must(t, near.Close())
	if ready := await(loan); len(ready) != 1 || loan.Read(make([]byte, 1)) != 0 {
		t.Errorf("ready: %v", ready)
	}
	if _, err := far.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the other end got %v", err)
	}
	if err := loan.Return(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("returning it: %v", err)
	}
	if _, err := near.Lend(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("lending it again: %v", err)
	}
}

func TestAConnectionThatIsResetDuringALoanKeepsItsAddresses(t *testing.T) {
	near, far := pair(t)
	loan := lend(t, near)
	must(t, far.(*net.TCPConn).SetLinger(0))
	must(t, far.Close())
	await(loan)
	must(t, loan.Return())
	if got, want := fmt.Sprint(near.LocalAddr(), near.RemoteAddr()), fmt.Sprint(far.RemoteAddr(), far.LocalAddr()); got != want {
		t.Errorf("got %s; want %s", got, want)
	}
	if _, err := near.Read(make([]byte, 1)); err == nil {
		t.Error("it can still be read")
	}
}
