package httpapi

import (
	"bytes"
	"cmp"
	"io"
	"runtime/pprof"
	"runtime/trace"
	"time"

	"github.com/fanlog/fanlog/api"
)

func serveMetrics(c *call, _ nothing) (body string, err error) {
	err = c.who.Monitor("read the metrics")
	if err == nil {
		_ = c.control.SetWriteDeadline(time.Now().Add(2 * c.door.StallTimeout))
		c.door.metrics.ServeHTTP(c.w, c.r)
	}
	return "", err
}

const maxProfileSeconds = 120

type profileQuery struct {
	Seconds int `json:"seconds" doc:"How long to record a profile (30) or a trace (1)."`
	Debug   int `json:"debug" doc:"1 or 2 for text, in place of pprof's format."`
}

// profile stands in for net/http/pprof, whose mere import would publish its
// routes on the default mux of any program that embeds the server.
func profile(c *call, q profileQuery) (body string, err error) {
	if err := c.who.Administer("profile the process"); err != nil {
		return "", err
	}
	var out bytes.Buffer
	mediaType := "application/octet-stream"
	switch name := c.param("profile"); {
	case name == "profile":
		err = c.record(&out, cmp.Or(q.Seconds, 30), pprof.StartCPUProfile, pprof.StopCPUProfile)
	case name == "trace":
		err = c.record(&out, cmp.Or(q.Seconds, 1), trace.Start, trace.Stop)
	case pprof.Lookup(name) == nil:
		err = api.ErrNotFound.Withf("there is no profile %.64q: ask for profile (the CPU), heap, allocs, goroutine or trace", name)
	case q.Seconds != 0:
		err = api.ErrInvalid.Withf("the profile %q is taken at once: leave out seconds", name)
	default:
		err = pprof.Lookup(name).WriteTo(&out, q.Debug)
		if q.Debug > 0 {
			mediaType = "text/plain; charset=utf-8"
		}
	}
	if err != nil {
		return "", err
	}
	c.w.Header().Set("Content-Type", mediaType)
	if _, err := c.Write(out.Bytes()); err != nil {
		c.door.Logger.Debug("an HTTP client did not take its profile", "client", c.r.RemoteAddr, "error", err)
	}
	return "", nil
}

// record stops early, with what it has, if the server does.
func (c *call) record(out io.Writer, seconds int, start func(io.Writer) error, stop func()) error {
	if seconds < 0 || seconds > maxProfileSeconds {
		return api.ErrInvalid.Withf("seconds cannot be %d: ask for 1 to %d", seconds, maxProfileSeconds)
	}
	if err := start(out); err != nil {
		return api.ErrUnavailable.Withf("%v: try again once that has ended", err)
	}
	defer stop()
	ctx, cancel := c.untilDrained()
	defer cancel()
	select {
	case <-ctx.Done():
	case <-time.After(time.Duration(seconds) * time.Second):
	}
	return nil
}
