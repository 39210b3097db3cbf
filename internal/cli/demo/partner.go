package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/fanlog/fanlog/api"
)

// The partner is down for the end of every cycle.
const partnerCycle, partnerDowntime = 2 * time.Minute, 20 * time.Second

// ServePartner has the broker push shipments to an endpoint of its own on loopback, until ctx ends.
func (s *Shop) ServePartner(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	_, err = s.broker.CreateQueue(ctx, "partner-webhook", api.QueueConfig{
		Filters: []string{"orders/*/shipped"}, MaxMessages: 2000, Overflow: api.OverflowDropOldest,
		Push: api.Push{URL: "http://" + listener.Addr().String() + "/shipments", Secret: rand.Text()},
	})
	if err != nil {
		return err
	}
	began := time.Now()
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if time.Since(began)%partnerCycle > partnerCycle-partnerDowntime {
			http.Error(w, "down for maintenance", http.StatusServiceUnavailable)
		}
	})}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
