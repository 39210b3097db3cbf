package cli

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strconv"
	"sync/atomic"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/server"
)

// interpose turns FANLOG_SERVER to a proxy of the script's server, which shows each request to before.
func interpose(ts *testscript.TestScript, before func(*server.Server, http.ResponseWriter, *http.Request)) {
	s := ts.Value(serverKey{}).(*server.Server)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.HTTPAddr()})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		before(s, w, r)
		forward.ServeHTTP(w, r)
	}))
	ts.Defer(proxy.Close)
	ts.Setenv("FANLOG_SERVER", proxy.URL)
}

// publishBefore is "publish-before N PATTERN NAMESPACE TOPIC", which publishes just before the Nth request that matches.
func publishBefore(ts *testscript.TestScript, _ bool, args []string) {
	n, err := strconv.ParseInt(args[0], 10, 64)
	ts.Check(err)
	pattern := regexp.MustCompile(args[1])
	var seen atomic.Int64
	interpose(ts, func(s *server.Server, _ http.ResponseWriter, r *http.Request) {
		if pattern.MatchString(r.Method+" "+r.RequestURI) && seen.Add(1) == n {
			_, _ = s.Broker().Namespace(args[2]).Publish(r.Context(), api.Message{Topic: args[3]}) // the script sees if it failed
		}
	})
}

// missNodes is "miss-nodes LIST", after which every change is answered as if it had not reached those.
func missNodes(ts *testscript.TestScript, _ bool, args []string) {
	interpose(ts, func(_ *server.Server, w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			w.Header().Set("Fanlog-Missed-Nodes", args[0])
		}
	})
}
