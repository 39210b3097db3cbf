package main

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"strings"

	"github.com/fanlog/fanlog/bench/contestant"
)

func redisBenchmarkRows() []row {
	topic := batches().Topic
	return []row{{"redis-benchmark", "redis-benchmark -P 500 -c 4", perSecond, []entry{
		{contestant: contestant.Fanlog, variant: "PUBLISH into a queue", measure: redisBenchmarkRate("PUBLISH", topic)},
		{contestant: contestant.RedisFsync, variant: "XADD", measure: redisBenchmarkRate("XADD", topic, "*", contestant.RedisField)},
	}}}
}

// redisBenchmarkRate repeats a command with a value added. The tool takes a count
// and not a time, so a short run first finds the count that fills the duration.
func redisBenchmarkRate(command ...string) measure {
	return func(ctx context.Context, t *trial) (result, error) {
		tool, err := contestant.LookPath("redis-benchmark", "valkey-benchmark")
		if err != nil {
			return result{}, err
		}
		host, port, err := net.SplitHostPort(t.server.Address)
		if err != nil {
			return result{}, err
		}
		c, err := t.prepare(ctx, batches())
		if err != nil {
			return result{}, err
		}
		value := strings.Repeat("v", valueSize)
		send := func(n int64) (span, error) {
			cmd := exec.CommandContext(ctx, tool, "-h", host, "-p", port, "-q", "-P", "500", "-c", "4", "-n", strconv.FormatInt(n, 10))
			cmd.Args = append(append(cmd.Args, command...), value)
			return t.timed(func() error {
				if printed, err := cmd.CombinedOutput(); err != nil {
					return fmt.Errorf("%s: %w: %q", tool, err, printed)
				}
				return nil
			})
		}

		const round, warmUp = 4 * 500, 100_000
		took, err := send(warmUp)
		if err != nil {
			return result{}, err
		}
		n := (int64(took.rate(warmUp).figure*t.duration.Seconds())/round + 1) * round
		took, err = send(n)
		if err != nil {
			return result{}, err
		}
		return took.rate(n), t.readBack(ctx, c.Layout, equalTo(value), warmUp+n)
	}
}

func equalTo(want string) check {
	return func(m contestant.Received) error {
		if string(m.Value) != want {
			return fmt.Errorf("a value is damaged: %q", m.Value)
		}
		return nil
	}
}
