package httpapi

import "time"

var metricsRoutes = []route{
	newRoute("GET /metrics", "metrics", "Give the metrics of all namespaces to Prometheus", serveMetrics, global, local, writes("text/plain")),
	newRoute("GET /debug/pprof/{profile}", "profile", "Profile the process, for go tool pprof", profile, global, local, consuming, writes("application/octet-stream")),
}

func serveMetrics(c *call, _ nothing) (body string, err error) {
	err = c.who.Administer("read the metrics")
	if err == nil {
		_ = c.control.SetWriteDeadline(time.Now().Add(2 * c.door.StallTimeout))
		c.door.metrics.ServeHTTP(c.w, c.r)
	}
	return "", err
}
