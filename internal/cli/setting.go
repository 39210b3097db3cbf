package cli

import (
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
