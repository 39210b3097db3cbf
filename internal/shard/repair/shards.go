package repair

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/storage/disk"
)

// placements are the maps of the shards that a start may end up with: the saved one, and then those in
// the journal, of which a check cannot tell whether they were refused. There are none if the state is damaged.
type placements []*placement.Map

func (p *placements) note(e machine.Entry) {
	for _, op := range e.Ops {
		if audited, ok := op.(*machine.AuditedOp); ok {
			op = audited.Op
		}
		if place, ok := op.(*machine.PlaceOp); ok && place.Map.Version > (*p)[0].Version {
			*p = append(*p, &place.Map)
		}
	}
}

// find returns the newest that is said of a shard, or nil.
func (p placements) find(id placement.ShardID) *placement.Shard {
	for _, m := range slices.Backward(p) {
		if s := m.Shard(id); s != nil {
			return s
		}
	}
	return nil
}

// served returns the shards beside 0 that a start is sure to want.
func (p placements) served() []placement.Shard {
	if len(p) == 0 {
		return nil
	}
	newest := slices.MaxFunc(p, func(a, b *placement.Map) int { return cmp.Compare(a.Version, b.Version) })
	return slices.DeleteFunc(slices.Clone(newest.Shards), func(s placement.Shard) bool {
		return s.ID == placement.Root || slices.ContainsFunc(p, func(m *placement.Map) bool {
			return m.Version == newest.Version && m.Unserved(s.ID) != nil
		})
	})
}

// checkShards follows the check of shard 0, and adds to its report. One shard's failure does not stop the others.
func (x *checker) checkShards(ids []placement.ShardID) (failures error) {
	var checked []placement.ShardID
	x.wideQueues = map[string]int64{}
	for _, id := range ids {
		found, err := x.checkShard(id)
		if found {
			checked = append(checked, id)
		}
		if x.ctx.Err() != nil {
			return cmp.Or(err, x.ctx.Err())
		}
		failures = errors.Join(failures, err)
	}
	for _, s := range x.placements.served() {
		if x.member || slices.Contains(checked, s.ID) { // a node has only some
			continue
		}
		dir := x.disk.Path(datadir.ShardDir(s.ID))
		x.found("%s, the folder of %s, is missing or empty", dir, s.Describe())
		failures = errors.Join(failures, api.ErrDamaged.Withf(
			`%s is missing or empty, which no repair can mend: put it back, restore a backup, or start the broker and run "fanlog namespace delete %s"`, dir, s.Namespace))
	}
	return errors.Join(failures, x.checkWidths(checked))
}

// checkShard reports whether the folder holds a shard's data.
func (x *checker) checkShard(id placement.ShardID) (found bool, _ error) {
	dir, placed := datadir.ShardDir(id), x.placements.find(id)
	d := disk.Sub(x.disk, dir)
	if placed != nil && placed.State == placement.Deleting {
		x.noted("%s is of a namespace that has been deleted, and the next start removes it", d.Path("."))
		return false, nil
	}
	found, err := datadir.IsUsed(d)
	if errors.Is(err, api.ErrDamaged) {
		x.found("%v", err)
	}
	if err != nil || !found {
		return err != nil, err
	}
	namespace, err := x.checkName(id, placed)
	if err != nil {
		return true, err
	}
	sub := newChecker(x.ctx, d, x.Options, x.progress)
	sub.namespace, sub.slice = slice.Parse(namespace)
	err = errors.Join(sub.checkAndRepair(), sub.close())
	if sub.slice.IsWide() { // each slice has every queue, and a node may lack the first
		counted := x.wideQueues[sub.namespace]
		x.wideQueues[sub.namespace], sub.report.Queues = max(counted, sub.report.Queues), max(sub.report.Queues-counted, 0)
	}
	x.report.add(sub.report, dir, d.Path("."))
	return true, err
}

// checkName returns the namespace of a shard, or nothing if neither its folder nor the map tells.
func (x *checker) checkName(id placement.ShardID, placed *placement.Shard) (string, error) {
	dir := x.disk.Path(datadir.ShardDir(id))
	named, _ := datadir.ShardNamespace(x.disk, id) // one that cannot be read is none
	switch {
	case placed == nil && len(x.placements) == 0:
	case placed == nil && x.member:
		x.noted("%s is not in this node's map of the shards, which may be out of date", dir)
	case placed == nil && named == "":
		x.noted("%s is not in the map of the shards, so it is not served: write its namespace's name in a file %s there, and the next start adds it", dir, datadir.NamespaceFile)
	case placed == nil:
		x.noted("%s is not in the map of the shards: the next start adds it as namespace %q, unless that name is taken", dir, named)
	case named == placed.Keeps():
	case named != "":
		err := datadir.CheckOwner(disk.Sub(x.disk, datadir.ShardDir(id)), placed)
		x.found("%v", err)
		return named, err
	case x.Repair:
		x.did("wrote the name of namespace %q in the file %s of %s", placed.Namespace, datadir.NamespaceFile, dir)
		return placed.Keeps(), datadir.NameShard(x.disk, id, placed.Keeps())
	default:
		x.noted("the file %s of %s does not name its namespace %q, which matters if the map of the shards is lost: a repair writes it", datadir.NamespaceFile, dir, placed.Namespace)
	}
	return named, nil
}

// add takes in the report of a shard, and names its folder in each sentence that lacks the full path.
func (r *Report) add(of Report, dir, path string) {
	if of.SetAside != "" {
		of.Repairs = append(of.Repairs, fmt.Sprintf("the bad bytes of this shard are in %s", of.SetAside))
	}
	named := func(list, sentences []string) []string {
		for _, sentence := range sentences {
			if !strings.Contains(sentence, path) {
				sentence = dir + ": " + sentence
			}
			list = append(list, sentence)
		}
		return list
	}
	r.Damage, r.Notes, r.Repairs = named(r.Damage, of.Damage), named(r.Notes, of.Notes), named(r.Repairs, of.Repairs)
	r.SetAside = cmp.Or(r.SetAside, of.SetAside)
	r.Entries, r.Queues, r.Messages = r.Entries+of.Entries, r.Queues+of.Queues, r.Messages+of.Messages
}
