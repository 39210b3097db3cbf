package clustertest

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/internal/storage/state"
)

// listing describes things by their names, so that a failure can say which of them differ.
type listing map[string]string

// differences is empty if there are none.
func differences(a, b listing) string {
	both := maps.Clone(a)
	maps.Copy(both, b)
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if a[name] != b[name] {
			fmt.Fprintf(&text, "%s\n\t- %.600s\n\t+ %.600s\n", name, a[name], b[name])
		}
	}
	return text.String()
}

// savedState lists the last checkpoint of a node that is down, but for what is about files.
func (n *node) savedState() listing {
	backend, err := state.OpenBolt(filepath.Join(n.copyOfData(), "state.db"))
	must(n.t, err)
	saved, err := state.Open(backend)
	must(n.t, err)
	defer saved.Close()
	found := listing{}
	for key, value := range saved.Scan(nil, nil) {
		if table := state.Table(key[0]); table != state.Partitions && table != state.Segments {
			found[fmt.Sprintf("%q", key)] = fmt.Sprintf("%q", value)
		}
	}
	return found
}
