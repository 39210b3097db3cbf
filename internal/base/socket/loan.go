package socket

import (
	"errors"
	"net"
	"sync/atomic"
)

// Loan is a connection that is lent out. Its reads and writes never wait.
type Loan struct {
	// Received and Sent count its bytes, unless they are nil.
	Received, Sent *atomic.Int64

	from *Conn
	fd   int
}

// Read returns how many bytes it has got. It gets none at the end of the stream and after
// any error, which the connection will meet by itself once it is returned.
func (l *Loan) Read(p []byte) int { return count(l.Received, l.read(p)) }

// Write returns how many bytes the system has taken.
func (l *Loan) Write(p []byte) int { return count(l.Sent, l.write(p)) }

func count(total *atomic.Int64, bytes int) int {
	if total != nil {
		total.Add(int64(bytes))
	}
	return bytes
}

// Return ends the loan. After an error the connection is closed.
func (l *Loan) Return() error {
	c := l.from
	c.mu.Lock()
	defer c.mu.Unlock()
	c.loan = nil
	tcp, err := reopen(l.fd)
	if err != nil {
		return err
	}
	c.tcp.Store(newStream(tcp))
	if c.closed {
		return errors.Join(net.ErrClosed, tcp.Close())
	}
	return errors.Join(tcp.SetReadDeadline(c.readDeadline), tcp.SetWriteDeadline(c.writeDeadline))
}
