package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func roleCommand() *cobra.Command {
	return family("role", "Manage what users may do",
		roleCreateCommand(), roleListCommand(), roleShowCommand(), roleTryCommand(), roleAlterCommand(), roleDeleteCommand())
}

// roleFlags holds the settings of a role. A list that is nil was not given.
type roleFlags struct {
	admin, queueLimits, monitor bool
	quotas                      quotaFlags
	publish, subscribe          ruleFlags
	queues, groups, namespaces  []string
	consume, pushHosts          []string
	createTopics, manageTopics  []string
	exchanges                   jsonform.ExchangeRights
}

type ruleFlags struct{ only, except []string }

func (f *roleFlags) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.admin, "admin", false, "let it do everything")
	aText.list(cmd, &f.publish.only, "publish", "a filter: it may publish to these topics only")
	aText.list(cmd, &f.publish.except, "publish-except", "a filter: it may publish to all topics but these")
	aText.list(cmd, &f.subscribe.only, "subscribe", "a filter: it may read these topics only")
	aText.list(cmd, &f.subscribe.except, "subscribe-except", "a filter: it may read all topics but these")
	aText.list(cmd, &f.queues, "queues", "a name or pattern of the queues that it may use, by default none")
	aText.list(cmd, &f.consume, "consume", "a name or pattern of the queues that it may consume but not manage, by default none")
	cmd.Flags().BoolVar(&f.monitor, "monitor", false, "let it read the metrics and every status, but no message")
	f.quotas.add(cmd, "each of its users")
	cmd.Flags().BoolVar(&f.queueLimits, "queue-limits", false, "let it set low limits on a queue that refuses publishes when full")
	aText.list(cmd, &f.pushHosts, "push-hosts", "a host or pattern, with or without a port, that its queues may push to, by default none")
	aText.list(cmd, &f.groups, "groups", "a name or pattern of the groups that it may use, with $share/NAME for a shared subscription, by default none")
	aText.list(cmd, &f.createTopics, "create-topics", "a name or pattern of the topics that it may create, by default none")
	aText.list(cmd, &f.manageTopics, "manage-topics", "a name or pattern of the topics that it may create, alter and delete, by default none")
	aText.list(cmd, &f.exchanges.Declare, "declare-exchanges", "a name or pattern of the exchanges that it may create and delete, by default none")
	aText.list(cmd, &f.exchanges.Publish, "publish-exchanges", "a name or pattern of the exchanges that it may publish to, by default none")
	aText.list(cmd, &f.exchanges.Bind, "bind-exchanges", "a name or pattern of the exchanges that it may bind from, by default none")
	aText.list(cmd, &f.namespaces, "namespaces", "a name or pattern of the namespaces that it may use, by default only the one named default")
}

func (f *roleFlags) apply(cmd *cobra.Command, c *jsonform.RoleConfig) error {
	if cmd.Flags().Changed("admin") && f.admin != c.Admin {
		*c = jsonform.RoleConfig{Admin: f.admin}
	}
	f.publish.apply(&c.Publish)
	f.subscribe.apply(&c.Subscribe)
	override(&c.Queues, notEmpty(f.queues), f.queues != nil)
	override(&c.Consume, notEmpty(f.consume), f.consume != nil)
	override(&c.Monitor, f.monitor, cmd.Flags().Changed("monitor"))
	override(&c.QueueLimits, f.queueLimits, cmd.Flags().Changed("queue-limits"))
	override(&c.PushHosts, notEmpty(f.pushHosts), f.pushHosts != nil)
	override(&c.Groups, notEmpty(f.groups), f.groups != nil)
	override(&c.CreateTopics, notEmpty(f.createTopics), f.createTopics != nil)
	override(&c.ManageTopics, notEmpty(f.manageTopics), f.manageTopics != nil)
	override(&c.Exchanges.Declare, notEmpty(f.exchanges.Declare), f.exchanges.Declare != nil)
	override(&c.Exchanges.Publish, notEmpty(f.exchanges.Publish), f.exchanges.Publish != nil)
	override(&c.Exchanges.Bind, notEmpty(f.exchanges.Bind), f.exchanges.Bind != nil)
	override(&c.Namespaces, notEmpty(f.namespaces), f.namespaces != nil)
	return cmp.Or(f.quotas.apply(cmd, &c.Quotas), notBoth(cmd, "publish", "publish-except"), notBoth(cmd, "subscribe", "subscribe-except"))
}

func (f ruleFlags) apply(r *jsonform.Rule) {
	override(r, jsonform.Rule{Default: api.Deny, Except: notEmpty(f.only)}, f.only != nil)
	override(r, jsonform.Rule{Default: api.Allow, Except: f.except}, f.except != nil)
}

// notEmpty lets a flag that is given as "" alone clear its list.
func notEmpty(list []string) []string {
	if len(list) == 1 && list[0] == "" {
		return nil
	}
	return list
}

func roleCreateCommand() *cobra.Command {
	var flags roleFlags
	cmd := command("create ROLE", `Create a role, which may do only what its flags allow.

In a filter, a level $user stands for the user's name. The role named anonymous
applies to clients that do not log in.

  fanlog role create device --publish 'devices/$user/#' --subscribe 'commands/$user/#'
  fanlog role create worker --subscribe 'orders/#' --queues 'billing-*' --groups billing
  fanlog role create auditor --subscribe-except 'hr/#'`, func(s *session, args []string) error {
		role := jsonform.Role{Name: args[0]}
		if err := cmp.Or(checkText(role.Name), flags.apply(s.cmd, &role.RoleConfig)); err != nil {
			return err
		}
		if err := s.checkQueueLimitsInFormat1(role.RoleConfig); err != nil {
			return err
		}
		return say(s, admin.PostRole.HTTP(role), "created role %q", role.Name)
	})
	flags.add(cmd)
	return cmd
}

func roleAlterCommand() *cobra.Command {
	var flags roleFlags
	cmd := command("alter ROLE", `Change a role. The change also applies to its users' open connections.

Each flag replaces that setting, and the others stay. Give '' to allow nothing.

  fanlog role alter worker --subscribe 'orders/#' --subscribe 'refunds/#'
  fanlog role alter device --publish ''`, func(s *session, args []string) error {
		if isZero(flags) && !slices.ContainsFunc([]string{"admin", "queue-limits", "monitor"}, s.cmd.Flags().Changed) && !hasQuotaFlags(s.cmd) {
			return usagef("there is nothing to change: give a setting, such as --publish")
		}
		role, err := call(s, admin.ShowRole.HTTP(none, args[0]))
		if err == nil {
			err = flags.apply(s.cmd, &role.RoleConfig)
		}
		if err != nil {
			return err
		}
		if err := s.checkQueueLimitsInFormat1(role.RoleConfig); err != nil {
			return err
		}
		return say(s, admin.PutRole.HTTP(jsonform.RoleSettings(role), args[0]), "changed role %q", role.Name)
	})
	flags.add(cmd)
	return cmd
}

func roleTable(t *table, roles ...jsonform.Role) {
	t.row("NAME", "PUBLISH", "SUBSCRIBE", "QUEUES", "GROUPS", "NAMESPACES", "TOPICS")
	for _, r := range roles {
		if r.Admin {
			t.row(r.Name+" (admin)", "all", "all", "*", "*", "*", "*")
		} else {
			t.row(roleTitle(r), ruleText(r.Publish), ruleText(r.Subscribe), queuesText(r), strings.Join(r.Groups, " "), strings.Join(r.Namespaces, " "), topicsText(r))
		}
	}
}

func roleTitle(r jsonform.Role) string {
	title := r.Name
	if r.Monitor {
		title += " (monitor)"
	}
	if quotas := quotasText(r.Quotas); quotas != "" {
		title += " (each user up to " + quotas + ")"
	}
	return title
}

func queuesText(r jsonform.Role) string {
	names := strings.Join(r.Queues, " ")
	if r.QueueLimits {
		names += " (and their limits)"
	}
	if len(r.Consume) > 0 {
		names = strings.TrimSpace(names + " (consumes " + strings.Join(r.Consume, " ") + ")")
	}
	for use, exchanges := range [...][]string{r.Exchanges.Declare, r.Exchanges.Publish, r.Exchanges.Bind} {
		if len(exchanges) > 0 {
			names += " (" + [...]string{"declares", "publishes to", "binds"}[use] + " exchanges " + strings.Join(exchanges, " ") + ")"
		}
	}
	if len(r.PushHosts) > 0 {
		names += " (pushing to " + strings.Join(r.PushHosts, " ") + ")"
	}
	return names
}

func topicsText(r jsonform.Role) string {
	names := strings.Join(r.ManageTopics, " ")
	if len(r.CreateTopics) > 0 {
		return strings.TrimSpace(names + " (creates " + strings.Join(r.CreateTopics, " ") + ")")
	}
	return names
}

func ruleText(r jsonform.Rule) string {
	switch filters := strings.Join(r.Except, " "); {
	case r.Default != api.Allow:
		return filters
	case filters != "":
		return "all but " + filters
	}
	return "all"
}

func roleListCommand() *cobra.Command {
	return command("list [PREFIX]", `List the roles.

  fanlog role list`, func(s *session, args []string) error {
		return showAll(s, admin.ListRoles.HTTP, args, func(t *table, list jsonform.RoleList) { roleTable(t, list.Roles...) })
	})
}

func roleShowCommand() *cobra.Command {
	return command("show ROLE", `Show what a role allows.

  fanlog role show device`, func(s *session, args []string) error {
		return show(s, admin.ShowRole.HTTP(none, args[0]), func(t *table, role jsonform.Role) { roleTable(t, role) })
	})
}

func roleDeleteCommand() *cobra.Command {
	return deleteCommand("role", "its rules", `Delete a role that no user has, after asking.

  fanlog role delete device --yes`, admin.DeleteRole.HTTP)
}

// checkQueueLimitsInFormat1 refuses a --queue-limits that would have no effect: in format 1, exactly
// the roles with queues have that right. The broker cannot tell false from a right that is not named.
func (s *session) checkQueueLimitsInFormat1(c jsonform.RoleConfig) error {
	if !s.cmd.Flags().Changed("queue-limits") || c.QueueLimits == (len(c.Queues) > 0) {
		return nil
	}
	status, err := call(s, admin.ShowCluster.HTTP(none))
	if err != nil || status.Node == "" || status.Format > 1 {
		return err
	}
	return api.ErrInvalid.Withf(`--queue-limits needs format 2, which some nodes of the cluster cannot run yet: finish the upgrade (see "fanlog cluster status")`)
}
