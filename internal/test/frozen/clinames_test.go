package frozen

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fanlog/fanlog/internal/cli"
)

// cliNames lists each command with its arguments, and each flag with its default.
func cliNames(*testing.T) []string { return describeCommand(cli.Root()) }

func describeCommand(cmd *cobra.Command) []string {
	path := cmd.CommandPath()
	lines := []string{path + strings.TrimPrefix(cmd.Use, cmd.Name())}
	for _, alias := range cmd.Aliases {
		lines = append(lines, path+", also called "+alias)
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		line := path + " --" + f.Name
		if f.Shorthand != "" {
			line += " -" + f.Shorthand
		}
		line += " " + f.Value.Type()
		if f.DefValue != "" {
			line += fmt.Sprintf(" (%s)", f.DefValue)
		} else if f.Value.Type() == "stringSlice" {
			line += " ([])" // an empty list, which a flag that expands variables spells as nothing
		}
		lines = append(lines, line)
	})
	for _, member := range cmd.Commands() {
		lines = append(lines, describeCommand(member)...)
	}
	return lines
}
