package server

import (
	"errors"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/fanlog/fanlog/internal/base/clientlog"
)

const idleTimeout = 2 * time.Minute

func newHTTPServer(handler http.Handler, logger *slog.Logger) *http.Server {
	silent := silentConns{conns: map[net.Conn]bool{}}
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		MaxHeaderBytes:    256 << 10, // all that is held for a client that has not logged in
		IdleTimeout:       idleTimeout,
		ErrorLog:          log.New(httpErrors{logger, clientlog.New("HTTP", logger)}, "", 0),
		ConnState:         silent.track,
		// Its own answer to "OPTIONS *" waits for a body without a deadline.
		DisableGeneralOptionsHandler: true,
	}
	server.RegisterOnShutdown(silent.close)
	return server
}

// httpErrors takes the lines of an [http.Server], where any client can cause one
// with a TLS handshake.
type httpErrors struct {
	logger  *slog.Logger
	clients *clientlog.Log
}

func (e httpErrors) Write(p []byte) (int, error) {
	line := strings.TrimSpace(string(p))
	if rest, ok := strings.CutPrefix(line, "http: TLS handshake error from "); ok {
		remote, cause, _ := strings.Cut(rest, ": ")
		e.clients.Refused(remote, "", errors.New("the TLS handshake failed: "+cause))
	} else {
		e.logger.Warn(line)
	}
	return len(p), nil
}

// silentConns holds the connections that have sent no request yet. Browsers and
// connection pools keep such spares, and [http.Server.Shutdown] would wait for them.
type silentConns struct {
	sync.Mutex
	conns map[net.Conn]bool // nil once closed
}

func (s *silentConns) track(conn net.Conn, state http.ConnState) {
	s.Lock()
	defer s.Unlock()
	switch {
	case state != http.StateNew:
		delete(s.conns, conn)
	case s.conns == nil:
		conn.Close()
	default:
		s.conns[conn] = true
	}
}

func (s *silentConns) close() {
	s.Lock()
	defer s.Unlock()
	for conn := range s.conns {
		conn.Close()
	}
	s.conns = nil
}
