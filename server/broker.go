package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/broker/declare"
	"github.com/fanlog/fanlog/internal/door/httpapi"
	"github.com/fanlog/fanlog/internal/door/kafka"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// check refuses a config before anything is changed for it. Only the broker
// knows which settings are valid, so one in memory rehearses the start.
func check(ctx context.Context, config Config) error {
	if config.Memory && config.Data != "" {
		return api.ErrInvalid.Withf("both --data and --memory are set: keep --data to store messages on disk, or --memory to store none")
	}
	if _, _, err := net.SplitHostPort(config.Bind); err == nil {
		return api.ErrInvalid.Withf("--bind %.100q has a port: give it a host alone, and give ports to --http, --mqtt and the like", config.Bind)
	}
	if _, ok := kafkaAutoCreates[config.KafkaAutoCreate]; !ok {
		return api.ErrInvalid.Withf("--kafka-auto-create cannot be %.64q: use on or off", config.KafkaAutoCreate)
	}
	if _, ok := kafka.ParseAddress(config.KafkaAdvertise); !ok {
		return api.ErrInvalid.Withf("--kafka-advertise %.100q is not an address that clients can connect to: give a host and a port, such as broker.example.com:%s", config.KafkaAdvertise, kafkaPort)
	}
	if limit := config.MQTTMaxKeepAlive; limit != 0 && (limit < time.Second || limit > math.MaxUint16*time.Second) {
		return api.ErrInvalid.Withf("mqtt_max_keep_alive cannot be %v: it must be from 1s to 18h, or 0 for none", limit)
	}
	for _, origin := range config.CORSOrigins {
		if _, err := httpapi.ParseOrigin(origin); err != nil {
			return fmt.Errorf("--cors-origin: %w", err)
		}
	}
	if err := config.trustIssuer(); err != nil {
		return err
	}
	if err := access.CheckUser(api.UserConfig{Name: declare.AdminName, Password: config.AdminPassword}); err != nil {
		return err
	}
	if config.Memory { // whose start is its rehearsal
		return nil
	}
	return rehearse(ctx, config)
}

// rehearse applies a config's declarations to an empty broker in memory.
func rehearse(ctx context.Context, config Config) error {
	if len(config.Namespaces)+len(config.Topics)+len(config.Queues)+len(config.Schedules)+len(config.Exchanges)+len(config.Schemas)+len(config.Roles)+len(config.Users) == 0 {
		return nil
	}
	users, err := withoutPasswords(config.Users)
	if err != nil {
		return err
	}
	config.Users, config.AdminPassword = users, ""
	config.Data, config.Memory, config.Logger = "", true, slog.New(slog.DiscardHandler)
	rehearsal, err := openBroker(ctx, config)
	if err != nil {
		return err
	}
	return rehearsal.Close()
}

func (c Config) brokerOptions() broker.Options {
	if !c.Memory {
		c.Data = cmp.Or(c.Data, DefaultData)
	}
	options := broker.Options{
		Dir: c.Data, Memory: c.Memory, Sync: c.Sync, MinFree: c.MinFree, DedupWindow: c.DedupWindow,
		Limits: c.Limits, QueueDefaults: c.QueueDefaults, TopicDefaults: c.TopicDefaults,
		SessionDefaults: broker.SessionDefaults(c.SessionDefaults),
		Auth:            auth.Mode(c.Auth), RefuseFirstUser: c.unsafeLogins, Logger: c.Logger,
		Issuer: c.issuer, Audit: &c.Audit,
	}
	if c.adjust != nil {
		c.adjust(&options)
	}
	return options
}

func openBroker(ctx context.Context, config Config) (*broker.Broker, error) {
	options, configured := config.brokerOptions(), make(chan struct{})
	options.Configured = configured
	b, err := broker.Open(options)
	if err != nil {
		return nil, err
	}
	// A stop that is asked for now is heeded once the server runs, as a clean one.
	if err := config.declareTo(context.WithoutCancel(ctx), b); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	close(configured)
	return b, nil
}

// Backup writes all that the broker has acknowledged so far, in every namespace,
// for "fanlog restore" to read. The server goes on however slow the writer is.
func (s *Server) Backup(ctx context.Context, to io.Writer) (err error) {
	b := s.broker
	if s.node != nil {
		// A read proves that the node which this one follows has not been replaced.
		if _, err := s.Broker().Namespaces(ctx); err != nil {
			return err
		}
		b, err = s.node.CatchUp(ctx)
		if err != nil {
			return err
		}
	}
	return b.Backup(ctx, to)
}
