// Package contestant runs fanlog and its peers behind one interface, so that a
// row of the benchmark gives each of them the same work.
//
// A server is a child process with a fresh folder and a free loopback port.
// Every publisher and consumer has a connection of its own, and every reply is
// looked at: an error never passes for an answer.
package contestant

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// ErrMissing says that a program is not installed.
var ErrMissing = errors.New("not installed")

// Patience is how long any one answer may take.
const Patience = time.Minute

// A Contestant is a server with one choice of settings.
type Contestant struct {
	Name string
	// Durability says what has happened to a message when its publish returns.
	Durability string
	// Method says how it is set up and driven.
	Method string

	locate func(ctx context.Context, workDir string) (Program, error)
	driver driver // nil for a library
	nodes  int    // of a cluster, unless it has the usual number
}

// Nodes is the number of a cluster's.
func (c *Contestant) Nodes() int { return cmp.Or(c.nodes, clusterSize) }

// All lists the contestants.
var All = []*Contestant{
	Fanlog, FanlogWithRules, FanlogByKafka, FanlogByAMQP, JetStream, JetStreamFsync, NATS, Redis, RedisFsync,
	RabbitClassic, RabbitQuorum, LeanFanlogByAMQP, LeanRabbitClassic, LeanRabbitQuorum, Asynq, AsynqServers,
	FanlogMQTT, NATSMQTT, Mosquitto, FanlogCluster, JetStreamCluster, FanlogWide3, FanlogWide6, FanlogWide12,
	FanlogIndex, NATSSublist, FanlogWork, Channels, Ants,
}

// A Program is a server's executable.
type Program struct {
	Path, Version string
}

// Locate finds the contestant's program, or builds it into workDir.
func (c *Contestant) Locate(ctx context.Context, workDir string) (Program, error) {
	return c.locate(ctx, workDir)
}

// IsFanlog tells fanlog, in any of its forms, from its peers.
func (c *Contestant) IsFanlog() bool { return strings.HasPrefix(c.Name, Fanlog.Name) }

// A driver knows one kind of server.
type driver interface {
	// arguments start a server with its data in dir.
	arguments(dir, address string) ([]string, error)
	// dial fails until the server is ready.
	dial(ctx context.Context, address string) (Conn, error)
}

// A Conn is a connection to a server, for one goroutine.
type Conn interface {
	// Declare creates what the layout needs before the first publish.
	Declare(ctx context.Context, l Layout) error
	// Publish returns once the server has acknowledged all of the messages.
	Publish(ctx context.Context, l Layout, messages []Message) error
	// Stored counts the messages that the first reader has yet to finish.
	Stored(ctx context.Context, l Layout) (int64, error)
	// Reader opens one of the layout's readers, counted from 0.
	Reader(ctx context.Context, l Layout, n int) (Reader, error)
	Close()
}

// A QueueMaker is a connection that can make queues for a layout without
// readers. Any number of goroutines may do so at once.
type QueueMaker interface {
	// CreateQueue makes the nth device's queue, with a filter of its own.
	CreateQueue(ctx context.Context, l Layout, n int64) error
}

// A Worker is a connection that can run a handler for each job in the first queue.
type Worker interface {
	// Work runs so many handlers at once. When ctx ends, it returns as soon as
	// what they have handled is completed.
	Work(ctx context.Context, l Layout, concurrency int, handle func(Received)) error
}

// DeviceQueue is the name of the nth device's queue.
func DeviceQueue(n int64) string { return fmt.Sprint("device-", n) }

// A Reader waits for messages, and shows them to see. A stored message
// needs finish, which may run beside the next read, and returns once the server
// has answered. The caller asks for no more than has been sent, so a read that
// brings nothing means a loss.
type Reader func(ctx context.Context, limit int, see func(Received)) (finish func() error, err error)

func nothingToFinish() error { return nil }
