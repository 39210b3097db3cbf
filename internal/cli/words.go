package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// count is "1 queue" or "2 queues".
func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// roughSize is a size to three digits or so.
func roughSize(bytes int64) string {
	size, unit := float64(bytes), "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if size >= 1024 {
			size, unit = size/1024, larger
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", size), ".0") + unit
}

// roughAge is a duration to the second, or "" for none.
func roughAge(age jsonform.Duration) string {
	if age == 0 {
		return ""
	}
	return jsonform.Duration(time.Duration(age).Round(time.Second)).String()
}

// valueOr words a setting, with a word of its own for one that is absent or off.
func valueOr[T comparable](setting *T, off string) string {
	var zero T
	if setting == nil || *setting == zero {
		return off
	}
	return fmt.Sprint(*setting)
}

// clip shortens text for a table.
func clip(text string) string {
	const width = 60
	if start := fmt.Sprintf("%.*s", width, text); len(start) < len(text) {
		return start + "…"
	}
	return text
}
