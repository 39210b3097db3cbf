//go:build !linux || race

package socket

import "net"

// stream is package net's own. The race detector needs that, to see that a read follows a write.
type stream = net.TCPConn

func newStream(tcp *net.TCPConn) *stream { return tcp }
