package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/loss"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// confirming gives a command the flag that [session.confirm] reads.
func confirming(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolP("yes", "y", false, "go ahead without asking, even if data is lost")
	return cmd
}

func (s *session) flagIsOn(name string) bool { return s.cmd.Flag(name).Value.String() == "true" }

// confirm returns nil if the user accepts a loss, by a flag or at a terminal.
func (s *session) confirm(format string, args ...any) error {
	if s.flagIsOn("yes") {
		return nil
	}
	lost := fmt.Sprintf(format, args...)
	if !canAsk() {
		return fmt.Errorf("%s: pass --yes to go ahead", lost)
	}
	fmt.Fprintf(os.Stderr, "%s. Go ahead? [y/N] ", escape(lost))
	line, err := bufio.NewReader(interruptible(s.ctx, os.Stdin)).ReadString('\n')
	if err != nil {
		fmt.Fprintln(os.Stderr)
	}
	if answer := strings.ToLower(strings.TrimSpace(line)); err != nil || answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}

// confirmQueueChange asks if new settings would discard a queue's messages.
func (s *session) confirmQueueChange(name string, change jsonform.QueueConfig) error {
	info, err := s.client.Queue(name).Info(s.ctx)
	to := info.Config
	if err := cmp.Or(err, change.Apply(&to)); err != nil {
		return err
	}
	return s.confirmAny(loss.OfQueue(info, to))
}

// confirmTopicChange asks if new settings would discard a topic's messages.
func (s *session) confirmTopicChange(name string, change jsonform.TopicConfig) error {
	described, err := s.topic(name)
	if err != nil {
		return err
	}
	info, err := described.API()
	to := info.Config
	if err := cmp.Or(err, change.Apply(&to)); err != nil {
		return err
	}
	return s.confirmAny(loss.OfTopic(info, to))
}

func (s *session) confirmAny(lost string) error {
	if lost == "" {
		return nil
	}
	return s.confirm("%s", lost)
}

// removeWithCare deletes a queue or a topic, and asks first if it has messages, of which kind is the noun.
// The broker judges that, so that those which arrive while the question is open are not lost. A wide namespace
// cannot, so there it always asks, and says so.
func (s *session) removeWithCare(noun, name, kind string, request func(ifEmpty bool, atMost *int64) admin.HTTPRequest[admin.Nothing], held func() (int64, error)) error {
	refusal := s.remove(request(true, nil), noun, name)
	isWide := slice.RefusesCondition(refusal)
	if !isWide && !errors.Is(refusal, api.ErrNotEmpty) {
		return refusal
	}
	if s.flagIsOn("yes") {
		return s.remove(request(false, nil), noun, name)
	}
	agreed, err := held()
	if err != nil {
		return err
	}
	if isWide {
		if err := s.confirm("deleting %s %q discards %s and, in a wide namespace, any that arrive meanwhile", noun, name, plural.Count(agreed, kind)); err != nil {
			return err
		}
		return s.remove(request(false, nil), noun, name)
	}
	if err := s.confirm("deleting %s %q discards %s", noun, name, plural.Count(agreed, kind)); err != nil {
		return err
	}
	err = s.remove(request(false, &agreed), noun, name)
	if errors.Is(err, api.ErrNotEmpty) {
		return errGrown(noun, name)
	}
	return err
}

func errGrown(noun, name string) error {
	return fmt.Errorf("%s %q now holds more than you agreed to lose, so nothing was deleted: run this again, or pass --yes to delete whatever it holds", noun, name)
}

// deleteCommand returns one that always asks first. Loses says what goes with the thing.
func deleteCommand(noun, loses, help string, remove func(admin.Nothing, ...string) admin.HTTPRequest[admin.Nothing]) *cobra.Command {
	return confirming(command("delete "+strings.ToUpper(noun), help, func(s *session, args []string) error {
		if err := s.confirm("deleting %s %q discards %s", noun, args[0], loses); err != nil {
			return err
		}
		return s.remove(remove(none, args[0]), noun, args[0])
	}))
}
