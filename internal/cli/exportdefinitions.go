package cli

import (
	"cmp"
	"os"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/server"
)

// exportDefinitions is "fanlog export --definitions".
func exportDefinitions(s *session, args []string) error {
	for _, other := range []string{"queue", "topic", "state", "since", "where"} {
		if err := notBoth(s.cmd, "definitions", other); err != nil {
			return err
		}
	}
	var options jsonform.ExportOptions
	if flag := s.cmd.Flag("namespace"); flag.Changed {
		options.Namespace = flag.Value.String()
	}
	answer, err := call(s, admin.ExportDefinitions.HTTP(options))
	definitions, invalid := jsonform.API[api.Definitions](answer)
	if err := cmp.Or(err, invalid); err != nil {
		return err
	}
	write := func(to output) error {
		if s.format == formatJSON {
			return to.json(answer)
		}
		text, err := server.FormatDefinitions(definitions)
		if err == nil {
			_, err = to.stdout.Write(text)
		}
		return err
	}
	if len(args) == 0 || args[0] == "-" {
		return write(*s.output)
	}
	return writeNewFile(args[0], func(f *os.File) error { return write(output{stdout: f}) })
}
