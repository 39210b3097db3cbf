package remote

import (
	"crypto/tls"
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/usertext"
)

// UsePassword logs in as a user.
func (c *Client) UsePassword(user, password string) {
	c.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// UseToken logs in with a token.
func (c *Client) UseToken(token string) error {
	// One that comes from a file may bring the file's mark and line end.
	token = strings.TrimSpace(string(usertext.Decode([]byte(token))))
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return api.ErrInvalid.Withf(`--token is not a token: give the one word that "fanlog user token create" printed`)
	}
	c.authorization = "Bearer " + token
	return nil
}

// UseTLS sets whom to trust, and the client's own certificate.
func (c *Client) UseTLS(config *tls.Config) error {
	for _, root := range c.roots {
		if !strings.HasPrefix(root, "https:") {
			return api.ErrInvalid.Withf("--ca and --cert are for TLS, but --server is %s: start it with https://", root)
		}
	}
	c.http.Transport.(*http.Transport).TLSClientConfig = config
	return nil
}
