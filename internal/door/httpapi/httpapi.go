// Package httpapi is the HTTP door. A route decodes its request, makes a call
// on an [api.Broker], and encodes the answer: no messaging logic lives here.
//
// Every refusal is a problem document with a stable code. No input is ignored:
// an unknown field or query parameter is refused by name. A client that stops
// sending or reading is cut off, and holds up nobody else.
//
// Each route is declared once, here or in package admin, and both its decoding
// and its OpenAPI description follow from its types.
package httpapi

import (
	"cmp"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/clientlog"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/console"
	"github.com/fanlog/fanlog/internal/door/metrics"
)

// Options adjusts the door. Its zero value works.
type Options struct {
	// Limits are the broker's, so that a body past them is refused unread.
	Limits api.Limits
	// CORSOrigins may use the door from a browser, and their hosts may be
	// named in a Host header. One that [ParseOrigin] refuses allows nothing.
	CORSOrigins []string
	// Draining is closed when the server begins to stop. Long polls and
	// subscriptions then end, and /readyz answers 503.
	Draining <-chan struct{}
	// Ready, if set, tells why the server cannot serve, which /readyz answers as a 503.
	Ready func() error
	// MQTT, if set, serves the WebSockets of /mqtt, whose clients log in by MQTT.
	MQTT http.Handler
	// Doors are the server's listeners, for the metrics.
	Doors []*metrics.Door
	// KeepAlive is how long a subscription's stream may be silent (15s).
	KeepAlive time.Duration
	// StallTimeout is how long a client may leave its body unsent, or its
	// answer unread (30s).
	StallTimeout time.Duration
	Logger       *slog.Logger
}

var routes = slices.Concat(messageRoutes, adminRoutes(), confluentRoutes, serverRoutes)

var messageRoutes = []route{
	newRoute("POST /publish/{topic...}", "publish", "Publish the body as one message", publish, rawBody, spread),
	newRoute("POST /publish-lines/{topic...}", "publishLines", "Publish each line of the body as a message, all or none", publishLines, rawBody, spread),
	newRoute("POST /publish", "publishBatch", "Publish messages, all or none", publishBatch, spread),
	newRoute("POST /request/{topic...}", "request", "Publish the body, and answer with the value of its reply", request, rawBody, writes(valueType), spread),
	newRoute("GET /subscribe", "subscribe", "Receive live messages as Server-Sent Events", subscribe, stream, consuming, spread),
	newRoute("POST /queues/{queue}/pull", "pull", "Lease the next messages", on(api.Broker.Queue, pull), spread),
	newRoute("POST /queues/{queue}/complete", "complete", "Finish messages, and publish their results", on(api.Broker.Queue, complete), spread),
	newRoute("POST /queues/{queue}/fail", "fail", "End attempts in failure", on(api.Broker.Queue, fail), spread),
	newRoute("POST /queues/{queue}/release", "release", "Put messages back, at no cost in attempts", on(api.Broker.Queue, release), spread),
	newRoute("POST /queues/{queue}/extend", "extend", "Make leases last longer", on(api.Broker.Queue, extend), spread),
	newRoute("POST /topics/{topic}/messages", "publishToTopic", "Publish messages to a created topic", on(api.Broker.Topic, publishToTopic), spread),
	newRoute("GET /topics/{topic}/partitions/{partition}/messages", "read", "Read a partition", on(api.Broker.Topic, read), spread),
	newRoute("GET /groups/{group}/poll", "poll", "Read a member's next messages", poll, consuming),
}

var serverRoutes = []route{
	newRoute("GET /metrics", "metrics", "Give the metrics of all namespaces to Prometheus", serveMetrics, global, local, writes("text/plain")),
	newRoute("GET /debug/pprof/{profile}", "profile", "Profile the process, for go tool pprof", profile, global, local, consuming, writes("application/octet-stream")),
	newRoute("GET /backup", "backup", "Download a backup of the whole broker", backup, global, consuming, writes("application/octet-stream")),
	newRoute("GET /healthz", "health", "Tell that the process is alive", health, global, public, local),
	newRoute("GET /readyz", "ready", "Tell whether the server can serve", ready, global, public, local),
	newRoute("GET /openapi.json", "openAPI", "Describe these routes", openAPI, global),
}

type door struct {
	Options
	broker  *broker.Broker
	guard   guard
	clients *clientlog.Log
	openAPI func() ([]byte, error)
	metrics http.Handler
}

// New returns the door to b. It must not sit behind an [http.ServeMux], which
// would clean the empty levels and dots out of topics.
func New(b *broker.Broker, o Options) http.Handler {
	o.Limits.RequestBytes = cmp.Or(o.Limits.RequestBytes, 64<<20)
	o.Limits.ValueBytes = cmp.Or(o.Limits.ValueBytes, o.Limits.RequestBytes)
	o.KeepAlive = cmp.Or(o.KeepAlive, 15*time.Second)
	o.StallTimeout = cmp.Or(o.StallTimeout, 30*time.Second)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	return &door{
		Options: o, broker: b, guard: newGuard(o.CORSOrigins), metrics: metrics.Handler(b, o.Logger, o.Doors...),
		clients: clientlog.New("HTTP", o.Logger),
		openAPI: sync.OnceValues(func() ([]byte, error) { return describe(routes) }),
	}
}

func (d *door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	c := &call{door: d, w: w, r: r, ctx: r.Context(), control: http.NewResponseController(w)}
	defer c.openRequest()()
	if r.ContentLength != 0 {
		// The server would else wait for ever to discard a body that no route reads.
		_ = c.control.SetReadDeadline(time.Now().Add(d.StallTimeout))
	}
	if err := d.dispatch(c); err != nil {
		c.refuse(err)
	}
}

func (d *door) dispatch(c *call) error {
	if err := d.guard.admit(c.w.Header(), c.r); err != nil {
		return c.logRefusal(err)
	}
	if isPreflight(c.r) {
		c.w.WriteHeader(http.StatusNoContent)
		return nil
	}
	if IsWebSocket(c.r) && d.MQTT != nil {
		return d.upgrade(c)
	}
	if console.Serve(c.w, c.r) {
		return nil
	}
	if err := c.find(); err != nil {
		return err
	}
	if err := c.login(); err != nil {
		return c.logRefusal(err)
	}
	return c.route.serve(c)
}

// upgrade judges a WebSocket as a write, although it begins with a GET: browsers
// let any page open one, and read it.
func (d *door) upgrade(c *call) error {
	write := *c.r
	write.Method = http.MethodPost
	if err := d.guard.admit(http.Header{}, &write); err != nil {
		return c.logRefusal(err)
	}
	d.MQTT.ServeHTTP(c.w, c.r)
	return nil
}
