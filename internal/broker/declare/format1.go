package declare

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
)

// ApplyInFormat1 is for a cluster that cannot remember yet. It sets all roles and users,
// creates the topics and queues that are missing, and warns of those that differ.
func ApplyInFormat1(ctx context.Context, b Broker, d Declaration) (report Report, err error) {
	var lists Lists
	if d.Lists != nil {
		lists = *d.Lists
	}
	accounts, users := b.Namespace("").Accounts(), slices.Clone(lists.Users)
	if d.AdminPassword != "" {
		users = slices.DeleteFunc(users, func(u api.UserConfig) bool { return u.Name == AdminName })
		users = append(users, api.UserConfig{Name: AdminName, Role: api.AdminRole, Password: d.AdminPassword})
	}
	for _, name := range slices.Sorted(maps.Keys(lists.Roles)) {
		if err := accounts.SetRole(ctx, name, lists.Roles[name]); err != nil {
			return report, fmt.Errorf("the configuration's roles: %w", err)
		}
	}
	if err := accounts.SetUsers(ctx, users...); err != nil {
		return report, fmt.Errorf("the configuration's users: %w", err)
	}
	judge := func(e Entry, k kind, err error) error {
		if errors.Is(err, api.ErrConfigMismatch) {
			report.Warnings = append(report.Warnings, e.blame(k, err).Error())
			return nil
		}
		return e.blame(k, err)
	}
	for _, t := range lists.Topics {
		_, err := b.Namespace(t.Namespace).EnsureTopic(ctx, t.Name, t.Config)
		if err := judge(t.Entry, topicKind, err); err != nil {
			return report, err
		}
	}
	for _, q := range lists.Queues {
		_, err := b.Namespace(q.Namespace).EnsureQueue(ctx, q.Name, q.Config)
		if err := judge(q.Entry, queueKind, err); err != nil {
			return report, err
		}
	}
	for _, x := range lists.Exchanges {
		report.Warnings = append(report.Warnings, fmt.Sprintf("%s waits until all nodes are upgraded", x.item(exchangeKind)))
	}
	if len(lists.Namespaces)+len(lists.Schemas) > 0 {
		report.Warnings = append(report.Warnings, "the namespaces and the schemas wait until all nodes are upgraded")
	}
	for _, s := range lists.Schedules {
		report.Warnings = append(report.Warnings, fmt.Sprintf("%s waits until all nodes are upgraded", s.item(scheduleKind)))
	}
	return report, nil
}
