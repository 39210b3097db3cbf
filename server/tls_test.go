package server

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
)

// issue makes a certificate for a name and for loopback. Without an issuer it is an authority.
func issue(t *testing.T, name string, issuer *tls.Certificate) *tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	expectError(t, err, nil, "")
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotAfter: time.Now().Add(time.Hour), IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	expectError(t, err, nil, "")
	leaf, err := x509.ParseCertificate(der)
	expectError(t, err, nil, "")
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

// savePEM replaces a file as a renewal does, and writes it as Notepad does.
func savePEM(t *testing.T, path, kind string, der []byte) {
	text := "\ufeff" + strings.ReplaceAll(string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})), "\n", "\r\n")
	expectError(t, os.WriteFile(path+".new", []byte(text), 0o600), nil, "")
	expectError(t, os.Rename(path+".new", path), nil, "")
}

func saveKey(t *testing.T, path string, c *tls.Certificate) {
	der, err := x509.MarshalPKCS8PrivateKey(c.PrivateKey)
	expectError(t, err, nil, "")
	savePEM(t, path, "PRIVATE KEY", der)
}

func tlsConfig(t *testing.T, authority *tls.Certificate) Config {
	dir, own := t.TempDir(), issue(t, "first", authority)
	config := onlyRESP(Config{
		Memory: true, TLSCert: filepath.Join(dir, "cert"), TLSKey: filepath.Join(dir, "key"), TLSClientCA: filepath.Join(dir, "ca"),
		Users: []api.UserConfig{{Name: "ana", Role: api.AdminRole}},
	}, listen(t))
	config.HTTP, config.MQTT, config.Kafka = "0", "0", "0"
	savePEM(t, config.TLSCert, "CERTIFICATE", own.Leaf.Raw)
	savePEM(t, config.TLSClientCA, "CERTIFICATE", authority.Leaf.Raw)
	saveKey(t, config.TLSKey, own)
	return config
}

func trusting(authority, own *tls.Certificate) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(authority.Leaf)
	if own != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own, nil }
	}
	return config
}

func TestAClientCertificateLogsIn(t *testing.T) {
	ctx, authority := t.Context(), issue(t, "authority", nil)
	s := start(ctx, t, tlsConfig(t, authority))
	for _, tc := range []struct {
		certificate *tls.Certificate
		resp        error
		http        string
	}{
		{issue(t, "ana", authority), nil, `"name":"ana"`},
		{nil, api.ErrUnauthenticated, "needs a login"},
		{issue(t, "eve", authority), api.ErrUnauthenticated, "which is no user"},
		{issue(t, "ana", issue(t, "authority", nil)), api.ErrUnavailable, ""},
	} {
		b, err := client.Dial(ctx, s.RESPAddr(), client.TLS(trusting(authority, tc.certificate)))
		expectError(t, err, tc.resp, "")
		if err == nil {
			if list, err := b.Accounts().Connections(ctx, api.Page{}); err != nil || list[0].User != "ana" || !list[0].TLS {
				t.Errorf("the connections are %+v, %v", list, err)
			}
			b.Close()
		}
		web := http.Client{Transport: &http.Transport{TLSClientConfig: trusting(authority, tc.certificate), DisableKeepAlives: true}}
		var body []byte
		if response, err := web.Get("https://" + s.HTTPAddr() + "/whoami"); err == nil {
			body, _ = io.ReadAll(response.Body)
			response.Body.Close()
		}
		if !strings.Contains(string(body), tc.http) || (len(body) == 0) != (tc.http == "") {
			t.Errorf("HTTP answered %q, want %q", body, tc.http)
		}
	}
	_, err := client.Dial(ctx, s.RESPAddr())
	expectError(t, err, api.ErrUnavailable, "")
}

func TestARenewedCertificateIsServedOnceItIsWhole(t *testing.T) {
	authority := issue(t, "authority", nil)
	config := tlsConfig(t, authority)
	s := start(t.Context(), t, config)
	expectServed := func(name string) {
		t.Helper()
		for _, d := range s.openDoors() {
			conn, err := tls.Dial("tcp", d.addr(), trusting(authority, nil))
			expectError(t, err, nil, "")
			if got := conn.ConnectionState().PeerCertificates[0].Subject.CommonName; got != name {
				t.Errorf("the %s door serves %q, want %q", d.name, got, name)
			}
			conn.Close()
		}
	}
	renewed := issue(t, "second", authority)
	savePEM(t, config.TLSCert, "CERTIFICATE", renewed.Leaf.Raw)
	expectServed("first")
	saveKey(t, config.TLSKey, renewed)
	expectServed("second")
}

func TestUnusableTLSFilesStopTheStart(t *testing.T) {
	for want, spoil := range map[string]func(*Config){
		"needs both":           func(c *Config) { c.TLSKey = "" },
		"check the path":       func(c *Config) { c.TLSCert += ".missing" },
		"its own PEM key":      func(c *Config) { c.TLSCert = c.TLSClientCA },
		"holds no certificate": func(c *Config) { c.TLSClientCA = c.TLSKey },
	} {
		config := tlsConfig(t, issue(t, "authority", nil))
		spoil(&config)
		if _, err := Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
