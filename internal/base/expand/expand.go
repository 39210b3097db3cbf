// Package expand fills in the environment's variables and the home folder in settings.
// What it fills in is never expanded again, and its errors quote no value.
package expand

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/fanlog/fanlog/api"
)

// Reference matches ${NAME}, with the name as its group.
var Reference = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)\}`)

var special = regexp.MustCompile(`\$\$\{|` + Reference.String() + `|\$\{`)

// unbraced matches $NAME, with the name as its group.
var unbraced = regexp.MustCompile(`^\$([A-Za-z_][A-Za-z0-9_]*)$`)

// Variables replaces each ${NAME} by that variable, and each $${ by ${.
// It refuses to leave nothing, which would pass for a setting that was left out.
func Variables(text string) (expanded string, err error) {
	expanded = special.ReplaceAllStringFunc(text, func(match string) string {
		switch match {
		case "$${":
			return "${"
		case "${":
			err = cmp.Or[error](err, api.ErrInvalid.Withf(`a "${" is not followed by a variable's name and "}": write ${NAME}, or "$${" for a plain "${"`))
			return ""
		}
		name := strings.Trim(match, "${}")
		value, isSet := os.LookupEnv(name)
		if !isSet {
			err = cmp.Or[error](err, api.ErrInvalid.Withf(`the variable %.100s is not set: set it, or write "$${" for a plain "${"`, name))
		}
		return value
	})
	if err == nil && expanded == "" && text != "" {
		return "", api.ErrInvalid.Withf(`the variable %.100s is empty: give it a value, or leave this setting out`, Reference.FindStringSubmatch(text)[1])
	}
	return expanded, err
}

// LacksBraces reports whether a text is $NAME, for a variable that is set.
func LacksBraces(text string) bool {
	match := unbraced.FindStringSubmatch(text)
	return match != nil && os.Getenv(match[1]) != ""
}

// Home replaces a ~ at the start of a path by the home folder.
// It refuses a new path that starts like $HOME/, which would make a folder of that name.
func Home(path string) (string, error) {
	_, absent := os.Lstat(path)
	first, _, _ := strings.Cut(filepath.ToSlash(path), "/")
	if absent != nil && LacksBraces(first) {
		return "", api.ErrInvalid.Withf(`a variable needs braces: write ${NAME}, or "./" before a name that starts with "$"`)
	}
	rest, found := strings.CutPrefix(path, "~")
	if !found {
		return path, nil
	}
	home, err := os.UserHomeDir()
	switch {
	case rest != "" && !os.IsPathSeparator(rest[0]):
		return "", api.ErrInvalid.Withf(`only "~/" stands for a home folder: write the whole path, or "./" before a name that starts with "~"`)
	case err != nil:
		return "", api.ErrInvalid.Withf(`"~" stands for the home folder, but %v: write the whole path`, err)
	case absent == nil:
		// Passing over it would start a broker without its data.
		return "", api.ErrInvalid.Withf(`%q means %s, but a folder named "~" here has it too: move it there, or write "./%s"`, path, filepath.Join(home, rest), path)
	}
	return filepath.Join(home, rest), nil
}
