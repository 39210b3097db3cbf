package route

import (
	"strings"

	"github.com/fanlog/fanlog/api"
)

// WidenToMQTT returns a filter in MQTT's syntax that matches all that a valid one does, and has the
// same levels of plain text. As always, a wildcard in its first level passes by the topics that start with "$".
func WidenToMQTT(text string, name api.Syntax) string {
	s, _ := parseSyntax(name, false)
	levels := strings.Split(text, "/")
	for i, level := range levels {
		last := i == len(levels)-1
		switch {
		case last && (level == "#" || level == ">" || (s == prefix && strings.HasSuffix(level, "*"))):
			levels[i] = "#"
		case level == "#" || strings.HasSuffix(level, "*"):
			levels[i] = "+"
		}
	}
	return strings.Join(levels, "/")
}
