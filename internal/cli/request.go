package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/cli/remote"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func requestCommand() *cobra.Command {
	var p pub
	var timeout jsonform.Duration
	cmd := command("request [TOPIC] [VALUE]", `Publish a message, wait for its reply, and print that.

The message gets a reply_to that only this command can read. A worker answers by
publishing there, as "fanlog work --reply" does. TOPIC and VALUE are as for
"fanlog pub". The reply's value is printed as it is; -o json has all of the reply.

  fanlog request prices/quote '{"item":"lamp"}'
  fanlog request --queue thumbnails --file cat.png --timeout 1m > small.png`, func(s *session, args []string) error {
		input, err := p.openValue(s, args)
		if err != nil {
			return err
		}
		defer input.Close()
		value, err := readValue(input)
		if err != nil {
			return err
		}
		request := p.request("request", jsonform.RequestQuery{PublishQuery: p.message, Timeout: timeout, Whole: true}, value)
		reply, err := remote.Call[jsonform.Record](s.ctx, s.client, request.Waiting(cmp.Or(time.Duration(timeout), api.DefaultRequestTimeout)))
		switch {
		case err != nil:
			return err
		case s.format == formatJSON:
			return s.json(reply)
		}
		return s.value(reply.ValueBytes())
	})
	cmd.Annotations = printsValues
	p.addMessageFlags(cmd)
	aDuration.flag(cmd, &timeout, "timeout", "how long to wait for the reply (default 10s)")
	return cmd
}
