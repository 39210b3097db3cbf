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
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

const (
	// patience is how long an answer may take, beyond a request's own wait.
	patience = time.Minute
	// largeBody is the size from which the door may refuse a body before it is sent.
	largeBody = 1 << 20
)

// Client is one namespace of a broker.
type Client struct {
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
		return "", api.ErrInvalid.Withf("--server is not the address of an HTTP door: write host:port, or a URL such as http://127.0.0.1:8080")
	}
	if bare && u.Port() == "" {
		u.Host = net.JoinHostPort(u.Hostname(), "8080")
	}
	return strings.TrimRight(u.String(), "/"), nil
}

// Request is one call of a route.
type Request struct {
	Method string
	// Path holds the segments after the namespace, not yet escaped.
	Path  []string
	Query Query
	// Body is sent as it is if it is a []byte, and else as JSON.
	Body any
	// Wait is how long the broker may rightly take to answer.
	Wait time.Duration
	// NeedsNoLeader marks one that a node answers although it is not ready.
	NeedsNoLeader bool

	onlyCreate bool
	consuming  bool // a GET that moves the caller's place, so that a repeat would skip messages
}

// Get returns a request that reads a path.
func Get(query Query, path ...string) Request {
	return Request{Method: http.MethodGet, Path: path, Query: query}
}

// Post returns a request that sends a body to a path.
func Post(body any, path ...string) Request {
	return Request{Method: http.MethodPost, Path: path, Body: body}
}

// Waiting returns r with its Wait set.
func (r Request) Waiting(wait time.Duration) Request {
	r.Wait = wait
	return r
}

// Call makes a request, and decodes the answer as a T.
func Call[T any](ctx context.Context, c *Client, r Request) (answer T, err error) {
	ctx, cancel := context.WithTimeout(ctx, max(r.Wait, r.Wait+patience))
	defer cancel()
	body, err := c.open(ctx, r)
	if err != nil {
		return answer, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		return answer, c.broken(r.Method, err)
	}
	if json.Unmarshal(data, &answer) != nil {
		return answer, c.stranger("a body that fanlog does not send")
	}
	return answer, nil
}

// open returns the body of a successful answer.
func (c *Client) open(ctx context.Context, r Request) (io.ReadCloser, error) {
	response, err := c.send(ctx, r)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

// send returns a successful answer.
func (c *Client) send(ctx context.Context, r Request) (*http.Response, error) {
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
	if response.StatusCode/100 == 2 {
		return response, nil
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusServiceUnavailable || response.StatusCode == http.StatusGatewayTimeout {
		c.chosen.Store(false)
	}
	return nil, c.refusal(r.Method, response)
}

func (c *Client) build(ctx context.Context, root string, r Request) (_ *http.Request, err error) {
	address := root + "/ns/" + url.PathEscape(c.namespace)
	if r.Path[0] == "ns" {
		address = root
	}
	for _, segment := range r.Path {
		address += "/" + url.PathEscape(segment)
	}
	if len(r.Query) > 0 {
		address += "?" + r.Query.encode()
	}
	body, raw := r.Body.([]byte)
	if !raw && r.Body != nil {
		body, err = json.Marshal(r.Body)
		if err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if r.consuming {
		// Package http repeats a GET whose connection breaks, unless it has a body that cannot be rewound.
		request.Body, request.GetBody = io.NopCloser(bytes.NewReader(nil)), nil
	}
	if c.authorization != "" {
		request.Header.Set("Authorization", c.authorization)
	}
	if r.onlyCreate {
		request.Header.Set("If-None-Match", "*")
	}
	if len(body) >= largeBody {
		request.Header.Set("Expect", "100-continue")
	}
	return request, nil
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
		return fmt.Errorf("stopped after %d messages: %w", problem.Count, problem.API())
	case err == nil && problem.Code != "":
		return problem.API()
	case response.StatusCode >= http.StatusBadGateway:
		return c.broken(method, errors.New(response.Status)) // a proxy, whose broker is away
	}
	return c.stranger(response.Status)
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
		return c.stranger("something other than HTTP")
	}
	if method == http.MethodGet {
		return api.ErrUnavailable.Withf("no answer came from %s (%v): check that the server runs, and that this is its HTTP door", c.root(), err)
	}
	return api.ErrOutcomeUnknown.Withf("no answer came from %s (%v): the change may have been made, so look before you repeat it", c.root(), err)
}

func (c *Client) stranger(answer string) error {
	return fmt.Errorf("%s answered with %s: set --server to fanlog's HTTP door, which its log names at start", c.root(), answer)
}
