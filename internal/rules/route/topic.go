package route

import (
	"strings"
	"unicode/utf8"

	"github.com/fanlog/fanlog/api"
)

// CheckTopic reports why a message cannot be published to topic.
func CheckTopic(topic string, l api.Limits) error {
	if err := checkSize("topic", topic, &l); err != nil {
		return err
	}
	return checkText("topic", topic)
}

func checkSize(noun, text string, l *api.Limits) error {
	if len(text) > l.TopicBytes {
		return api.ErrTooLarge.Withf("%s %s has %d bytes, past the limit of %d: shorten it", noun, quote(text), len(text), l.TopicBytes)
	}
	if len(text) < l.TopicLevels {
		return nil
	}
	if levels := strings.Count(text, "/") + 1; levels > l.TopicLevels {
		return api.ErrTooLarge.Withf("%s %s has %d levels, past the limit of %d: use fewer", noun, quote(text), levels, l.TopicLevels)
	}
	return nil
}

func checkText(noun, text string) error {
	switch {
	case text == "":
		return api.ErrInvalid.Withf(`a %s is empty: write one such as "orders/eu/created"`, noun)
	case strings.IndexByte(text, 0) >= 0:
		return api.ErrInvalid.Withf("%s %s has a NUL byte: remove it", noun, quote(text))
	case !utf8.ValidString(text):
		return api.ErrInvalid.Withf("%s %s is not valid UTF-8: encode binary parts as text, such as hex", noun, quote(text))
	}
	return nil
}

// cutLevel splits a path into its first level and the rest. The rest keeps its
// slash, so that "" (no more levels) differs from "/" (one empty level).
func cutLevel(path string) (level, rest string) {
	if i := strings.IndexByte(path, '/'); i >= 0 {
		return path[:i], path[i:]
	}
	return path, ""
}

// reserved reports whether a wildcard in the first level must pass topic by.
func reserved(topic string) bool { return strings.HasPrefix(topic, "$") }
