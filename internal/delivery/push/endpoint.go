package push

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

const (
	// maxAnswerBytes bounds what is read of an answer's headers, and of its body.
	maxAnswerBytes = 32 << 10
	// keptBodyBytes is how much of a refusal's body goes in its error.
	keptBodyBytes = 512
	// connectionBytes is about what a connection takes with those, its buffers and TLS.
	connectionBytes = 2*maxAnswerBytes + 64<<10
	idleTimeout     = 30 * time.Second
	// minSecretBytes keeps a header such as "Version: 2" from blanking out parts of every answer.
	minSecretBytes = 4
)

// endpoint makes requests. It uses a bare transport, which follows no redirect and knows no proxy.
type endpoint struct {
	config    api.Push
	url       *url.URL
	headers   headers
	network   *Network
	transport *http.Transport
	// secrets blanks out what an endpoint may echo.
	secrets *strings.Replacer
}

func newEndpoint(queue string, config api.Push, network *Network) *endpoint {
	u, _ := setting.PushURL(config.URL) // it was checked when it was set
	return &endpoint{
		config: config, url: u, headers: newHeaders(queue, config), network: network, secrets: hiding(config),
		transport: &http.Transport{
			DialContext: network.dial, TLSHandshakeTimeout: dialTimeout, ForceAttemptHTTP2: true, DisableCompression: true,
			MaxConnsPerHost: config.Concurrency, MaxIdleConnsPerHost: config.Concurrency, IdleConnTimeout: idleTimeout,
			MaxResponseHeaderBytes: maxAnswerBytes,
		},
	}
}

func hiding(config api.Push) *strings.Replacer {
	var pairs []string
	hide := func(secret string) {
		if len(secret) >= minSecretBytes {
			pairs = append(pairs, secret, "[hidden]")
		}
	}
	hide(config.Secret)
	for _, value := range config.Headers {
		hide(value)
		hide(value[strings.LastIndexByte(value, ' ')+1:]) // the token after "Bearer"
	}
	return strings.NewReplacer(pairs...)
}

// send POSTs a message, and gives up if either context ends.
func (e *endpoint) send(leased, requests context.Context, d *api.Delivery) (a answer) {
	release, ok := e.network.admit(requests, len(d.Value)+connectionBytes)
	if !ok {
		return answer{abandoned: true}
	}
	defer release()
	ctx, cancel := context.WithTimeout(leased, e.config.Timeout)
	defer cancel()
	defer context.AfterFunc(requests, cancel)()

	var connected atomic.Bool
	a.sent = time.Now()
	response, err := e.transport.RoundTrip(e.request(d).WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})))
	a.Message, a.connected = d.ID, connected.Load()
	switch {
	case err == nil:
		e.read(response, &a)
	case leased.Err() != nil || requests.Err() != nil:
		a.abandoned = true
	case !a.connected:
		a.Error = "no connection: " + e.excerpt(err.Error())
	case ctx.Err() != nil:
		a.Error = fmt.Sprintf("no answer within the timeout of %v", e.config.Timeout)
	default:
		a.Error = "no answer: " + e.excerpt(err.Error())
	}
	a.At = time.Now().UTC()
	return a
}

func (e *endpoint) request(d *api.Delivery) *http.Request {
	body := func() (io.ReadCloser, error) {
		if len(d.Value) == 0 {
			return http.NoBody, nil
		}
		return io.NopCloser(bytes.NewReader(d.Value)), nil
	}
	r := &http.Request{Method: http.MethodPost, URL: e.url, Header: e.headers.of(d), ContentLength: int64(len(d.Value)), GetBody: body}
	r.Host = r.Header.Get("Host")
	r.Body, _ = body()
	return r
}

func (e *endpoint) read(response *http.Response, a *answer) {
	defer response.Body.Close()
	// The status decides, so a body that breaks off changes nothing.
	body := io.LimitReader(response.Body, maxAnswerBytes)
	a.Status, a.connected = response.StatusCode, true
	if a.Status/100 == 2 {
		_, _ = io.Copy(io.Discard, body) // so that the connection can be used again
		return
	}
	a.Error, a.retryAfter = strings.TrimSpace(fmt.Sprint(a.Status, " ", http.StatusText(a.Status))), parseRetryAfter(response.Header.Get("Retry-After"))
	if a.Status == http.StatusSwitchingProtocols {
		return // its body is the connection, which no timeout covers
	}
	if text, _ := io.ReadAll(body); len(bytes.TrimSpace(text)) > 0 {
		a.Error += ": " + e.excerpt(string(text))
	}
}

// excerpt returns the start of what an endpoint has said, on one line and without secrets.
func (e *endpoint) excerpt(text string) string {
	text = e.secrets.Replace(text)
	return strings.ToValidUTF8(strings.Join(strings.Fields(text[:min(len(text), keptBodyBytes)]), " "), "?")
}
