package jsonform

import "github.com/fanlog/fanlog/internal/rules/setting"

// SettingTables describes every setting, for a program that makes forms of them.
type SettingTables struct {
	Queue []SettingRow `json:"queue"`
	Topic []SettingRow `json:"topic"`
}

// SettingRow is the shape of a [setting.Row].
type SettingRow struct {
	Path    string   `json:"path" doc:"Its place in JSON, with a dot after an object's name."`
	Type    string   `json:"type" enum:"list,text,word,count,duration,size" doc:"A word is one of its choices. Each list has a shape of its own."`
	Help    string   `json:"help"`
	Choices []string `json:"choices,omitempty"`
	Default string   `json:"default,omitempty" doc:"That of this broker, as a person would write it."`
	Off     string   `json:"off,omitempty" doc:"What 0 means, if it turns the setting off."`
	Secret  bool     `json:"secret,omitempty" doc:"It can be set, but is never shown."`
}

var typeNames = map[setting.Type]string{
	setting.List: "list", setting.Text: "text", setting.Word: "word", setting.Count: "count", setting.Duration: "duration", setting.Size: "size",
}

// FromSettingTable returns the shape of a table, with a broker's defaults.
func FromSettingTable[C any](table setting.Table[C], defaults C) []SettingRow {
	return each(table, func(r setting.Row[C]) SettingRow {
		row := SettingRow{Path: r.Path(), Type: typeNames[r.Type], Help: r.Help, Choices: r.Choices, Off: r.Off, Secret: r.Secret}
		if r.Type != setting.List && !r.Secret {
			row.Default = ShowSetting(&r, r.Get(&defaults))
		}
		return row
	})
}
