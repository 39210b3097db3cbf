package cluster

import (
	"context"
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

// raftLogger logs all of Raft's lines at the debug level, since it repeats an error
// many times a second. The node says for itself what an operator should know.
func raftLogger(logger *slog.Logger) hclog.Logger {
	if !logger.Enabled(context.Background(), slog.LevelDebug) {
		return hclog.NewNullLogger()
	}
	return hclog.FromStandardLogger(slog.NewLogLogger(logger.Handler(), slog.LevelDebug), &hclog.LoggerOptions{Name: "raft", Level: hclog.Debug})
}
