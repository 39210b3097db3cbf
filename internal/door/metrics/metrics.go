// Package metrics shows a broker, with all shards of its process, to Prometheus.
//
// Everything is read when it is scraped, so the broker links no Prometheus code
// and pays nothing for a message. A scrape has series for at most [MaxLabelled]
// each of queues, topics and groups; a namespace's sums cover all its queues.
package metrics

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

// MaxLabelled is how many queues, how many topics and how many groups get series
// of their own.
const MaxLabelled = 500

const scrapeTimeout = 30 * time.Second

// Handler serves the metrics from a registry of its own. It checks no access.
func Handler(b *broker.Broker, logger *slog.Logger, doors ...*Door) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{b, doors}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn), MaxRequestsInFlight: 4,
	})
}

type collector struct {
	broker *broker.Broker
	doors  []*Door
}

// Describe sends nothing, since which series exist depends on the broker's state.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	m, err := c.broker.Metrics(ctx, MaxLabelled)
	cluster, clusterErr := c.broker.Guard(c.broker.Auth().Owner(), "").Cluster().Status(ctx)
	// A node is between two brokers after it has led, and for as long as its disk then hangs.
	between := cluster.Node != "" && errors.Is(err, api.ErrUnavailable)
	if err := cmp.Or(clusterErr, err); err != nil && !between {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	s := scrape{out: out}
	s.doors(c.doors)
	s.shards(cluster)
	if between {
		s.cluster(cluster)
		return
	}
	s.server(&m)
	s.integrity(m.Integrity, cluster.Node != "")
	if cluster.Node != "" {
		// A follower has the same queues, but none of their consumers. With shards, m has only those that it leads.
		s.cluster(cluster)
		if cluster.Leader != cluster.Node && !c.broker.Placement().IsUsed() {
			return
		}
	}
	s.objects(&m)
}
