package jwt

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/pemfile"
	"github.com/fanlog/fanlog/internal/base/usertext"
)

const (
	maxDocumentBytes, maxKeys, maxRedirects = 1 << 20, 100, 5
	// leastSecretBytes is what HS256 takes.
	leastSecretBytes = 32
)

// source loads an issuer's keys.
type source func(context.Context) ([]jose.JSONWebKey, error)

func sourceOf(c Config) (source, error) {
	switch {
	case c.Key != "" && c.Secret != "", c.Key+c.Secret != "" && c.JWKSURL+c.CA != "":
		return nil, api.ErrInvalid.Withf("jwt has more than one source of keys: keep key, or secret, or the provider's jwks_url and ca")
	case c.Secret != "" && len(c.Secret) < leastSecretBytes:
		return nil, api.ErrInvalid.Withf("jwt.secret is short enough to be guessed: give at least %d random bytes", leastSecretBytes)
	case c.Secret != "":
		return func(context.Context) ([]jose.JSONWebKey, error) {
			return []jose.JSONWebKey{{Key: []byte(c.Secret)}}, nil
		}, nil
	case c.Key != "":
		if _, err := readKeys(c.Key); err != nil {
			return nil, api.ErrInvalid.Withf("jwt.key: %v", err)
		}
		return func(context.Context) ([]jose.JSONWebKey, error) { return readKeys(c.Key) }, nil
	}
	p, err := newProvider(c)
	if err != nil {
		return nil, api.ErrInvalid.Withf("jwt: %v", err)
	}
	return p.keys, nil
}

// readKeys reads PEM public keys and certificates, or a JWK set.
func readKeys(path string) (keys []jose.JSONWebKey, _ error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w: check the path and its permissions", err)
	}
	text := usertext.Decode(data)
	var set keySet
	if json.Unmarshal(text, &set) == nil {
		keys = set.signing()
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if key := publicKeyOf(block); key.IsPublic() {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%q holds no public key: give a PEM file with a line -----BEGIN PUBLIC KEY-----, a certificate, or a JWK set", path)
	}
	return keys, nil
}

func publicKeyOf(block *pem.Block) jose.JSONWebKey {
	if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
		return jose.JSONWebKey{Key: certificate.PublicKey}
	}
	if key, err := x509.ParsePKCS1PublicKey(block.Bytes); err == nil {
		return jose.JSONWebKey{Key: key}
	}
	key, _ := x509.ParsePKIXPublicKey(block.Bytes) // nil is no public key
	return jose.JSONWebKey{Key: key}
}

// keySet is a JWK set. Its keys are read one by one, since it may have kinds that are unknown here.
type keySet struct {
	Keys []json.RawMessage `json:"keys"`
}

// signing returns the public keys that are for signatures.
func (s keySet) signing() (keys []jose.JSONWebKey) {
	for _, text := range s.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() && key.Use != "enc" && len(keys) < maxKeys {
			keys = append(keys, key)
		}
	}
	return keys
}

// provider publishes its keys as OpenID Connect Discovery says, or at an address that is configured.
type provider struct {
	issuer, keysURL string
	client          http.Client
}

func newProvider(c Config) (_ *provider, err error) {
	if err := checkURL(cmp.Or(c.JWKSURL, c.Issuer)); err != nil {
		return nil, fmt.Errorf("%w: give the provider's address as issuer or jwks_url, or give key or secret", err)
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: new(tls.Config)}
	if c.CA != "" {
		transport.TLSClientConfig.RootCAs, err = pemfile.Authorities(c.CA)
	}
	return &provider{c.Issuer, c.JWKSURL, http.Client{Transport: transport, CheckRedirect: checkRedirect}}, err
}

// checkURL refuses one from which others could slip in keys of their own.
func checkURL(address string) error {
	if u, err := url.Parse(address); err == nil && u.Host != "" {
		ip, _ := netip.ParseAddr(u.Hostname()) // a name is no loopback address
		if u.Scheme == "https" || (u.Scheme == "http" && (ip.IsLoopback() || u.Hostname() == "localhost")) {
			return nil
		}
	}
	return fmt.Errorf("%.200q is neither an https URL nor an http one on loopback", address)
}

func checkRedirect(next *http.Request, before []*http.Request) error {
	if len(before) > maxRedirects {
		return errors.New("there are too many redirects")
	}
	return checkURL(next.URL.String())
}

func (p *provider) keys(ctx context.Context) ([]jose.JSONWebKey, error) {
	address, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	set, err := fetch[keySet](ctx, &p.client, address)
	if err != nil {
		return nil, err
	}
	keys := set.signing()
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s lists no public key for signatures", address)
	}
	return keys, nil
}

// discover returns the address of the keys.
func (p *provider) discover(ctx context.Context) (string, error) {
	if p.keysURL != "" {
		return p.keysURL, nil
	}
	type metadata struct {
		Issuer  string `json:"issuer"`
		KeysURL string `json:"jwks_uri"`
	}
	found, err := fetch[metadata](ctx, &p.client, strings.TrimSuffix(p.issuer, "/")+"/.well-known/openid-configuration")
	if err != nil {
		return "", err
	}
	if found.Issuer != p.issuer {
		return "", fmt.Errorf("the provider calls itself %.200q: write jwt.issuer exactly so", found.Issuer)
	}
	return found.KeysURL, checkURL(found.KeysURL)
}

func fetch[T any](ctx context.Context, client *http.Client, address string) (document T, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return document, err
	}
	response, err := client.Do(request)
	if err != nil {
		return document, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return document, fmt.Errorf("%s answers with status %d", address, response.StatusCode)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxDocumentBytes)).Decode(&document); err != nil {
		return document, fmt.Errorf("%s gives no JSON of up to 1 MiB: %w", address, err)
	}
	return document, nil
}
