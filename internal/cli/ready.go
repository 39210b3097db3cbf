package cli

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/cli/remote"
)

func readyCommand() *cobra.Command {
	return command("ready", `Succeed if the broker can serve, and else fail with the reason.

It asks /readyz, and needs no login. Use it as the health check of a container
that has no other program. Of several servers, one that is ready is enough.

  fanlog ready
  fanlog ready --server https://localhost:8080 --ca ca.pem`, func(s *session, _ []string) error {
		answer, err := remote.Call[json.RawMessage](s.ctx, s.client, remote.Get(nil, "readyz"))
		if err != nil {
			return err
		}
		return s.say(answer, "ready")
	})
}
