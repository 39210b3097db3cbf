package admin

import (
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

// Settings is the call for the tables of settings. Go has them as the fields of its configs.
var Settings = declareHTTP[Nothing, jsonform.SettingTables]("listSettings", "Describe each setting of a queue and of a topic", "GET /settings",
	func(r *Request, _ Nothing) (jsonform.SettingTables, error) {
		return jsonform.SettingTables{
			Queue: jsonform.FromSettingTable(setting.Queue, r.Host.QueueDefaults()),
			Topic: jsonform.FromSettingTable(setting.Topic, r.Host.TopicDefaults()),
		}, nil
	}, Global)

// checkExpected refuses a change if a setting that expect gives is no longer so.
func checkExpected[C any](table setting.Table[C], current C, expect func(*C) error) error {
	expected := current
	if err := expect(&expected); err != nil {
		return err
	}
	for i := range table {
		// A broker reports 0 for these when they are off, and a caller's 0 is read as None.
		if r := &table[i]; r.OffIsZero() && r.Get(&expected).Number == api.None {
			r.Set(&expected, setting.Value{})
		}
	}
	if changed := table.Differences(&current, &expected); len(changed) > 0 {
		return api.ErrConfigMismatch.Withf("%s changed since it was read: read the settings again, and repeat the change", strings.Join(changed, ", "))
	}
	return nil
}

// checkLossless refuses a change for which package loss has named a loss.
func checkLossless(lost string) error {
	if lost == "" {
		return nil
	}
	return api.ErrNotEmpty.Withf("%s: leave out if_lossless to go ahead", lost)
}
