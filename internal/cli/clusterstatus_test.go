package cli

import (
	"testing"

	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func TestANodeThatNamesNoFormatIsOfTheFirst(t *testing.T) {
	got := describeFormat(jsonform.ClusterStatus{Node: "a"})
	if want := "1, until the upgrade is finished on a at least"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
