package declare

import (
	"context"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/size"
)

// Request makes a declaration that of an apply, and not of a start.
type Request struct {
	// Owner names the definitions. If it is empty, nothing is remembered.
	Owner string
	// Role is the caller's, or empty for an admin.
	Role  string
	Prune bool
	// Open reports that the caller has its rights only because the broker has no users yet.
	Open bool
}

// holdings is what is remembered of an owner. It has no value of any setting, and so no secret.
type holdings struct {
	// Role, besides the admins, may apply as this owner. It is that of the first caller.
	Role  string           `json:"role,omitempty"`
	Items map[item]holding `json:"items"`
}

// holding is an item that an owner lists, or has made and not yet pruned.
type holding struct {
	Made bool `json:"made,omitempty"`
	// Marked says that what it has made has been marked, so that an object without a mark is another.
	Marked  bool `json:"marked,omitempty"`
	Dropped bool `json:"dropped,omitempty"`
	// Settings names those that it gives, so that one which it stops giving can be reset.
	Settings []string `json:"settings,omitempty"`
	// Binding is all of one, which its name is not.
	Binding string `json:"binding,omitempty"`
}

// maxMemoryBytes bounds what is remembered. The second half is for admins.
const maxMemoryBytes = 16 << 20

func (p *planner) isApply() bool { return p.Request != nil }

func (p *planner) loadHoldings(ctx context.Context) error {
	held, known := p.memory.Owners[p.Request.Owner]
	switch {
	case p.Request.Prune && p.Request.Owner == "":
		return api.ErrInvalid.Withf("pruning needs an owner, to know what these definitions have created: give them one")
	case !known:
		held = holdings{Role: p.Request.Role, Items: map[item]holding{}}
	case p.Request.Role != "" && p.Request.Role != held.Role:
		return api.ErrForbidden.Withf("owner %q was first applied by another role: choose another owner, or ask an admin", p.Request.Owner)
	}
	p.held = held
	return p.disownReplaced(ctx)
}

// hold is [planner.say] for an apply, in which all that is given counts.
func (p *planner) hold(it item, now settings) (changed []string) {
	h := p.held.Items[it]
	changed = slices.Compact(slices.Sorted(slices.Values(slices.Concat(h.Settings, now.names()))))
	h.Dropped, h.Settings, h.Binding = false, now.names(), now[bindingSetting]
	p.held.Items[it] = h
	if other := p.otherOwner(it); other != "" {
		p.warn("%s is also listed by %s, and is not pruned while it is", it, p.describeOwner(other))
	} else if p.isInConfiguration(it) {
		p.warn("%s is also in the server's configuration file, and is not pruned while it is", it)
	}
	return changed
}

// otherOwner returns the first that lists an item, or "".
func (p *planner) otherOwner(it item) string {
	if p.listers == nil {
		p.listers = map[item]string{}
		for _, owner := range slices.Backward(slices.Sorted(maps.Keys(p.memory.Owners))) {
			for it, h := range p.memory.Owners[owner].Items {
				if !h.Dropped && (!p.isApply() || owner != p.Request.Owner) {
					p.listers[it] = owner
				}
			}
		}
	}
	return p.listers[it]
}

func (p *planner) describeOwner(owner string) string {
	if p.isApply() && p.Request.Role != "" && p.Request.Role != p.memory.Owners[owner].Role {
		return "another role's owner"
	}
	return `owner "` + owner + `"`
}

func (p *planner) isInConfiguration(it item) bool { return p.memory.Latest[it][listed] != "" }

// dropped is [planner.removed] for an apply. It returns what may be pruned, and says why the rest stays.
func (p *planner) dropped(of kind) (items []item) {
	for _, it := range slices.Sorted(maps.Keys(p.held.Items)) {
		if k, _, _ := it.parts(); k != of || p.said[it] != nil {
			continue
		}
		h, other := p.held.Items[it], p.otherOwner(it)
		delete(p.held.Items, it)
		switch {
		case other != "":
			p.warn("%s is no longer listed, and is kept because %s lists it", it, p.describeOwner(other))
			if heir := p.memory.Owners[other].Items[it]; h.Made {
				heir.Made, heir.Marked = true, h.Marked
				p.memory.Owners[other].Items[it] = heir
			}
		case p.isInConfiguration(it):
			p.warn("%s is no longer listed, and is kept because the server's configuration file lists it", it)
		case !h.Made:
			p.warn("%s is no longer listed, and is kept because these definitions did not make it", it)
		default:
			h.Dropped = true
			p.held.Items[it] = h
			items = append(items, it)
		}
	}
	return items
}

// prunes reports whether a dropped item, whose look-up has ended with that error, is to be deleted.
// At a start, that takes no flag.
func (p *planner) prunes(it item, lookup error) (bool, error) {
	switch {
	case lookup != nil && unless(api.ErrNotFound, lookup) == nil:
		delete(p.held.Items, it)
		return false, nil
	case p.isApply() && !p.Request.Prune:
		p.warn("%s is no longer listed, and is kept until it is pruned", it)
		return false, nil
	}
	return lookup == nil, lookup
}

// keeps is for a step that finds that it cannot prune an item yet.
func (p *planner) keeps(it item, reason string) {
	p.Changes = slices.DeleteFunc(p.Changes, func(change string) bool { return change == it.String()+" is deleted" })
	p.warn("%s is kept, because %s: prune it later", it, reason)
	p.held.Items[it] = holding{Made: true, Marked: true, Dropped: true}
	p.after = p.rememberHoldings()
}

func (p *planner) rememberHoldings() []byte {
	p.memory.Owners[p.Request.Owner] = p.held
	if p.Request.Owner == "" || len(p.held.Items) == 0 {
		delete(p.memory.Owners, p.Request.Owner)
	}
	return p.memory.encode()
}

// prunesIf is prunes for an item that is known to exist, or not to.
func (p *planner) prunesIf(it item, exists bool) bool {
	var lookup error
	if !exists {
		lookup = api.ErrNotFound
	}
	prune, _ := p.prunes(it, lookup) // which returns no such error
	return prune
}

// planHoldings keeps what is being pruned until that is done, so that a repeat finishes it.
func (p *planner) planHoldings() error {
	p.during = p.rememberHoldings()
	p.planMarks()
	p.failed = p.rememberHoldings()
	maps.DeleteFunc(p.held.Items, func(it item, _ holding) bool { return p.deleted[it] })
	p.after = p.rememberHoldings()
	limit := maxMemoryBytes
	if p.Request.Role != "" {
		limit /= 2
	}
	if len(p.after) > max(limit, len(p.before)) {
		return api.ErrTooLarge.Withf("what the broker remembers of all owners would be past the limit of %s: prune some, or apply without an owner", size.Text(int64(limit)))
	}
	return nil
}

// planPruning deletes topics, queues, subjects and namespaces, which a start never does.
func (p *planner) planPruning(ctx context.Context) error {
	for _, of := range []struct {
		kind
		prune func(context.Context, item) error
	}{{queueKind, p.pruneQueue}, {topicKind, p.pruneTopic}, {schemaKind, p.pruneSubject}, {namespaceKind, p.pruneNamespace}} {
		for _, it := range p.removed(of.kind) {
			if !p.isApply() {
				p.warn("%s is no longer in the configuration, and is kept with its messages: delete it if it is not needed", it)
			} else if err := of.prune(ctx, it); err != nil {
				return it.blame(err)
			}
		}
	}
	return nil
}
