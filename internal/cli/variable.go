package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fanlog/fanlog/internal/base/expand"
)

// variableOf names the environment variable that stands in for a flag.
func variableOf(flag string) string {
	return "FANLOG_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// readVariables gives each named flag that was not typed the value of its
// variable, unless that is empty.
func readVariables(flags *pflag.FlagSet, names ...string) error {
	for _, name := range names {
		flag, text := flags.Lookup(name), os.Getenv(variableOf(name))
		if flag.Changed || text == "" {
			continue
		}
		if err := flag.Value.Set(text); err != nil {
			if flag.Value.Type() == "bool" {
				err = fmt.Errorf("%.64q is neither true nor false", text)
			}
			return fmt.Errorf("%s: %w", variableOf(name), err)
		}
		flag.Changed = true
	}
	return nil
}

// connectionFlags say which broker a command talks to, and as whom.
var connectionFlags = []string{"server", "namespace", "user", "target"}

// expandFlags has ${NAME} expanded in settings and paths, and ~ in paths, whether they are
// typed or come from a variable. No shell does that in a service's files. Messages, names
// and filters stay as they are.
func expandFlags(cmd *cobra.Command) {
	wrap := func(flag *pflag.Flag) {
		what, _ := pflag.UnquoteUsage(flag)
		isPath := what == "file" || what == "folder"
		if isPath || slices.Contains(connectionFlags, flag.Name) || (cmd.Name() == "serve" && flag.NoOptDefVal == "") {
			flag.Value = expandingValue{flag.Value, isPath}
			flag.DefValue = strings.TrimPrefix(flag.DefValue, "[]") // which the help knows as no default only by the value's type
		}
	}
	cmd.Flags().VisitAll(wrap)
	cmd.PersistentFlags().VisitAll(wrap)
	for _, member := range cmd.Commands() {
		expandFlags(member)
	}
}

type expandingValue struct {
	pflag.Value
	isPath bool
}

func (v expandingValue) Set(text string) error {
	text, err := expand.Variables(text)
	if err == nil && v.isPath {
		text, err = expand.Home(text)
	}
	if err != nil {
		return err
	}
	return v.Value.Set(text)
}

// secretVariable reads a variable that may hold any characters, so it expands only a value
// that is one ${NAME} and nothing else.
func secretVariable(name string) (string, error) {
	secret := os.Getenv(name)
	if secret == "" || expand.Reference.FindString(secret) != secret {
		return secret, nil
	}
	return expand.Variables(secret)
}
