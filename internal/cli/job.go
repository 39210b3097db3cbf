package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

const (
	variablePrefix = "FANLOG_MESSAGE_"
	// maxVariable is under what Linux allows one variable. Past that limit, one
	// message could keep every worker from starting its command.
	maxVariable = 120 << 10
	// tailBytes of stderr leave room for the exit status in a message's error.
	tailBytes = 3 << 10
)

// workerFault is trouble that any message would meet, so it ends the worker.
type workerFault struct{ error }

func (f workerFault) Unwrap() error { return f.error }

func cannotStart(name string, err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return workerFault{fmt.Errorf("cannot start %q (%w): check its path, that it is executable, and a script's #! line and line ends; no attempt was spent", name, err)}
}

// runJob runs a command on one message, and kills it if ctx ends. What it prints goes to stdout.
func runJob(ctx context.Context, argv []string, queue string, d api.Delivery, stdout io.Writer) error {
	variables, err := messageVariables(queue, d)
	if err != nil {
		return api.Final(err)
	}
	var stderr tail
	out, errOut := relay{to: stdout}, relay{to: shield(os.Stderr)}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, variablePrefix) })
	cmd.Env = slices.Concat(inherited, variables)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(d.Value), &out, io.MultiWriter(&stderr, &errOut)
	cmd.WaitDelay = time.Second // for what it leaves running with its pipes open
	untether, err := startTethered(cmd)
	if err != nil {
		return cmp.Or(context.Cause(ctx), cannotStart(argv[0], err))
	}
	err = cmd.Wait()
	untether()
	if lost := cmp.Or(out.err, errOut.err); lost != nil {
		return workerFault{fmt.Errorf("cannot pass on the command's output: %w", lost)}
	}
	// Wait also fails for pipes that were left open, which undoes no work.
	if cmd.ProcessState != nil && cmd.ProcessState.Success() {
		return nil
	}
	err = cmp.Or(context.Cause(ctx), err)
	if text := strings.TrimSpace(string(stderr)); text != "" {
		return fmt.Errorf("%w: %s", err, text)
	}
	return err
}

// messageVariables describes a message. Text with a NUL, which no variable can
// hold, goes under its name and _BASE64.
func messageVariables(queue string, d api.Delivery) ([]string, error) {
	var variables []string
	set := func(name, value string) {
		if strings.Contains(value, "\x00") {
			name, value = name+"_BASE64", base64.StdEncoding.EncodeToString([]byte(value))
		}
		variables = append(variables, variablePrefix+name+"="+value)
	}
	set("ID", d.ID.String())
	set("QUEUE", queue)
	set("TOPIC", d.Topic)
	set("ATTEMPT", strconv.Itoa(d.Attempt))
	set("TIMESTAMP", d.Timestamp.UTC().Format(time.RFC3339Nano))
	if d.Key != nil {
		set("KEY", string(d.Key))
	}
	if d.From != "" {
		set("FROM", d.From)
	}
	if d.ReplyTo != "" {
		set("REPLY_TO", d.ReplyTo)
	}
	if d.CorrelationID != "" {
		set("CORRELATION_ID", d.CorrelationID)
	}
	if d.Partition >= 0 {
		set("PARTITION", strconv.Itoa(d.Partition))
		set("OFFSET", strconv.FormatInt(d.Offset, 10))
	}
	if len(d.Headers) > 0 {
		headers, err := jsonform.Headers(d.Headers).MarshalJSON()
		if err != nil {
			return nil, err
		}
		set("HEADERS", string(headers))
	}
	for _, variable := range variables {
		if name, _, _ := strings.Cut(variable, "="); len(variable) > maxVariable {
			return nil, fmt.Errorf(`%s would be over %s, too much for a variable: take this message with "fanlog pull"`, name, roughSize(maxVariable))
		}
	}
	return variables, nil
}

// relay passes output on. It keeps an error to itself, so that the command is
// not broken off halfway by a closed pipe.
type relay struct {
	to  io.Writer
	err error
}

func (r *relay) Write(p []byte) (int, error) {
	if r.err == nil {
		_, r.err = r.to.Write(p)
	}
	return len(p), nil
}

// head keeps the first bytes written to it: one more than a value can have, so that too many are refused.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxValue+1-len(*h))]...)
	return len(p), nil
}

// tail keeps the last bytes written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p[max(len(p)-tailBytes, 0):]...)
	*t = slices.Delete(*t, 0, max(len(*t)-tailBytes, 0))
	return len(p), nil
}
