package inspect

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
)

const (
	maxErrorGroups     = 1000
	maxErrorGroupBytes = 200
)

var wordWithDigit = regexp.MustCompile(`[\w-]*\d[\w-]*`)

// errorGroupOf takes out of an error what differs from message to message. A
// short number stays, since that is more often a status or an exit code than an id.
func errorGroupOf(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	line = wordWithDigit.ReplaceAllStringFunc(line[:min(len(line), 2*maxErrorGroupBytes)], func(word string) string {
		digits := 0
		for _, c := range word {
			if '0' <= c && c <= '9' {
				digits++
			}
		}
		if digits >= 4 || len(word) >= 12 {
			return "*"
		}
		return word
	})
	return cmp.Or(strings.TrimSpace(strings.ToValidUTF8(line[:min(len(line), maxErrorGroupBytes)], "")), "(no error)")
}

// ErrorGroups counts the failed messages that where picks, by their errors.
func (in *Inspector) ErrorGroups(ctx context.Context, name machine.QueueName, id queue.ID, where Where) (all api.ErrorGroups, err error) {
	counts := map[string]int64{}
	text, group := "", errorGroupOf("")
	take := func(f Found) error {
		if next := f.Entry.History.LastError(); next != text { // neighbours mostly have the same
			text, group = next, errorGroupOf(next)
		}
		if counts[group] > 0 || len(counts) < maxErrorGroups {
			counts[group]++
		} else {
			all.Others++
		}
		return nil
	}
	for sweep := (queue.Sweep{States: queue.States(api.StateFailed)}); !sweep.Done(); {
		if _, err := in.Search(ctx, name, id, &sweep, where, take); err != nil {
			return api.ErrorGroups{}, err
		}
	}
	for name, count := range counts {
		all.Groups = append(all.Groups, api.ErrorGroup{Name: name, Count: count})
	}
	slices.SortFunc(all.Groups, func(a, b api.ErrorGroup) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), strings.Compare(a.Name, b.Name))
	})
	return all, nil
}
