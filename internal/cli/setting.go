package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

// addSettingFlag adds the flag of a queue's or a topic's setting. The slot stays empty
// unless the flag is given.
func addSettingFlag[C any](cmd *cobra.Command, r *setting.Row[C], slot jsonform.Slot) {
	name, help := r.Flag(), jsonform.SettingHelp(r)
	setText := func(text string) { slot.Set(setting.Value{Text: text}) }
	switch {
	case r.Type == setting.Text:
		aText.add(cmd, name, help, setText)
	case r.Type == setting.Word:
		oneOf(r.Choices...).add(cmd, name, help, setText)
	case r.Type == setting.Duration:
		aDuration.add(cmd, name, help, setNumber[jsonform.Duration](slot))
	case r.Type == setting.Size:
		aSize.add(cmd, name, help, setNumber[jsonform.Size](slot))
	case r.Least > 0:
		aPositive.add(cmd, name, help, setNumber[int](slot))
	default:
		aCount.add(cmd, name, help, setNumber[int64](slot))
	}
}

func setNumber[N ~int | ~int64](slot jsonform.Slot) func(N) {
	return func(n N) { slot.Set(setting.Value{Number: int64(n)}) }
}

// showSetting names a setting as its flag does.
func showSetting[C any](t *table, r *setting.Row[C], slot jsonform.Slot) {
	value, _ := slot.Get()
	t.row(r.Flag(), jsonform.ShowSetting(r, value))
}

// queueSettings holds the flags that "queue create" and "queue alter" share.
type queueSettings struct {
	jsonform.QueueConfig
	headers, pushHeaders []string
}

func (q *queueSettings) addFlags(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	for i, slot := range q.Slots() {
		switch r := &setting.Queue[i]; r.Name {
		case "filters":
			aText.list(cmd, &q.Filters, "filter", "another way to give a FILTER")
		case "match_headers":
			kind[string]{name: aHeader.name, parse: parseHeaderOrNone}.list(cmd, &q.headers, "header,H", "only messages with this header")
		case "push.headers":
			kind[string]{name: aHeader.name, parse: parseHeaderOrNone}.list(cmd, &q.pushHeaders, "push-header", "a header to send with each webhook request; never shown again")
		case "dead_letter":
			q.addDeadLetterFlags(cmd)
		default:
			addSettingFlag(cmd, r, slot)
		}
	}
}

func parseHeaderOrNone(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	return parseHeader(text)
}

// config returns the settings that were given. A list whose only item is empty
// is given, and empty.
func (q *queueSettings) config(filters []string) (jsonform.QueueConfig, error) {
	config := q.QueueConfig
	config.Filters = slices.Concat(filters, q.Filters)
	if len(filters) == 0 && slices.Equal(q.Filters, []string{""}) {
		config.Filters = []string{}
	}
	config.Push.Headers = pushHeaders(q.pushHeaders)
	if slices.Equal(q.headers, []string{""}) {
		config.MatchHeaders = jsonform.HeaderMatch{}
		return config, checkText(filters...)
	}
	match, err := jsonform.ParseHeaderMatch(q.headers)
	config.MatchHeaders = jsonform.FromHeaderMatch(match)
	return config, cmp.Or(err, checkText(filters...))
}

// pushHeaders is nil if no flag was given, and empty if the only one was.
func pushHeaders(flags []string) map[string]string {
	if flags == nil {
		return nil
	}
	headers := map[string]string{}
	for _, flag := range notEmpty(flags) {
		name, value, _ := strings.Cut(flag, ":")
		headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return headers
}

func showQueueSettings(t *table, c jsonform.QueueConfig) {
	var conditions []string
	for _, key := range slices.Sorted(maps.Keys(c.MatchHeaders)) {
		for _, value := range c.MatchHeaders[key] {
			conditions = append(conditions, key+":"+value)
		}
	}
	for i, slot := range c.Slots() {
		switch r := &setting.Queue[i]; r.Name {
		case "filters":
			t.row("filters", strings.Join(c.Filters, " "))
		case "match_headers":
			t.row("headers", strings.Join(conditions, " "))
		case "dead_letter":
			showDeadLetter(t, c.DeadLetter)
		default:
			if !r.Secret && (c.Push.URL != nil || !strings.HasPrefix(r.Name, "push.")) {
				showSetting(t, r, slot)
			}
		}
	}
}
