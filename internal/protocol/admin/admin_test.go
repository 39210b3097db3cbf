package admin

import (
	"reflect"
	"strings"
	"testing"
)

// A mismatch would else show only as a panic, when the call is first made.
func TestRouteAndCommandAreAboutTheSameNames(t *testing.T) {
	for _, call := range All() {
		spec := call.Describe()
		if spec.Command == "" {
			continue
		}
		if words := strings.Fields(spec.Command); !spec.Is(Global) && (len(words) < 2 || words[1] != "namespace") {
			t.Errorf("%s is not global, so its first word must be the namespace", spec.Command)
		}
		names := spec.Words()
		if spec.In != reflect.TypeFor[Nothing]() {
			names--
		}
		if names < 0 || spec.Route != "" && names != strings.Count(spec.Route, "{") {
			t.Errorf("%s has %d names, which does not fit its argument %v and its route %q", spec.Command, names, spec.In, spec.Route)
		}
	}
}

func TestNoCallHidesAnother(t *testing.T) {
	seen := map[string]bool{}
	for _, call := range All() {
		spec := call.Describe()
		for _, name := range []string{spec.ID, spec.Route, spec.Name()} {
			if seen[name] && call != Declaration(DeleteVersion) && call != Declaration(SetSchemaConfig) {
				t.Errorf("%s is declared twice", name)
			}
			seen[name] = name != ""
		}
	}
}
