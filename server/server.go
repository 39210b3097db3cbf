// Package server runs a broker with its doors, as "fanlog serve" does, inside
// any program. It takes no signals, and never prints or exits.
//
// A start that is refused for an address or a setting leaves the data folder
// alone. Once [Start] has returned, every door answers and what the config declares
// is applied. A shutdown ends long polls and subscriptions at once, lets
// other requests finish, and then closes the broker.
//
// A node of a cluster is started before there can be a leader. Its doors say so
// until there is one, and what it declares is applied as soon as there is.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/cluster"
	"github.com/fanlog/fanlog/internal/door/metrics"
)

// drainTimeout is how long a shutdown waits for requests under way.
const drainTimeout = 5 * time.Second

// Server is a running broker with its doors.
type Server struct {
	// There is either a broker with its doors, or a node.
	alone                         *alone
	broker                        *broker.Broker
	node                          *node
	http, resp, mqtt, kafka, amqp *door
	logger                        *slog.Logger
	// given is the config as Start got it.
	given Config

	stop    context.CancelCauseFunc // begins the shutdown
	stopped chan struct{}
	err     error // set before stopped is closed
}

// Run starts a server and waits for it to stop: see [Start] and [Server.Wait].
func Run(ctx context.Context, config Config) error {
	s, err := Start(ctx, config)
	if err != nil {
		return err
	}
	return s.Wait()
}

// Start opens the broker and its doors. The server runs until ctx ends, Close
// is called, or it meets a fault that it cannot serve through.
func Start(ctx context.Context, config Config) (*Server, error) {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	s := &Server{
		http:    &door{name: "http", address: config.HTTP, defaultPort: httpPort, listener: config.HTTPListener},
		resp:    &door{name: "resp", address: config.RESP, defaultPort: respPort, listener: config.RESPListener},
		mqtt:    &door{name: "mqtt", address: config.MQTT, defaultPort: mqttPort, listener: config.MQTTListener},
		kafka:   &door{name: "kafka", address: config.Kafka, defaultPort: kafkaPort, listener: config.KafkaListener},
		amqp:    &door{name: "amqp", address: cmp.Or(config.AMQP, DefaultAMQP), defaultPort: amqpPort, listener: config.AMQPListener, optional: config.AMQP == ""},
		logger:  config.Logger,
		given:   config,
		stopped: make(chan struct{}),
	}
	// The doors' faults get a context of their own, so that they cannot be
	// confused with the cause that the caller gives to its one.
	running, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	s.stop = stop
	if err := s.open(ctx, running, &config); err != nil {
		stop(nil)
		for _, d := range s.openDoors() {
			d.listener.Close()
		}
		if config.RaftListener != nil {
			config.RaftListener.Close()
		}
		return nil, err
	}

	if s.node != nil {
		s.http.server = s.node.httpFront(running.Done())
		for _, d := range s.doors()[1:] {
			d.server = s.node.front(d.name)
		}
	} else {
		s.alone = newAlone(running, s.broker, config)
		s.http.server = newHTTPServer(s.alone, s.logger)
		for _, d := range s.doors()[1:] {
			d.server = s.alone.root.loops[d.name]
		}
	}
	s.logReady(config)
	go s.run(ctx, running)
	return s, nil
}

// open does all that can fail, and last of all what changes the disk.
func (s *Server) open(ctx, running context.Context, config *Config) (err error) {
	if err := check(ctx, *config); err != nil {
		return err
	}
	var plan cluster.Config
	var raftAddress string
	if config.inCluster() {
		plan, raftAddress, err = planNode(*config)
		if err != nil {
			return err
		}
	}
	certificates, err := loadCertificates(*config)
	if err != nil {
		return err
	}
	doors := s.doors()
	if err := config.secure(doors); err != nil {
		return err
	}
	sockets, err := newSocketBudget(config.inCluster())
	if err != nil {
		return err
	}
	gate := &gate{sockets: sockets, logger: s.logger}
	for _, d := range doors {
		if err := d.listen(config.Bind); err != nil && d.optional {
			s.logger.Warn("a listener is left off, since its default port is not available", "door", d.name, "error", err)
		} else if err != nil {
			return err
		}
		if address := d.exposed(config.Bind); address != "" && certificates == nil && config.Auth != AuthOff {
			s.logger.Warn("this listener is reached over the network without TLS", "door", d.name, "address", address)
		}
		refusal := refusals[d.name]
		if certificates != nil {
			refusal = nil // a handshake is more than a full server should spend
		}
		meter := &metrics.Door{Name: d.name}
		if d.listener != nil {
			config.meters = append(config.meters, meter)
		}
		d.listener = certificates.wrap(gate.watch(d.listener, meter, refusal))
	}
	limits, err := new(config.brokerOptions()).Check()
	gate.limit = int64(limits.Connections)
	if err != nil {
		return err
	}
	if sockets.forClients < gate.limit {
		s.logger.Info("the limit on open files allows fewer connections than limits.connections: raise ulimit -n for more", "connections", sockets.forClients)
	}
	if config.inCluster() {
		plan.Kafka = doorAddress(config.KafkaAdvertise, s.kafka.addr())
		plan.RESP = doorAddress("", s.resp.addr())
		s.node, err = startNode(ctx, running, *config, plan, raftAddress, gate)
	} else {
		s.broker, err = openBroker(ctx, *config)
	}
	return err
}

func (s *Server) logReady(config Config) {
	attrs := []any{"data", cmp.Or(config.Data, DefaultData)}
	if config.Memory {
		attrs = []any{"memory", true}
	}
	for _, d := range s.openDoors() {
		attrs = append(attrs, d.name, d.addr())
	}
	if config.TLSCert != "" {
		attrs = append(attrs, "tls", true)
	}
	if s.node != nil {
		attrs = append(attrs, "node", config.Node, "raft", s.RaftAddr())
	}
	s.logger.Info("fanlog is ready", attrs...)
}

func (s *Server) run(caller, running context.Context) {
	defer close(s.stopped)
	var doors sync.WaitGroup
	for _, d := range s.openDoors() {
		doors.Go(func() {
			err := d.server.Serve(d.listener)
			s.stop(fmt.Errorf("the %s listener stopped: %w", d.name, cmp.Or(err, net.ErrClosed)))
		})
	}
	if s.node != nil {
		doors.Go(func() {
			if err := s.node.declareAsFollower(running); err != nil {
				s.stop(err)
			}
		})
	}
	select {
	case <-caller.Done():
	case <-running.Done():
	case <-s.faulted():
	}
	s.stop(nil)
	s.logger.Info("fanlog is stopping")

	draining, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	for _, d := range s.openDoors() {
		doors.Go(func() { d.drain(draining, s.logger) })
	}
	var fault, closing error
	if s.node != nil {
		// A leader hands over first, which is what ends its doors' connections.
		fault = s.node.close()
		doors.Go(func() { s.node.drainForwarded(draining) })
		doors.Wait()
	} else {
		doors.Wait()
		s.alone.wait()
		fault, closing = s.broker.Err(), s.broker.Close()
	}
	if cause := context.Cause(running); fault == nil && !errors.Is(cause, context.Canceled) {
		fault = cause
	}
	s.err = cmp.Or(fault, closing)
}

// faulted is closed if what the doors lead to has stopped by itself.
func (s *Server) faulted() <-chan struct{} {
	if s.node != nil {
		return s.node.Done()
	}
	return s.broker.Done()
}

// doors returns all, with the HTTP door first.
func (s *Server) doors() []*door { return []*door{s.http, s.resp, s.mqtt, s.kafka, s.amqp} }

func (s *Server) openDoors() []*door {
	var open []*door
	for _, d := range s.doors() {
		if d.listener != nil {
			open = append(open, d)
		}
	}
	return open
}

// Broker returns the default namespace, for calls that need no door or login. In a
// cluster it is a client of the leader, whichever node that is.
func (s *Server) Broker() api.Broker {
	if s.node != nil {
		return s.node.owner.Namespace(api.DefaultNamespace)
	}
	return s.broker.Namespace(api.DefaultNamespace)
}

// HTTPAddr returns the "host:port" of the HTTP listener, or "" if it is off.
func (s *Server) HTTPAddr() string { return s.http.addr() }

// RESPAddr returns the "host:port" of the RESP listener, or "" if it is off.
func (s *Server) RESPAddr() string { return s.resp.addr() }

// MQTTAddr returns the "host:port" of the MQTT listener, or "" if it is off.
func (s *Server) MQTTAddr() string { return s.mqtt.addr() }

// KafkaAddr returns the "host:port" of the Kafka listener, or "" if it is off.
func (s *Server) KafkaAddr() string { return s.kafka.addr() }

// AMQPAddr returns the "host:port" of the AMQP listener, or "" if it is off.
func (s *Server) AMQPAddr() string { return s.amqp.addr() }

// Wait returns once the server has stopped: nil after a clean shutdown, and
// else the fault that stopped it, such as a failed fsync.
func (s *Server) Wait() error {
	<-s.stopped
	return s.err
}

// Close shuts the server down, and returns what Wait does. It is safe twice.
func (s *Server) Close() error {
	s.stop(nil)
	return s.Wait()
}
