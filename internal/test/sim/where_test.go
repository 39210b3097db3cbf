package sim

import "bytes"

// selectors are what the model takes each to mean. The empty one selects everything.
var selectors = map[string]func(*message) bool{
	"":                                     func(*message) bool { return true },
	"h < 2 OR $priority BETWEEN 1 AND 9":   func(m *message) bool { return m.Headers.Get("h") == "1" || m.Priority > 0 },
	"NOT $key IN ('abc', '21')":            func(m *message) bool { return string(m.key) == "kafka" },
	`$value LIKE '"%a_"' OR $from IS NULL`: func(m *message) bool { return bytes.HasSuffix(m.Value, []byte(`aa"`)) || m.From == "" },
}

// queueSelector reads no value.
func (s *simulation) queueSelector() string {
	return pick(s, "", "", "h < 2 OR $priority BETWEEN 1 AND 9", "NOT $key IN ('abc', '21')")
}

func (s *simulation) sweepSelector() string {
	return pick(s, "", s.queueSelector(), `$value LIKE '"%a_"' OR $from IS NULL`)
}
