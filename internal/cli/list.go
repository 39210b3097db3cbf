package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// listCall is the HTTP method of a call that lists.
type listCall[List any] func(jsonform.Page, ...string) admin.HTTPRequest[List]

// listAll reads every page of a list, or of its names that have a prefix.
func listAll[List any, P jsonform.Paged[List]](s *session, list listCall[List], prefix ...string) (List, error) {
	page := jsonform.Page{Prefix: strings.Join(prefix, "")}
	all, err := call(s, list(page))
	for err == nil && *P(&all).Next() != "" {
		var more List
		page.After = *P(&all).Next()
		more, err = call(s, list(page))
		jsonform.AppendPage(P(&all), P(&more))
	}
	return all, err
}

// showAll is [show] for every page of a list.
func showAll[List any, P jsonform.Paged[List]](s *session, list listCall[List], prefix []string, fill func(*table, List)) error {
	all, err := listAll[List, P](s, list, prefix...)
	if err != nil {
		return err
	}
	return s.show(all, func(t *table) { fill(t, all) })
}

// queuesWith lists the queues that have a filter, or with "" all.
func queuesWith(filter string) listCall[jsonform.QueueList] {
	return func(page jsonform.Page, _ ...string) admin.HTTPRequest[jsonform.QueueList] {
		return admin.FindQueues.HTTP(jsonform.QueuePage{Page: page, Filter: filter})
	}
}

// showEach prints a document that lists names or, under the titles, a row about each.
// It leaves out what has been deleted meanwhile.
func (s *session) showEach(document any, names []string, describe func(name string) (row []any, err error), titles ...any) error {
	if s.format == formatJSON {
		return s.json(document)
	}
	rows := [][]any{titles}
	for _, name := range names {
		switch row, err := describe(name); {
		case err == nil:
			rows = append(rows, row)
		case !errors.Is(err, api.ErrNotFound):
			return err
		}
	}
	return s.show(document, func(t *table) {
		for _, row := range rows {
			t.row(row...)
		}
	})
}

// completeArgument offers a shell the names that exist of what the usage line
// asks for next.
func completeArgument(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	wanted := strings.Fields(cmd.Use)[1:]
	s, err := newSession(cmd)
	if err != nil || len(args) >= len(wanted) {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(s.ctx, 2*time.Second)
	defer cancel()
	s.ctx = ctx

	var names []string // a prompt is no place for an error, so one leaves this empty
	switch strings.Trim(wanted[len(args)], "[].") {
	case "QUEUE":
		list, _ := listAll(s, queuesWith(""), typed)
		for _, queue := range list.Queues {
			names = append(names, queue.Name)
		}
	case "TOPIC":
		list, _ := listAll(s, admin.ListTopics.HTTP, typed)
		names = list.Topics
	case "GROUP":
		list, _ := listAll(s, admin.ListGroups.HTTP, typed)
		names = list.Groups
	case "SCHEDULE":
		list, _ := listAll(s, admin.ListSchedules.HTTP, typed)
		for _, schedule := range list.Schedules {
			names = append(names, schedule.Name)
		}
	case "EXCHANGE":
		list, _ := listAll(s, admin.ListExchanges.HTTP, typed)
		for _, x := range list.Exchanges {
			names = append(names, x.Name)
		}
	case "NAMESPACE":
		list, _ := listAll(s, admin.ListNamespaces.HTTP, typed)
		names = list.Namespaces
	case "USER":
		list, _ := listAll(s, admin.ListUsers.HTTP, typed)
		for _, user := range list.Users {
			names = append(names, user.Name)
		}
	case "SUBJECT":
		names, _ = call(s, admin.ListSubjects.HTTP(none))
	case "FILE", "--":
		return nil, cobra.ShellCompDirectiveDefault
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return escape(name) != name || !strings.HasPrefix(name, typed)
	}), cobra.ShellCompDirectiveNoFileComp
}
