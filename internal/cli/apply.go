package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/server"
)

// applier holds the flags of "fanlog apply" and "fanlog diff".
type applier struct {
	file, rabbitMQ, owner string
	options               jsonform.ApplyOptions
}

func (a *applier) addFlags(cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	flags.StringVarP(&a.file, "file", "f", "", "the YAML `file`, or - for stdin")
	flags.StringVar(&a.rabbitMQ, "rabbitmq", "", "a `file` of RabbitMQ's exported definitions, in place of --file")
	flags.BoolVar(&a.options.Prune, "prune", false, "delete what this owner has created and no longer lists")
	aText.flag(cmd, &a.owner, "owner", "the name under which the broker remembers what the file creates (default the file's owner key, or its path in git or on disk)")
	return cmd
}

func applyCommand() *cobra.Command {
	var a applier
	cmd := command("apply", `Bring the broker in line with a file of topics, queues, roles and the rest.

It checks all changes before it makes any, and asks before it discards messages.
It deletes only with --prune, and only what that file has created. A second run
changes nothing. The file has the format of "serve --config", and ${NAME} in it
stands for that variable in this command's environment.

  fanlog apply -f shop.yaml --dry-run
  fanlog apply -f shop.yaml --prune
  fanlog apply --rabbitmq definitions.json`, a.apply)
	cmd.Flags().BoolVar(&a.options.DryRun, "dry-run", false, "show the plan, and change nothing")
	return confirming(a.addFlags(cmd))
}

func diffCommand() *cobra.Command {
	a := applier{options: jsonform.ApplyOptions{DryRun: true}}
	cmd := command("diff", `Show what "fanlog apply" would change.

  fanlog diff -f shop.yaml
  fanlog diff -f shop.yaml --prune --exit-code`, a.apply)
	cmd.Flags().Bool("exit-code", false, "fail if anything would change")
	return a.addFlags(cmd)
}

func (a *applier) apply(s *session, _ []string) error {
	definitions, leftOut, err := a.read(s)
	if err != nil {
		return err
	}
	request := jsonform.ApplyRequest{Definitions: jsonform.From[jsonform.Definitions](definitions), ApplyOptions: a.options}
	send := func() (jsonform.Plan, error) {
		plan, err := call(s, admin.ApplyDefinitions.HTTP(request))
		if err != nil {
			return plan, fmt.Errorf("%s: %w", a.name(), err)
		}
		for _, sentence := range leftOut {
			plan.Warnings = append(plan.Warnings, "left out: "+sentence)
		}
		return plan, nil
	}
	plan, err := send()
	if errors.Is(err, api.ErrNotEmpty) { // which has changed nothing
		request.DryRun = true
		plan, err = send()
		if err == nil {
			request.DryRun = false
			request.ConfirmDiscard, err = confirmLosses(s, plan)
		}
		if err == nil {
			plan, err = send()
		}
	}
	if err != nil {
		return err
	}
	return a.showPlan(s, plan)
}

// confirmLosses returns their ids, once the user has accepted them.
func confirmLosses(s *session, plan jsonform.Plan) (ids []string, _ error) {
	var details []string
	for _, loss := range plan.Losses {
		ids, details = append(ids, loss.ID), append(details, loss.Detail)
	}
	if !s.flagIsOn("yes") && canAsk() {
		for _, change := range plan.Changes {
			note("%s", change)
		}
	}
	return ids, s.confirmAny(strings.Join(details, "; "))
}

func (a *applier) showPlan(s *session, plan jsonform.Plan) error {
	for i := 0; i < len(plan.Warnings) && s.format != formatJSON; i++ {
		note("warning: %s", plan.Warnings[i])
	}
	err := s.show(plan, func(t *table) {
		for _, change := range plan.Changes {
			t.row(change)
		}
		for _, loss := range plan.Losses {
			t.row("needs confirming: " + loss.Detail)
		}
		switch {
		case len(plan.Changes) == 0:
			t.say("no changes")
		case a.options.DryRun:
			t.say("%s to make; nothing was changed", plural.Count(len(plan.Changes), "change"))
		default:
			t.say("made %s", plural.Count(len(plan.Changes), "change"))
		}
	})
	if fails, _ := s.cmd.Flags().GetBool("exit-code"); err == nil && fails && len(plan.Changes) > 0 { // only diff has that flag
		return fmt.Errorf("the broker differs from %s", a.name())
	}
	return err
}

func (a *applier) name() string {
	if path := cmp.Or(a.file, a.rabbitMQ); path != "-" {
		return path
	}
	return "stdin"
}

func (a *applier) read(s *session) (d api.Definitions, leftOut []string, _ error) {
	if (a.file == "") == (a.rabbitMQ == "") {
		return d, nil, usagef("name the file, with one of -f FILE and --rabbitmq FILE")
	}
	path, namespace := cmp.Or(a.file, a.rabbitMQ), s.cmd.Flag("namespace").Value.String()
	text, err := readDefinitions(s, path)
	if err != nil {
		return d, nil, err
	}
	if a.file != "" {
		d, err = server.ParseDefinitions(text)
		moveInto(&d, namespace)
	} else {
		d, leftOut, err = server.ParseRabbitMQDefinitions(text, namespace)
	}
	if err != nil {
		return d, nil, fmt.Errorf("%s: %w", a.name(), err)
	}
	d.Owner = cmp.Or(a.owner, d.Owner)
	if d.Owner == "" && path != "-" {
		d.Owner, err = ownerOf(s.ctx, path)
	}
	if d.Owner == "" && err == nil && a.options.Prune {
		err = usagef("--prune needs an owner for a file that comes through a pipe: give --owner, or an owner key in the file")
	}
	// One file may be applied to several namespaces, and must not prune each for the next.
	if d.Owner != "" && namespace != api.DefaultNamespace {
		d.Owner += " in " + namespace
	}
	d.Owner = shortOwner(d.Owner)
	return d, leftOut, err
}

func readDefinitions(s *session, path string) ([]byte, error) {
	const most = 64 << 20
	f, err := open(s.ctx, path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, most+1))
	if len(text) > most {
		return nil, fmt.Errorf("%s has over %s: split it", path, roughSize(most))
	}
	return text, err
}

// moveInto gives a namespace to the entries that name none.
func moveInto(d *api.Definitions, namespace string) {
	fill := func(own *string) { *own = cmp.Or(*own, namespace) }
	for i := range d.Topics {
		fill(&d.Topics[i].Namespace)
	}
	for i := range d.Queues {
		fill(&d.Queues[i].Namespace)
	}
	for i := range d.Exchanges {
		fill(&d.Exchanges[i].Namespace)
	}
	for i := range d.Schedules {
		fill(&d.Schedules[i].Namespace)
	}
	for i := range d.Schemas {
		fill(&d.Schemas[i].Namespace)
	}
}
