package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/fanlog/fanlog/server"
)

// start runs a server that reads its file again at each SIGHUP, until ctx ends.
func (s *serve) start(ctx context.Context, flags *pflag.FlagSet, config server.Config) (*server.Server, error) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP) // before the start, which one would else end
	running, err := server.Start(ctx, config)
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			select {
			case <-hangups:
				s.reload(ctx, flags, running, config.Logger)
			case <-ctx.Done():
				return
			}
		}
	}()
	return running, nil
}

func (s *serve) reload(ctx context.Context, flags *pflag.FlagSet, running *server.Server, logger *slog.Logger) {
	if s.file == "" {
		logger.Info("there is no configuration file to reload")
		return
	}
	config, err := s.config(flags)
	if err == nil {
		err = running.Reload(ctx, config)
	}
	if err != nil {
		logger.Error("the configuration is not reloaded, and the running settings stay", "file", s.file, "error", err)
	}
}
