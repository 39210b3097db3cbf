package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/cli/remote"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/rules/registry"
	"github.com/fanlog/fanlog/server"
)

// session is one run of a command that talks to a broker.
type session struct {
	ctx    context.Context
	cmd    *cobra.Command
	client *remote.Client
	*output
	decoder *decoder // nil without --decode
}

func addSessionFlags(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.StringP("server", "s", server.DefaultHTTP, "the broker's HTTP address, as a `URL` or host:port, or several separated by commas; or set FANLOG_SERVER")
	flags.StringP("namespace", "n", api.DefaultNamespace, "the `name` of the namespace; or set FANLOG_NAMESPACE")
	addLoginFlags(cmd)
	addOutputFlag(cmd)
}

func newSession(cmd *cobra.Command) (*session, error) {
	flags := cmd.Flags()
	if err := readVariables(flags, "server", "namespace"); err != nil {
		return nil, err
	}
	address, namespace := flags.Lookup("server").Value.String(), flags.Lookup("namespace").Value.String()
	// An unset shell variable must not aim a command at the default namespace.
	if namespace == "" {
		return nil, usagef("--namespace is empty: name one, or leave the flag out")
	}
	out, err := newOutput(cmd, os.Stdout)
	client, clientErr := remote.New(address, namespace)
	if err == nil && clientErr == nil {
		client.OnMissed = warnOfMissedNodes()
		err = login(cmd, client)
	}
	s := &session{ctx: cmd.Context(), cmd: cmd, client: client, output: out}
	if decodes, _ := flags.GetBool("decode"); decodes { // most commands have no such flag
		s.decoder = &decoder{s, map[int]registry.Compiled{}}
	}
	return s, cmp.Or(err, clientErr)
}

// warnOfMissedNodes does not repeat itself for a command that makes many changes.
func warnOfMissedNodes() func(nodes []string) {
	var warned sync.Map
	return func(nodes []string) {
		list := strings.Join(nodes, ", ")
		if _, repeat := warned.LoadOrStore(list, true); !repeat {
			note("warning: the change has not reached these nodes: %s. Each gets it when it is back, and takes no new logins after a minute without contact", list)
		}
	}
}

// command returns a command that runs in a session. The first line of its help
// is its summary, and the lines from the first that is indented are examples.
func command(use, help string, run func(s *session, args []string) error) *cobra.Command {
	long, examples, _ := strings.Cut(help, "\n\n  ")
	short, _, _ := strings.Cut(long, "\n")
	return &cobra.Command{
		Use: use, Short: strings.TrimSuffix(short, "."), Long: long, Example: "  " + examples,
		Args: arguments, DisableFlagsInUseLine: true, ValidArgsFunction: completeArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := newSession(cmd)
			if err != nil {
				return err
			}
			return run(s, args)
		},
	}
}

// unlessStopped drops the error of a stream that was told to stop, since that
// is how a stream ends.
func (s *session) unlessStopped(err error) error {
	if s.ctx.Err() != nil {
		return nil
	}
	return err
}

// none is the argument of a call that takes none.
var none admin.Nothing

// call makes an administrative call.
func call[Out any](s *session, request admin.HTTPRequest[Out], options ...remote.Option) (Out, error) {
	return remote.Fetch(s.ctx, s.client, request, options...)
}

// show makes a call, and prints a table of its answer, or for scripts the answer.
func show[Out any](s *session, request admin.HTTPRequest[Out], fill func(*table, Out), options ...remote.Option) error {
	answer, err := call(s, request, options...)
	if err != nil {
		return err
	}
	return s.show(answer, func(t *table) { fill(t, answer) })
}

// say is show for a sentence that needs nothing of the answer.
func say[Out any](s *session, request admin.HTTPRequest[Out], sentence string, args ...any) error {
	return show(s, request, func(t *table, _ Out) { t.say(sentence, args...) })
}

// remove makes a call that deletes something, and says so.
func (s *session) remove(request admin.HTTPRequest[admin.Nothing], noun, name string) error {
	return show(s, request, func(t *table, _ admin.Nothing) { t.say("deleted %s %q", noun, name) }, remote.Patiently)
}

// acrossFailover makes a call that is safe to repeat, and makes it again if the
// broker went away under it and some server is soon ready.
func (s *session) acrossFailover(ctx context.Context, call func() error) error {
	const tries = 6
	pause := backoff.ForCalls()
	for try := 1; ; try++ {
		err := call()
		cutOff := errors.Is(err, api.ErrUnavailable) || errors.Is(err, api.ErrOutcomeUnknown)
		if !cutOff || try == tries || !pause.Wait(ctx) || !s.client.AwaitReady(ctx) {
			return err
		}
	}
}
