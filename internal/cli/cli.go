// Package cli is the fanlog command. Its files are named for its commands.
//
// # Guarantees
//
//   - Results go to stdout, and everything else to stderr. A failure is one
//     line, with exit status 1, or 2 if the command line itself is wrong.
//   - No control character of a message, a name or an error reaches a terminal.
//   - Nothing is destroyed without a flag that says so, or a yes at a terminal.
//   - The first SIGINT or SIGTERM stops a command in good order; a second ends it.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

// Main runs a command line, and returns its exit status.
func Main(ctx context.Context, args []string) int {
	ctx, unwatch := stopOnSignal(ctx)
	defer unwatch()
	// A closed pipe must be an error and not the end, or leases would be left behind.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	root := Root()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	_, misuse := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, syscall.EPIPE): // the reader has had enough, and needs no telling
	case errors.Is(err, context.Canceled):
		note("fanlog: %s", strings.Replace(err.Error(), context.Canceled.Error(), "interrupted", 1))
	case misuse:
		note(`fanlog: %v (see "%s --help")`, err, cmd.CommandPath())
		return 2
	default:
		note("fanlog: %v", err)
	}
	return 1
}

// Root returns the command that holds all the others.
func Root() *cobra.Command {
	root := family("fanlog", "A message broker: publish once, and every subscriber has a durable queue of its own")
	root.Long = root.Short + `.

"fanlog serve" runs the broker. The other commands talk to it, at --server or
FANLOG_SERVER, and print tables, or JSON with -o json.`
	root.Example = `  fanlog serve &
  fanlog queue create billing 'orders/#'
  fanlog pub orders/eu/created '{"id":1}'
  fanlog pull billing --complete`
	root.SilenceErrors, root.SilenceUsage, root.Version = true, true, buildVersion().Version
	root.SetFlagErrorFunc(flagError)
	root.AddCommand(serveCommand(), configCommand(), checkCommand(), restoreCommand(), benchCommand(), versionCommand())
	for _, cmd := range []*cobra.Command{
		pubCommand(), requestCommand(), subCommand(), pullCommand(), workCommand(), whyCommand(), statusCommand(), readyCommand(), historyCommand(), applyCommand(), diffCommand(),
		retainedCommand(), exportCommand(), importCommand(), queueCommand(), scheduleCommand(), exchangeCommand(), topicCommand(), groupCommand(), schemaCommand(), namespaceCommand(), quotaCommand(),
		userCommand(), roleCommand(), connectionCommand(), whoamiCommand(), auditCommand(), backupCommand(), clusterCommand(), shardCommand(),
	} {
		addSessionFlags(cmd)
		addDecodeFlags(cmd)
		root.AddCommand(cmd)
	}
	expandFlags(root)
	// Left to itself, cobra answers an unknown shell with its help and status 0.
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if cmd.Name() == "completion" {
			cmd.Args, cmd.RunE = root.Args, root.RunE
		}
	}
	return root
}

// family returns a command that only holds others.
func family(name, short string, members ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Args: noSuchMember, SuggestionsMinimumDistance: 2, DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(members...)
	return cmd
}

func noSuchMember(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if likely := cmd.SuggestionsFor(args[0]); len(likely) > 0 {
		return usagef("unknown command %.64q: did you mean %q?", args[0], likely[0])
	}
	return usagef("unknown command %.64q", args[0])
}

// note tells the person something on one line of stderr.
func note(format string, args ...any) {
	fmt.Fprintln(os.Stderr, escape(fmt.Sprintf(format, args...)))
}
