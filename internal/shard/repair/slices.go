package repair

import (
	"errors"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/shard/datadir"
)

// checkSlice holds the state of a wide namespace's shard against its folder, and reads its outbox.
func (x *checker) checkSlice() error {
	saved := x.machine.Catalog().Slice()
	if saved.IsWide() && x.namespace != "" && saved != x.slice {
		err := api.ErrDamaged.Withf("%s is the place of %q, but holds %q, which no repair can mend: put the right folder there",
			x.disk.Path("."), x.slice.Name(x.namespace), saved.Name(x.namespace))
		x.found("%v", err)
		return err
	}
	letters := x.machine.Offline().CountLetters()
	for _, to := range slices.Sorted(maps.Keys(letters)) {
		x.noted("at the last checkpoint the outbox held %s for slice %d, and a start sends whatever has not arrived", plural.Count(letters[to], "change"), to)
	}
	return x.machine.Damage()
}

// checkWidths finds a wide namespace of a single node that has lost a shard from both the map and the folders.
func (x *checker) checkWidths(checked []placement.ShardID) (failures error) {
	known, widths := map[string]bool{}, map[string]int{}
	note := func(name string) {
		if namespace, s := slice.Parse(name); s.IsWide() {
			known[name], widths[namespace] = true, s.Width
		}
	}
	for _, id := range checked {
		if placed := x.placements.find(id); placed == nil {
			name, _ := datadir.ShardNamespace(x.disk, id) // one that cannot be read is none
			note(name)
		}
	}
	for _, s := range x.placements.served() {
		note(s.Keeps())
	}
	for _, m := range x.placements {
		for i := range m.Shards {
			known[m.Shards[i].Keeps()] = true
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(widths)) {
		for index := range widths[namespace] {
			if name := (slice.Slice{Index: index, Width: widths[namespace]}).Name(namespace); !known[name] && !x.member {
				err := api.ErrDamaged.Withf(`no folder has %q, a shard of namespace %q, which no repair can mend: put it back, restore a backup, or start the broker and run "fanlog namespace delete %s"`, name, namespace, namespace)
				x.found("%v", err)
				failures = errors.Join(failures, err)
			}
		}
	}
	return failures
}
