package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/httpapi"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// originHeader carries a request's [access.Origin]. It is believed only on a
// connection from another node, which has many clients' requests on it.
const originHeader = "Fanlog-Origin"

// httpFront stands at a node's HTTP listener. Unlike the other doors it relays by
// the request, since each node answers some routes itself.
type httpFront struct {
	node     *node
	draining <-chan struct{}
	refuse   func(http.ResponseWriter, *http.Request, error)

	mu sync.Mutex
	// own is a door to the node's own broker, for those routes.
	own struct {
		broker *broker.Broker
		door   http.Handler
	}
	// upstream has the connections to the leaders, made since shard 0's has last changed.
	upstream struct {
		view  context.Context
		proxy *httputil.ReverseProxy
	}
}

func (n *node) httpFront(draining <-chan struct{}) *http.Server {
	f := &httpFront{node: n, draining: draining, refuse: httpapi.Refuser(n.config.CORSOrigins)}
	// Forwarded connections have a server of their own, as this node's HTTP door may be shut.
	n.http = newHTTPServer(http.HandlerFunc(f.serveForwarded), n.config.Logger)
	n.serving.Go(func() { _ = n.http.Serve(n.forwarded) }) // which fails only when it is closed
	return newHTTPServer(f, n.config.Logger)
}

func (n *node) drainForwarded(ctx context.Context) {
	n.forwarded.Close()
	if n.http.Shutdown(ctx) != nil {
		n.http.Close()
	}
	n.serving.Wait()
}

func (f *httpFront) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if httpapi.IsLocal(r) {
		f.ownDoor().ServeHTTP(w, r)
		return
	}
	s := f.node.serviceOf(f.shardOf(r))
	if httpapi.IsWebSocket(r) {
		s = cmp.Or(f.node.lobby(), s)
	}
	if s != nil {
		s.http.ServeHTTP(w, r)
	} else {
		f.proxy().ServeHTTP(w, r)
	}
}

func (f *httpFront) shardOf(r *http.Request) broker.ShardID {
	if b := f.node.ownBroker(); b != nil {
		return httpapi.ShardOf(b, r)
	}
	return broker.RootShard
}

func (f *httpFront) ownDoor() http.Handler {
	b := f.node.ownBroker()
	if b == nil {
		return httpapi.Unready(f.node.Ready)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.own.broker != b {
		f.own.broker, f.own.door = b, httpapi.New(b, httpOptions(b, f.node.config, f.draining, f.node.Ready))
	}
	return f.own.door
}

func (f *httpFront) proxy() http.Handler {
	view := f.node.LeaderView()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.upstream.view != view {
		transport := &http.Transport{DialContext: f.forward, MaxIdleConnsPerHost: 256, IdleConnTimeout: idleTimeout / 2, DisableCompression: true}
		context.AfterFunc(view, transport.CloseIdleConnections)
		f.upstream.view, f.upstream.proxy = view, &httputil.ReverseProxy{
			Transport: transport, Rewrite: f.passOn, ErrorHandler: f.refuseRelayed,
			ErrorLog: slog.NewLogLogger(f.node.config.Logger.Handler(), slog.LevelDebug),
		}
	}
	return f.upstream.proxy
}

// forward takes a shard's id for the host, so that each shard has connections of its own.
func (f *httpFront) forward(ctx context.Context, _, address string) (net.Conn, error) {
	id, err := strconv.ParseUint(strings.TrimSuffix(address, ":80"), 10, 32)
	if err != nil {
		return nil, err
	}
	return f.node.dialLeader(ctx, broker.ShardID(id), "http", access.Origin{})
}

func (f *httpFront) passOn(r *httputil.ProxyRequest) {
	local, _ := r.In.Context().Value(http.LocalAddrContextKey).(net.Addr)
	origin := originOf(r.In.RemoteAddr, local)
	origin.Secure, origin.Certificate = r.In.TLS != nil, access.PeerName(r.In.TLS)
	text, _ := json.Marshal(origin) // it has nothing that could fail
	r.Out.Header.Set(originHeader, string(text))
	// The proxy would drop the parameters that it cannot read, which the door should refuse.
	r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "http", strconv.Itoa(int(f.shardOf(r.In))), r.In.URL.RawQuery
}

func (f *httpFront) refuseRelayed(w http.ResponseWriter, r *http.Request, err error) {
	_, neverSent := errors.AsType[*api.Error](err)
	switch {
	case neverSent:
	case r.Method == http.MethodGet:
		err = api.ErrUnavailable.Withf("the leader has not answered: try again")
	default:
		err = api.ErrOutcomeUnknown.Withf("the leader has not answered, so the change may or may not have been made")
	}
	f.refuse(w, r, err)
}

// serveForwarded makes a request look as it did to the node that has passed it on.
func (f *httpFront) serveForwarded(w http.ResponseWriter, r *http.Request) {
	var origin access.Origin
	unreadable := json.Unmarshal([]byte(r.Header.Get(originHeader)), &origin)
	r = r.WithContext(context.WithValue(r.Context(), http.LocalAddrContextKey, net.TCPAddrFromAddrPort(origin.Local)))
	r.RemoteAddr, r.TLS = origin.Remote.String(), nil
	s := f.node.serviceOf(f.shardOf(r))
	if s == nil { // so that the other node looks for the leader again
		w.Header().Set("Connection", "close")
	}
	if unreadable != nil || (s == nil && !f.node.Placement().IsUsed()) {
		f.refuse(w, r, api.ErrUnavailable.Withf("the leader has changed: try again"))
		return
	}
	if origin.Secure {
		r.TLS = &tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{{{Subject: pkix.Name{CommonName: origin.Certificate}}}}}
	}
	if s == nil {
		f.proxy().ServeHTTP(w, r)
		return
	}
	s.http.ServeHTTP(w, r)
}
