package declare

import (
	"context"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
)

// An owner remembers names, and others may delete what it has made and use the name again. So an
// apply marks what it has made, once its steps have ended, and the broker drops a mark with its object.

var objectKinds = map[kind]machine.ObjectKind{
	roleKind: machine.RoleObject, userKind: machine.UserObject, namespaceKind: machine.NamespaceObject,
	topicKind: machine.TopicObject, queueKind: machine.QueueObject, scheduleKind: machine.ScheduleObject,
	exchangeKind: machine.ExchangeObject, bindingKind: machine.BindingObject, schemaKind: machine.SubjectObject,
}

// made returns what the owner has made and has marked, or else has not.
func (p *planner) made(marked bool) (items []item, objects []machine.Object) {
	for _, it := range slices.Sorted(maps.Keys(p.held.Items)) {
		if h := p.held.Items[it]; h.Made && h.Marked == marked {
			items, objects = append(items, it), append(objects, p.objectOf(it))
		}
	}
	return items, objects
}

func (p *planner) objectOf(it item) machine.Object {
	k, namespace, name := it.parts()
	o := machine.Object{Kind: objectKinds[k], Namespace: namespace, Name: name}
	switch k {
	case namespaceKind:
		o.Namespace, o.Name = name, ""
	case bindingKind:
		// One that is not valid does not exist.
		saved, _ := decodeBinding(p.held.Items[it].Binding)
		o.Binding, _ = p.broker.ResolveBinding(saved.Source, api.Binding(saved.Binding))
		o.Name = ""
	default:
	}
	return o
}

// disownReplaced forgets having made the items whose names now stand for other objects.
func (p *planner) disownReplaced(ctx context.Context) error {
	items, objects := p.made(true)
	replaced, err := p.broker.Unmarked(ctx, objects)
	for i := range replaced {
		if replaced[i] {
			p.held.disown(items[i])
		}
	}
	return err
}

func (all holdings) disown(it item) {
	if h, held := all.Items[it]; held {
		h.Made, h.Marked = false, false
		all.Items[it] = h
	}
}

// claim is for an item that the plan creates, which any other owner has therefore lost.
func (p *planner) claim(it item) {
	for _, other := range p.memory.Owners {
		other.disown(it)
	}
	if h, held := p.held.Items[it]; held {
		h.Made, h.Marked = true, false
		p.held.Items[it] = h
	}
}

// planMarks also takes up those of a plan that a crash has cut short.
func (p *planner) planMarks() {
	if p.Request.Owner == "" {
		return
	}
	items, objects := p.made(false)
	for _, it := range items {
		h := p.held.Items[it]
		h.Marked = true
		p.held.Items[it] = h
	}
	p.marks = objects
}
