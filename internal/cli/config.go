package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/server"
)

func configCommand() *cobra.Command {
	return family("config", "Check a configuration file, or describe it for an editor", configCheckCommand(), &cobra.Command{
		Use: "schema", Short: "Print a JSON Schema of the configuration file", Args: arguments, DisableFlagsInUseLine: true,
		Example: "  fanlog config schema > fanlog.schema.json",
		RunE: func(*cobra.Command, []string) error {
			_, err := os.Stdout.Write(server.ConfigSchema())
			return err
		},
	})
}

func configCheckCommand() *cobra.Command {
	var flagged string
	cmd := &cobra.Command{
		Use: "check [FILE]", Short: "Check a configuration file, without a running broker", Args: arguments, DisableFlagsInUseLine: true,
		Long: `Check a configuration file, without a running broker.

It tries the file on an empty broker in memory, so the file must list all that it
refers to. "fanlog diff" checks one against a running broker.`,
		Example: "  fanlog config check fanlog.yaml",
		RunE: func(cmd *cobra.Command, args []string) error {
			path := cmp.Or(append(args, flagged, os.Getenv(variableOf("config")))...)
			if path == "" {
				return usagef("FILE is missing: write %s", cmd.UseLine())
			}
			config, err := server.LoadConfig(path)
			if err != nil {
				return err
			}
			if err := server.Check(cmd.Context(), config); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
			_, err = fmt.Println(escape(path), "is valid")
			return err
		},
	}
	cmd.Flags().StringVarP(&flagged, "file", "f", "", "the YAML `file`, in place of the argument or FANLOG_CONFIG")
	return cmd
}
