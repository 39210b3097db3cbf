package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/cli/remote"
	"github.com/fanlog/fanlog/internal/delivery/consume"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// work holds the flags of "fanlog work".
type work struct {
	concurrency int
	consumer    string
	timeout     jsonform.Duration
	finalExits  [][]int
	reply       bool
}

func workCommand() *cobra.Command {
	w := work{concurrency: 1}
	cmd := command("work QUEUE -- COMMAND [ARG...]", `Run a command for each of a queue's messages.

The value is on its stdin. Exit status 0 completes the message; any other fails
the attempt, with the end of the command's stderr as the error. The lease is
renewed for as long as the command runs. A status named by --final-exit fails the
message for good, whatever attempts it has left.

The command gets FANLOG_MESSAGE_ID, _QUEUE, _TOPIC, _ATTEMPT and _TIMESTAMP, and
if the message has them _KEY, _HEADERS (JSON), _FROM, _REPLY_TO, _CORRELATION_ID,
_PARTITION and _OFFSET.

Ctrl-C or SIGTERM lets running commands finish; a second one kills them. If one
fails meanwhile, that attempt does not count. No command outlives the worker.

  fanlog work billing -- ./charge.sh
  fanlog work images --concurrency 4 --timeout 5m -- python3 resize.py
  fanlog work billing -- sh -c 'echo "$FANLOG_MESSAGE_TOPIC: $(cat)"'`, w.run)
	aPositive.flag(cmd, &w.concurrency, "concurrency,c", "how many commands may run at once (default 1)")
	aText.flag(cmd, &w.consumer, "consumer", "this worker's name, as the queue shows it; it must be unique, as the default is")
	aDuration.flag(cmd, &w.timeout, "timeout", "kill a command, and fail the attempt, after so long")
	kind[[]int]{name: "statuses", parse: parseExitStatuses}.list(cmd, &w.finalExits, "final-exit", "exit statuses that fail a message without a retry, such as 2,64-78")
	cmd.Flags().BoolVar(&w.reply, "reply", false, "publish what the command prints to the message's reply_to, if it has one")
	return cmd
}

func (w *work) run(s *session, args []string) error {
	name, argv := args[0], args[1:]
	switch dash := s.cmd.ArgsLenAtDash(); {
	case dash == 0 || dash > 1 || dash < 0 && len(argv) > 1:
		// Without the dashes, the flags of the command would be taken for ours.
		return usagef("write one queue, then --, then the command: %s", s.cmd.UseLine())
	case w.timeout < 0:
		return usagef("--timeout is negative: give how long a command may run")
	case w.concurrency > api.MaxPull:
		return usagef("--concurrency is over %d: ask for less, and start more workers", api.MaxPull)
	}
	if _, err := exec.LookPath(argv[0]); err != nil {
		return cannotStart(argv[0], err)
	}
	queue := s.client.Queue(name)
	// Once it runs, a worker waits for a server that is away. At the start, that is likelier a mistake.
	if _, err := queue.Info(s.ctx); err != nil {
		return err
	}
	working, stop := context.WithCancelCause(s.ctx)
	defer stop(nil)
	killed, unwatch := killOnSecondSignal()
	defer unwatch()

	note("working on queue %q", name)
	err := consume.Queue(working, queue, func(leased context.Context, d api.Delivery) error {
		ctx, cancel := w.bound(leased, killed)
		defer cancel()
		err := w.judge(w.handle(ctx, s, argv, name, d))
		if _, ok := errors.AsType[workerFault](err); ok {
			stop(err)
			return working.Err()
		}
		// Whatever stops the worker may have signalled the command too, which can then exit as it likes.
		if err != nil && !api.IsFinal(err) && !errors.Is(err, errTimeout) && (consume.CutShort(working, err) || working.Err() != nil) {
			note("message %s goes back with no attempt spent, as the worker is stopping: %s", d.ID, clip(err.Error()))
			return working.Err()
		}
		if err != nil {
			note("message %s failed attempt %d: %s", d.ID, d.Attempt, clip(err.Error()))
		}
		return err
	}, api.Concurrency(w.concurrency), api.ConsumerName(w.consumer), api.OnError(warnOfFaults()))
	if fault, ok := errors.AsType[workerFault](context.Cause(working)); ok {
		return fault
	}
	return cmp.Or(err, context.Cause(killed))
}

// handle runs the command, and publishes its reply if one is wanted.
func (w *work) handle(ctx context.Context, s *session, argv []string, queue string, d api.Delivery) error {
	if !w.reply || d.ReplyTo == "" {
		return runJob(ctx, argv, queue, d, shield(os.Stdout))
	}
	reply := head{}
	if err := runJob(ctx, argv, queue, d, &reply); err != nil {
		return err
	}
	query := jsonform.PublishQuery{ReplyFields: jsonform.FromReplyFields("", d.CorrelationID)}
	_, err := remote.Call[jsonform.PublishResult](ctx, s.client, (&pub{topic: d.ReplyTo}).request("publish", query, reply))
	if err != nil {
		return fmt.Errorf("cannot publish the reply: %w", err)
	}
	return nil
}

// judge marks the error of a command whose exit status is final.
func (w *work) judge(err error) error {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && slices.Contains(slices.Concat(w.finalExits...), exit.ExitCode()) {
		return api.Final(err)
	}
	return err
}

func parseExitStatuses(text string) (statuses []int, _ error) {
	for part := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, badFirst := strconv.ParseUint(strings.TrimSpace(from), 10, 8)
		last, badLast := strconv.ParseUint(strings.TrimSpace(to), 10, 8)
		if badFirst != nil || badLast != nil || first == 0 || last < first {
			return nil, fmt.Errorf("%.64q is not an exit status from 1 to 255, or a range of them: write as in 2,64-78", part)
		}
		for status := first; status <= last; status++ {
			statuses = append(statuses, int(status))
		}
	}
	return statuses, nil
}

var errTimeout = errors.New("killed after the --timeout")

// bound returns the context of one command, which ends with its lease, its
// timeout, or the order to kill.
func (w *work) bound(leased, killed context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(leased)
	unhook := context.AfterFunc(killed, func() { cancel(context.Cause(killed)) })
	expire := func() {}
	if w.timeout > 0 {
		ctx, expire = context.WithTimeoutCause(ctx, time.Duration(w.timeout), fmt.Errorf("%w of %v", errTimeout, w.timeout))
	}
	return ctx, func() {
		unhook()
		expire()
		cancel(nil)
	}
}

// warnOfFaults reports the faults that a consumer rides out, but a lasting one
// only now and then.
func warnOfFaults() func(error) {
	var last string
	var at time.Time
	return func(err error) {
		if err.Error() != last || time.Since(at) > time.Minute {
			last, at = err.Error(), time.Now()
			note("warning: %v", err)
		}
	}
}
