// Package remote calls a broker's HTTP door for the command line.
//
// A refusal is an [api.Error] with the broker's code. A call that was never
// sent, or that only reads, fails with [api.ErrUnavailable]; a change whose
// answer is lost, with [api.ErrOutcomeUnknown]. No change is ever sent twice.
package remote

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/base/cause"
	"github.com/fanlog/fanlog/internal/base/usertext"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

const (
	// answerTimeout is how long an answer may take, beyond a request's own wait.
	answerTimeout = time.Minute
	// largeBody is the size from which the door may refuse a body before it is sent.
	largeBody = 1 << 20
)

// Client is one namespace of a broker.
type Client struct {
	// OnMissed, unless nil, is told of the nodes that a change of accounts has not reached.
	OnMissed func(nodes []string)

	roots         []string     // the servers' URLs
	current       atomic.Int64 // among roots
	chosen        atomic.Bool  // the current one was ready, and has not failed since
	namespace     string
	http          *http.Client
	authorization string
}

// New returns a client of the door at a server: a URL, "host:port" or a port. Of
// several, with commas between them, it uses the first that is ready, and chooses
// again when that one fails. It connects on its first call.
func New(servers, namespace string) (*Client, error) {
	var roots []string
	for server := range strings.SplitSeq(servers, ",") {
		root, err := parseServer(server)
		if err != nil {
			return nil, err
		}
		roots = append(roots, root)
	}
	transport := &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		MaxIdleConnsPerHost:   64,
		IdleConnTimeout:       time.Minute, // less than the door's, so that it never closes one under a request
		ExpectContinueTimeout: time.Second,
	}
	// A redirect would turn a POST into a GET.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{roots: roots, namespace: namespace, http: &http.Client{Transport: transport, CheckRedirect: stay}}, nil
}

func parseServer(server string) (string, error) {
	text := strings.TrimSpace(server)
	if _, err := strconv.ParseUint(strings.TrimPrefix(text, ":"), 10, 16); err == nil {
		text = "127.0.0.1:" + strings.TrimPrefix(text, ":")
	}
	bare := !strings.Contains(text, "://")
	if bare {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(text, "?#") {
		return "", api.ErrInvalid.Withf("--server is not an HTTP address: write host:port, or a URL such as http://127.0.0.1:8080")
	}
	if bare && u.Port() == "" {
		u.Host = net.JoinHostPort(u.Hostname(), "8080")
	}
	return strings.TrimRight(u.String(), "/"), nil
}

// Call makes a request, and decodes the answer as a T.
func Call[T any](ctx context.Context, c *Client, r Request) (answer T, err error) {
	ctx, cancel := context.WithTimeout(ctx, max(r.Wait, r.Wait+answerTimeout))
	defer cancel()
	response, err := c.send(ctx, r)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return answer, c.broken(r.Method, err)
	}
	if json.Unmarshal(data, &answer) != nil {
		return answer, c.notFanlog("a body that fanlog does not send")
	}
	return answer, nil
}

// send returns a successful answer.
func (c *Client) send(ctx context.Context, r Request) (*http.Response, error) {
	for {
		response, err := c.sendOnce(ctx, r)
		if wait := cause.RetryIn(err); wait == 0 || !backoff.Sleep(ctx, wait) {
			return response, err
		}
	}
}

// sendOnce is send, except that it does not wait for a rate.
func (c *Client) sendOnce(ctx context.Context, r Request) (*http.Response, error) {
	switch {
	case len(c.roots) == 1 || c.chosen.Load():
	case r.NeedsNoLeader:
		c.choose(ctx)
	default:
		c.AwaitReady(ctx) // if none is, the call finds out why
	}
	root := c.root()
	ctx, stop := c.watch(ctx, root)
	request, err := c.build(ctx, root, r)
	if err != nil {
		stop()
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		stop()
		return nil, c.broken(r.Method, err)
	}
	response.Body = watchedBody{response.Body, stop}
	if missed := response.Header.Get("Fanlog-Missed-Nodes"); missed != "" && c.OnMissed != nil {
		c.OnMissed(strings.Split(missed, ","))
	}
	if response.StatusCode/100 == 2 {
		return response, nil
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusServiceUnavailable || response.StatusCode == http.StatusGatewayTimeout {
		c.chosen.Store(false)
	}
	return nil, c.refusal(r.Method, response)
}

func (c *Client) refusal(method string, response *http.Response) error {
	var problem jsonform.Problem
	body, _ := io.ReadAll(io.LimitReader(response.Body, 4<<20)) // one that is cut short does not decode
	err := json.Unmarshal(body, &problem)
	switch {
	case bytes.HasPrefix(body, []byte("Client sent an HTTP request to an HTTPS server")):
		return fmt.Errorf("%s speaks TLS: start --server with https://", c.root())
	case problem.Code == api.ErrUnauthenticated.Code && c.authorization == "":
		return fmt.Errorf("%w (--user, --token or --cert)", problem.API())
	case err == nil && problem.Code != "" && problem.Count > 0:
		return &wire.PartialError{Count: problem.Count, Err: problem.API()}
	case err == nil && problem.Code != "":
		return problem.API()
	case response.StatusCode >= http.StatusBadGateway:
		return c.broken(method, errors.New(response.Status)) // a proxy, whose broker is away
	}
	return c.notFanlog(response.Status)
}

// broken words a fault of the connection.
func (c *Client) broken(method string, err error) error {
	if errors.Is(err, context.Canceled) {
		return context.Canceled
	}
	c.chosen.Store(false)
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return api.ErrUnavailable.Withf(`no server answers at %s (%v): start one with "fanlog serve", or name yours with --server or FANLOG_SERVER`,
			c.root(), cmp.Or(errors.Unwrap(op.Err), op.Err))
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%s is not trusted (%w): give its authority with --ca, and use a host name that its certificate has", c.root(), err)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return fmt.Errorf("%s refused the TLS handshake (%w): check --cert against its --tls-client-ca", c.root(), op.Err)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return fmt.Errorf("%s does not speak TLS: start --server with http://", c.root())
	}
	// Package http has no type for this error.
	if strings.Contains(err.Error(), "malformed HTTP") {
		return c.notFanlog("something other than HTTP")
	}
	if method == http.MethodGet {
		return api.ErrUnavailable.Withf("no answer came from %s (%v): check that the server runs, and that this is its HTTP port", c.root(), err)
	}
	return api.ErrOutcomeUnknown.Withf("no answer came from %s (%v): the change may have been made, so look before you repeat it", c.root(), err)
}

func (c *Client) notFanlog(answer string) error {
	return fmt.Errorf("%s answered with %s: set --server to fanlog's HTTP address, which its log names at start", c.root(), answer)
}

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
