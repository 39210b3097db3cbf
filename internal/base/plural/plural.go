// Package plural writes counts for people.
package plural

import (
	"fmt"
	"strings"
)

// Count writes "1 queue" or "2 queues", and "2 journal entries".
func Count[N ~int | ~int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	if stem, found := strings.CutSuffix(noun, "y"); found && strings.TrimRight(stem, "aeiou") == stem {
		noun = stem + "ie"
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
