//go:build !linux

package socket

import (
	"errors"
	"net"
	"syscall"
	"time"
)

// No loan is ever made here, so nothing after duplicate is called.

func duplicate(syscall.Conn) (int, error) { return 0, errors.ErrUnsupported }
func reopen(int) (*net.TCPConn, error)    { return nil, errors.ErrUnsupported }
func (*Loan) read([]byte) int             { return 0 }
func (*Loan) write([]byte) int            { return 0 }
func (*Loan) shutDown() error             { return errors.ErrUnsupported }

// Poller waits for loans.
type Poller struct{}

// Wait returns the places of the loans that can be read.
func (*Poller) Wait([]*Loan, time.Duration) []int { return nil }
