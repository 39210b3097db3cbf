package server

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/pemfile"
)

// certificates serves TLS from files, and reads them again when a handshake
// finds that they have changed.
type certificates struct {
	cert, key, clientCA string
	pairFlags, caFlag   string // which name them
	logger              *slog.Logger

	mu     sync.Mutex
	seen   []os.FileInfo // when they were last read, with nil for one that was missing
	config *tls.Config
}

// loadCertificates returns nil if the config asks for no TLS.
func loadCertificates(config Config) (*certificates, error) {
	c := &certificates{
		cert: config.TLSCert, key: config.TLSKey, clientCA: config.TLSClientCA, logger: config.Logger,
		pairFlags: "--tls-cert and --tls-key", caFlag: "--tls-client-ca",
	}
	switch {
	case c.cert == "" && c.key == "" && c.clientCA == "":
		return nil, nil
	case c.cert == "" || c.key == "":
		return nil, api.ErrInvalid.Withf("TLS needs both --tls-cert and --tls-key: give the server's certificate and its key, as PEM files")
	}
	return c, c.load()
}

func (c *certificates) load() error {
	c.seen = c.stat()
	return c.read()
}

// wrap is how every door gets TLS.
func (c *certificates) wrap(l net.Listener) net.Listener {
	if c == nil || l == nil {
		return l
	}
	return tls.NewListener(l, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return c.current(), nil }})
}

func (c *certificates) current() *tls.Config {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now := c.stat(); !slices.EqualFunc(now, c.seen, unchanged) {
		c.seen = now
		// A renewal writes two files, so for a moment they may not belong together.
		if err := c.read(); err != nil {
			c.logger.Warn("the TLS files have changed, but the old ones stay in use", "error", err)
		} else {
			c.logger.Info("the TLS files have been read again", "expires", c.config.Certificates[0].Leaf.NotAfter)
		}
	}
	return c.config
}

func (c *certificates) stat() (infos []os.FileInfo) {
	for _, path := range []string{c.cert, c.key, c.clientCA} {
		info, _ := os.Stat(path) // read reports the fault
		infos = append(infos, info)
	}
	return infos
}

func unchanged(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func (c *certificates) read() error {
	pair, err := pemfile.KeyPair(c.cert, c.key)
	if err != nil {
		return fmt.Errorf("%s: %w", c.pairFlags, err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	if c.clientCA != "" {
		config.ClientCAs, err = pemfile.Authorities(c.clientCA)
		if err != nil {
			return fmt.Errorf("%s: %w", c.caFlag, err)
		}
		// A resumed session would outlast the removal of its authority.
		config.ClientAuth, config.SessionTicketsDisabled = tls.VerifyClientCertIfGiven, true
	}
	c.config = config
	return nil
}
