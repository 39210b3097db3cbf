package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/cli/load"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/server"
)

// bench holds the flags of "fanlog bench".
type bench struct {
	dir, target    string
	memory         bool
	sync           time.Duration
	duration       jsonform.Duration
	size           jsonform.Size
	batch, clients int
}

func benchCommand() *cobra.Command {
	b := bench{duration: jsonform.Duration(3 * time.Second), size: 128, batch: 100, clients: 8}
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure this machine, or a running broker",
		Long: `Measure how fast messages are stored, and how fast they are consumed.

It starts a broker of its own in a new folder under --dir, drives it with the Go
client over loopback, and removes the folder. With --target it loads a running
broker instead, in a new namespace that it then deletes, which takes an admin.
A step of publishing ends early after 1GiB.`,
		Example: `  fanlog bench --dir /var/lib
  fanlog bench --size 4KiB --batch 10 --clients 32
  fanlog bench --target fanlog://127.0.0.1:9001`,
		Args: arguments, RunE: b.run,
	}
	cmd.Flags().StringVar(&b.dir, "dir", ".", "a `folder` on the disk to measure")
	cmd.Flags().BoolVar(&b.memory, "memory", false, "measure without a disk")
	cmd.Flags().StringVar(&b.target, "target", "", "the `address` of a running broker's RESP listener; or set FANLOG_TARGET, to keep a password out of sight")
	kind[time.Duration]{name: "when", parse: jsonform.ParseSync}.flag(cmd, &b.sync, "sync", `when to sync, as for serve (default "always")`)
	aDuration.flag(cmd, &b.duration, "duration", "how long each step publishes (default 3s)")
	aSize.flag(cmd, &b.size, "size", "of a message's value (default 128)")
	aPositive.flag(cmd, &b.batch, "batch", "messages in a call (default 100)")
	aPositive.flag(cmd, &b.clients, "clients", "calls under way at once (default 8)")
	addOutputFlag(cmd)
	return cmd
}

func (b *bench) check(cmd *cobra.Command) error {
	const mostClients, mostBytes = 10_000, 64 << 20
	switch {
	case b.duration <= 0 || b.size <= 0:
		return usagef("--duration and --size must be more than 0")
	case b.batch > api.MaxPull || b.clients > mostClients:
		return usagef("--batch and --clients go up to %d", mostClients)
	case b.size > mostBytes/jsonform.Size(b.batch):
		return usagef("a batch would hold over 64MiB: lower --batch or --size")
	}
	for _, pair := range [][2]string{{"target", "dir"}, {"target", "memory"}, {"target", "sync"}, {"memory", "dir"}} {
		if err := notBoth(cmd, pair[0], pair[1]); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) run(cmd *cobra.Command, _ []string) error {
	if err := readVariables(cmd.Flags(), "target"); err != nil {
		return err
	}
	if err := b.check(cmd); err != nil {
		return err
	}
	out, err := newOutput(cmd, os.Stdout)
	if err != nil {
		return err
	}
	measure := b.measureOwn
	if cmd.Flags().Changed("target") {
		measure = b.measureTarget
	}
	note("measuring, with messages of %v, in batches of %d from %s", b.size, b.batch, plural.Count(b.clients, "client"))
	results, err := measure(cmd.Context())
	if err != nil {
		return err
	}
	return b.show(out, results)
}

func (b *bench) plan() load.Plan {
	return load.Plan{Duration: time.Duration(b.duration), Size: int(b.size), Batch: b.batch, Clients: b.clients}
}

func (b *bench) measureOwn(ctx context.Context) (_ []load.Result, err error) {
	config := server.Config{Memory: b.memory, Sync: b.sync, RESP: "0", HTTP: server.Off, MQTT: server.Off, Kafka: server.Off}
	if !b.memory {
		config.Data, err = os.MkdirTemp(b.dir, "fanlog-bench-")
		if err != nil {
			return nil, fmt.Errorf("--dir must be a folder that you can write to: %w", err)
		}
		defer func() { err = errors.Join(err, os.RemoveAll(config.Data)) }()
	}
	s, err := server.Start(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	broker, err := client.Dial(ctx, s.RESPAddr())
	if err != nil {
		return nil, err
	}
	defer broker.Close()
	return load.Run(ctx, broker, b.plan())
}

func (b *bench) measureTarget(ctx context.Context) ([]load.Result, error) {
	broker, err := client.Dial(ctx, b.target)
	if err != nil {
		return nil, err
	}
	defer broker.Close()
	namespace := "bench-" + strings.ToLower(rand.Text())
	// Deleting is tried first, so that nothing is made that could not be removed.
	if err := broker.DeleteNamespace(ctx, namespace); !errors.Is(err, api.ErrNotFound) {
		return nil, fmt.Errorf("--target needs the right to delete its namespace afterwards: %w", err)
	}
	results, err := load.Run(ctx, broker.Namespace(namespace), b.plan())
	if left := broker.DeleteNamespace(context.WithoutCancel(ctx), namespace); left != nil && !errors.Is(left, api.ErrNotFound) {
		err = errors.Join(err, fmt.Errorf("namespace %s is left behind: %w", namespace, left))
	}
	return results, err
}

func (b *bench) show(out *output, results []load.Result) error {
	type step struct {
		Step              string            `json:"step"`
		Messages          int64             `json:"messages"`
		MessagesPerSecond int64             `json:"messages_per_second"`
		BytesPerSecond    int64             `json:"bytes_per_second"`
		Median            jsonform.Duration `json:"median"`
		P99               jsonform.Duration `json:"p99"`
	}
	var document struct {
		Steps []step `json:"steps"`
	}
	for _, r := range results {
		rate := float64(r.Messages) / r.Elapsed.Seconds()
		document.Steps = append(document.Steps, step{r.Step, r.Messages, int64(math.Round(rate)), int64(rate * float64(b.size)),
			jsonform.Duration(r.Median.Round(time.Microsecond)), jsonform.Duration(r.P99.Round(time.Microsecond))})
	}
	return out.show(document, func(t *table) {
		t.row("STEP", "MESSAGES/S", "BYTES/S", "MEDIAN CALL", "P99 CALL")
		for _, s := range document.Steps {
			t.row(s.Step, s.MessagesPerSecond, roughSize(s.BytesPerSecond), s.Median, s.P99)
		}
	})
}
