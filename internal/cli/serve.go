package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fanlog/fanlog/internal/cli/demo"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/server"
)

// serve holds the flags of "fanlog serve".
type serve struct {
	given               server.Config
	file                string
	logLevel, logFormat string
	demo                bool
}

// textFlags are those that give one string of the config as it is typed.
var textFlags = []struct {
	name, fallback string
	field          func(*server.Config) *string
	usage          string
}{
	{"bind", server.DefaultBind, func(c *server.Config) *string { return &c.Bind },
		"the `host` for each listener whose address has no host"},
	{"http", server.DefaultHTTP, func(c *server.Config) *string { return &c.HTTP },
		"the `address` to listen on for HTTP, which the console and the other commands use"},
	{"resp", server.DefaultRESP, func(c *server.Config) *string { return &c.RESP },
		"the `address` to listen on for RESP, which Redis clients and the Go client use"},
	{"mqtt", server.DefaultMQTT, func(c *server.Config) *string { return &c.MQTT },
		"the `address` to listen on for MQTT; MQTT over WebSocket is at /mqtt on the HTTP port"},
	{"kafka", server.DefaultKafka, func(c *server.Config) *string { return &c.Kafka },
		"the `address` to listen on for Kafka"},
	{"kafka-advertise", "", func(c *server.Config) *string { return &c.KafkaAdvertise },
		"the `address` that Kafka clients are told to connect to (default the one that they connected to)"},
	{"kafka-auto-create", "on", func(c *server.Config) *string { return &c.KafkaAutoCreate },
		"`on` or off: whether Kafka clients create a missing topic by using it, if their role allows"},
	{"amqp", server.DefaultAMQP, func(c *server.Config) *string { return &c.AMQP },
		"the `address` to listen on for AMQP, which RabbitMQ's clients use; the default ignores --bind"},
	{"tls-cert", "", func(c *server.Config) *string { return &c.TLSCert },
		"the PEM `file` of a certificate, which turns on TLS for every listener"},
	{"tls-key", "", func(c *server.Config) *string { return &c.TLSKey },
		"the PEM `file` of its key"},
	{"tls-client-ca", "", func(c *server.Config) *string { return &c.TLSClientCA },
		"the PEM `file` of the authorities whose client certificates are accepted as logins"},
	{"node", "", func(c *server.Config) *string { return &c.Node },
		"the `id` of this node, which makes it part of a cluster"},
	{"raft", "", func(c *server.Config) *string { return &c.Raft },
		"the `address` to listen on for the other nodes (default this node's address in --peers)"},
	{"zone", "", func(c *server.Config) *string { return &c.Zone },
		"the `name` of the node's location, such as its rack; a shard's replicas go to different zones"},
	{"raft-cert", "", func(c *server.Config) *string { return &c.RaftCert },
		"the PEM `file` of a certificate for the node's id, which nodes need beyond loopback"},
	{"raft-key", "", func(c *server.Config) *string { return &c.RaftKey },
		"the PEM `file` of its key"},
	{"raft-ca", "", func(c *server.Config) *string { return &c.RaftCA },
		"the PEM `file` of the authority of all nodes' certificates"},
}

func serveCommand() *cobra.Command {
	s := serve{logLevel: "info"}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the broker",
		Long: `Run the broker, until SIGTERM or Ctrl-C drains and stops it. SIGHUP applies what
has changed in the file's topics, queues, users and the like.

Each flag has a variable: FANLOG_DATA, FANLOG_LOG_LEVEL and so on. Flags override
variables, which override the file. An address is host:port, a port, or "off".
With port 0 the system picks one, and the log line "fanlog is ready" shows it.

In any setting, ${NAME} is that variable. In a path, ~ is the home folder.

FANLOG_ADMIN_PASSWORD creates the user admin with that password. It is applied
when its value is new, or when the broker has no admin.`,
		Example: `  fanlog serve
  fanlog serve --demo
  fanlog serve --memory --http 8081 --resp off
  fanlog serve --data /var/lib/fanlog --config fanlog.yaml --log-format json
  fanlog serve --node a --raft 127.0.0.1:7001 --peers a=127.0.0.1:7001,b=127.0.0.1:7002,c=127.0.0.1:7003`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := s.config(cmd.Flags())
			if err != nil {
				return err
			}
			if config.Sync > 0 && !config.Memory {
				config.Logger.Warn("changes are acknowledged before they are synced: a power cut may lose those of the last " +
					jsonform.Duration(config.Sync).String() + "; --sync always loses none")
			}
			defer raiseHeapFloor()()
			defer addProcessor()()
			defer limitHeap(config.Limits.MemoryBytes)()
			running, err := s.start(cmd.Context(), cmd.Flags(), config)
			switch {
			case err != nil:
				return err
			case s.demo:
				return serveDemo(cmd.Context(), running, config)
			}
			return running.Wait()
		},
	}
	s.addFlags(cmd)
	return cmd
}

func (s *serve) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	for _, f := range textFlags {
		flags.StringVar(f.field(&s.given), f.name, f.fallback, f.usage)
	}
	flags.StringVar(&s.given.Data, "data", server.DefaultData, "the data `folder`")
	flags.BoolVar(&s.given.Memory, "memory", false, "keep everything in memory, and lose it at exit")
	flags.BoolVar(&s.demo, "demo", false, "run in memory with a small shop's traffic, to look at in the console")
	kind[time.Duration]{name: "when", parse: jsonform.ParseSync}.flag(cmd, &s.given.Sync, "sync",
		`"always" (default), or how often, such as 1s: a power cut may then lose that much`)
	flags.StringVar(&s.file, "config", "", "a YAML `file` of settings, topics and queues")
	kind[int64]{name: "size", parse: jsonform.ParseMinFree}.flag(cmd, &s.given.MinFree, "min-free",
		"refuse publishes once the disk has less room than this (default 256MiB; 0 for no reserve)")
	kind[int64]{name: "size", parse: parseBytes}.flag(cmd, &s.given.Limits.MemoryBytes, "memory-limit",
		"how much memory the broker may plan for (default: the machine's, or its container's limit)")
	flags.StringSliceVar(&s.given.CORSOrigins, "cors-origin", nil, "the `origin` of a web page that may call the HTTP API (repeatable)")
	oneOf(server.AuthRequired, server.AuthOff).flag(cmd, &s.given.Auth, "auth",
		"whether clients log in (default: once there are users, and always beyond loopback)")
	oneOf(server.TLSRequired, server.TLSOff).flag(cmd, &s.given.TLS, "tls",
		"whether logins need TLS beyond loopback, and between nodes (default required)")
	flags.StringSliceVar(&s.given.ConfirmDiscard, "confirm-discard", nil, "a `change` in the file that may discard messages, copied from the error that refused the start (repeatable)")
	kind[map[string]string]{name: "nodes", parse: jsonform.ParsePeers}.flag(cmd, &s.given.Peers, "peers",
		"where the nodes reach each other, as ID=ADDRESS,ID=ADDRESS,ID=ADDRESS")
	oneOf("debug", "info", "warn", "error").flag(cmd, &s.logLevel, "log-level", "the least level to log (default info)")
	oneOf("text", "json").flag(cmd, &s.logFormat, "log-format", "how to log (default text)")
}

// config lays the flags over the variables, and both over the file.
func (s *serve) config(flags *pflag.FlagSet) (config server.Config, err error) {
	names := []string{"sync", "config", "min-free", "memory-limit", "cors-origin", "auth", "tls", "confirm-discard", "peers", "log-level", "log-format"}
	for _, f := range textFlags {
		names = append(names, f.name)
	}
	if err := readVariables(flags, "demo"); err != nil {
		return config, err
	}
	if s.demo && flags.Changed("data") {
		return config, usagef("--demo keeps everything in memory: leave out --data")
	}
	s.given.Memory = s.given.Memory || s.demo
	// These two are one setting, so either flag beats both variables.
	if !flags.Changed("data") && !s.given.Memory {
		names = append(names, "data", "memory")
	}
	if err := readVariables(flags, names...); err != nil {
		return config, err
	}
	if s.file != "" {
		config, err = server.LoadConfig(s.file)
		if err != nil {
			return config, err
		}
	}
	switch {
	case flags.Changed("data"):
		config.Data, config.Memory = s.given.Data, s.given.Memory
	case s.given.Memory:
		config.Data, config.Memory = "", true
	case flags.Changed("memory"):
		config.Memory = false
	}
	for _, f := range textFlags {
		override(f.field(&config), *f.field(&s.given), flags.Changed(f.name))
	}
	override(&config.Sync, s.given.Sync, flags.Changed("sync"))
	override(&config.MinFree, s.given.MinFree, flags.Changed("min-free"))
	override(&config.Limits.MemoryBytes, s.given.Limits.MemoryBytes, flags.Changed("memory-limit"))
	override(&config.CORSOrigins, s.given.CORSOrigins, flags.Changed("cors-origin"))
	override(&config.Auth, s.given.Auth, flags.Changed("auth"))
	override(&config.Peers, s.given.Peers, flags.Changed("peers"))
	override(&config.TLS, s.given.TLS, flags.Changed("tls"))
	config.ConfirmDiscard = s.given.ConfirmDiscard
	password, err := secretVariable("FANLOG_ADMIN_PASSWORD")
	if err != nil {
		return config, fmt.Errorf("FANLOG_ADMIN_PASSWORD: %w", err)
	}
	config.AdminPassword = strings.TrimRight(password, "\r\n") // a secret from a file may bring the file's line end
	config.Logger, err = s.logger()
	return config, err
}

func override[T any](setting *T, value T, given bool) {
	if given {
		*setting = value
	}
}

func (s *serve) logger() (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(s.logLevel)); err != nil {
		return nil, err
	}
	options := &slog.HandlerOptions{Level: level}
	if s.logFormat == "json" {
		return slog.New(slog.NewJSONHandler(shield(os.Stderr), options)), nil
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options)), nil
}

// serveDemo gives a server a shop's traffic, until it stops.
func serveDemo(ctx context.Context, s *server.Server, config server.Config) error {
	shop, err := demo.Open(context.WithoutCancel(ctx), s.Broker())
	if err != nil && ctx.Err() == nil {
		return errors.Join(err, s.Close())
	}
	trading, closeShop := context.WithCancel(ctx)
	var traffic sync.WaitGroup
	if err == nil {
		traffic.Go(func() {
			shop.Run(trading, func(err error) { config.Logger.Warn("a part of the demo has stopped", "error", err) })
		})
		traffic.Go(func() {
			if err := shop.ServePartner(trading); err != nil && trading.Err() == nil {
				config.Logger.Warn("the demo's webhook has stopped", "error", err)
			}
		})
		config.Logger.Info("the demo shop is open", "console", cmp.Or(consoleURL(s, config), server.Off))
	}
	err = s.Wait()
	closeShop()
	traffic.Wait()
	return err
}

func consoleURL(s *server.Server, config server.Config) string {
	switch {
	case s.HTTPAddr() == "":
		return ""
	case config.TLSCert != "":
		return "https://" + s.HTTPAddr()
	}
	return "http://" + s.HTTPAddr()
}
