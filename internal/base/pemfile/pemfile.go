// Package pemfile reads certificates and keys as editors save them. Its errors
// name the file, and quote none of it.
package pemfile

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/fanlog/fanlog/internal/base/usertext"
)

// KeyPair reads a certificate, with any chain after it, and its private key.
func KeyPair(certPath, keyPath string) (tls.Certificate, error) {
	cert, err := read(certPath)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := read(keyPath)
	if err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return pair, fmt.Errorf("%q and %q cannot be used (%w): give a PEM certificate and its own PEM key, without a passphrase", certPath, keyPath, err)
	}
	return pair, nil
}

// Authorities reads the certificates to trust.
func Authorities(path string) (*x509.CertPool, error) {
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%q holds no certificate: give a PEM file, which has a line -----BEGIN CERTIFICATE-----", path)
	}
	return pool, nil
}

func read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w: check the path and its permissions", err)
	}
	return usertext.Decode(data), nil
}
