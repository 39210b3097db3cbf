package access

import (
	"fmt"
	"slices"
	"strings"
)

// The variables of a role.
const (
	userVariable   = "$user"
	clientVariable = "$client"
)

// values are what the variables stand for.
type values struct{ user, client string }

// cut reads the variable that text starts with, if it starts with one.
func (v values) cut(text string) (value, rest string, ok bool) {
	if rest, ok := strings.CutPrefix(text, userVariable); ok {
		return v.user, rest, true
	}
	if rest, ok := strings.CutPrefix(text, clientVariable); ok {
		return v.client, rest, true
	}
	return "", text, false
}

func checkNames(field string, patterns []string) error {
	// An upgrade adds AllShares to lists that may be full.
	if extra := patterns[min(len(patterns), maxEntries):]; len(extra) > 0 && !slices.Equal(extra, []string{AllShares}) {
		return fmt.Errorf(`%s lists %d names, past the limit of %d: cover several with a "*"`, field, len(patterns), maxEntries)
	}
	if slices.Contains(patterns, "") {
		return fmt.Errorf(`%s lists an empty name: write a name, or a pattern such as "jobs-*"`, field)
	}
	return nil
}

// matchName matches a name with a pattern of stars and variables. After a
// mismatch only the latest star takes one more byte, which bounds the work.
func matchName(pattern, name string, who values) bool {
	var afterStar, untried string
	for starred := false; pattern != "" || name != ""; {
		if rest, ok := strings.CutPrefix(pattern, "*"); ok {
			starred, pattern, afterStar, untried = true, rest, rest, name
			continue
		}
		piece, rest, isVariable := who.cut(pattern)
		if !isVariable && pattern != "" {
			piece, rest = pattern[:1], pattern[1:]
		}
		switch {
		case piece != "" && strings.HasPrefix(name, piece):
			pattern, name = rest, name[len(piece):]
		case starred && untried != "":
			untried = untried[1:]
			pattern, name = afterStar, untried
		default:
			return false
		}
	}
	return true
}
