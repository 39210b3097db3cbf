package declare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
)

// planner makes one plan.
type planner struct {
	*Plan
	Declaration
	memory memory
	// last is what the source said before, or nil. Said is what it says now.
	last, said record
	// applied names the settings that the steps change.
	applied map[item][]string
	// entries has all that the lists name, deleted what the steps delete, and judged the subjects that pruning has met.
	entries, deleted, judged map[item]bool
	// held is what an apply's owner holds, and listers the first other owner of each item.
	held    holdings
	listers map[item]string
	// bindings has those of each exchange that has been looked at.
	bindings map[item]map[item]bool
	// subjects and namespaces are as the steps leave them.
	subjects   subjects
	namespaces map[string]api.NamespaceConfig
	// queueKinds has the kind that each listed queue gives, if any.
	queueKinds map[item]api.Kind
	// partitions has those of each listed topic, exchangeTypes the type of each new exchange, and
	// registering the versions of each listed subject that have yet to be planned.
	partitions    map[item]int
	exchangeTypes map[item]api.ExchangeType
	registering   map[item]*registration
	// newQueues counts those that the steps create, by namespace.
	newQueues map[string]int
	// afterQueues are the steps that name a queue, which may be created later in the list.
	afterQueues []func(context.Context) error
}

// NewPlan works out what a declaration changes, or why it cannot be applied. It changes nothing.
func NewPlan(ctx context.Context, b Broker, d Declaration) (*Plan, error) {
	stored, err := b.Declared(ctx)
	if err != nil {
		return nil, err
	}
	p := &planner{Plan: &Plan{broker: b}, Declaration: d, said: record{}, applied: map[item][]string{}, deleted: map[item]bool{}, judged: map[item]bool{}}
	p.bindings, p.subjects = map[item]map[item]bool{}, subjects{}
	p.namespaces, p.newQueues = map[string]api.NamespaceConfig{}, map[string]int{}
	p.partitions, p.exchangeTypes, p.registering = map[item]int{}, map[item]api.ExchangeType{}, map[item]*registration{}
	p.memory, err = decodeMemory(stored)
	if err != nil {
		return nil, err
	}
	p.before = p.memory.encode()
	if p.isApply() {
		return p.Plan, p.planApply(ctx)
	}
	return p.Plan, p.planStart(ctx)
}

func (p *planner) planStart(ctx context.Context) error {
	p.last = p.memory.Sources[p.Source]
	if p.last == nil {
		p.last = p.memory.Sources[""] // a cluster may have begun as a broker on its own
	}
	adminHash, err := p.planAccounts(ctx)
	if err == nil && p.Lists != nil {
		err = p.planLists(ctx)
	}
	if err != nil {
		return err
	}
	if len(p.Losses) > 0 {
		details, ids := p.describeLosses()
		return api.ErrInvalid.Withf("the configuration has changed in a way that discards messages, so nothing is applied: %s. Change it back, or confirm it by starting with --confirm-discard %q", details, ids)
	}
	p.planMemory(adminHash)
	return nil
}

// planApply leaves the accounts for last, since they may end its caller's own login.
func (p *planner) planApply(ctx context.Context) error {
	if err := p.loadHoldings(ctx); err != nil {
		return err
	}
	if err := p.planLists(ctx); err != nil {
		return err
	}
	if p.concernsAccounts() {
		if _, err := p.planAccounts(ctx); err != nil {
			return err
		}
	}
	return p.planHoldings()
}

func (p *planner) planLists(ctx context.Context) (err error) {
	p.entries, err = p.Lists.index()
	if err != nil {
		return err
	}
	p.queueKinds = map[item]api.Kind{}
	for _, q := range p.Lists.Queues {
		p.queueKinds[q.item(queueKind)] = cmp.Or(q.Config.Kind, p.Lists.QueueDefaults.Kind)
	}
	if err := p.planNamespaces(ctx); err != nil {
		return err
	}
	// Topics come before queues, since a queue's since reads them.
	for _, topic := range p.Lists.Topics {
		if err := p.planTopic(ctx, topic); err != nil {
			return topic.blame(topicKind, err)
		}
	}
	for _, queue := range p.Lists.Queues {
		if err := p.planQueue(ctx, queue); err != nil {
			return queue.blame(queueKind, err)
		}
	}
	if err := p.checkQueueQuotas(ctx); err != nil {
		return err
	}
	p.steps = append(p.steps, p.afterQueues...)
	if err := p.planExchanges(ctx); err != nil {
		return err
	}
	if err := p.planSchedules(ctx); err != nil {
		return err
	}
	// Schemas come after schedules, whose messages have been checked against those that there are.
	if err := p.planSubjects(ctx); err != nil {
		return err
	}
	if err := p.checkNamespaceLimit(ctx); err != nil {
		return err
	}
	return p.planPruning(ctx)
}

func (p *planner) planMemory(adminHash string) {
	m := p.memory
	if p.Lists != nil {
		m.Sources[p.Source] = p.said
	}
	during := memory{Sources: maps.Clone(m.Sources), Latest: maps.Clone(m.Latest), AdminPasswords: m.AdminPasswords, Owners: m.Owners}
	if p.Lists != nil {
		doubted := maps.Clone(p.said)
		for it, names := range p.applied {
			unknown := settings{}
			for _, name := range names {
				unknown[name] = inDoubt
			}
			doubted[it], during.Latest[it] = doubted[it].with(unknown, names), during.Latest[it].with(unknown, names)
		}
		during.Sources[p.Source] = doubted
	}
	p.during = during.encode()
	if adminHash == "" {
		delete(m.AdminPasswords, p.Source)
	} else {
		m.AdminPasswords[p.Source] = adminHash
	}
	p.after = m.encode()
}

// isFirst reports that nothing is remembered of the source, so it is not known what has changed.
func (p *planner) isFirst() bool { return p.last == nil && !p.isApply() }

// say notes what the source says of an item, which is nil if it no longer lists it. It
// returns the settings that the source has changed, less those that another changed first.
func (p *planner) say(it item, given settings) (changed []string) {
	var now settings
	if given != nil {
		now = given.with(settings{listed: "true"}, []string{listed})
		p.said[it] = now
	}
	if p.isApply() {
		return p.hold(it, now)
	}
	latest, known := p.memory.Latest[it]
	if known && p.isFirst() {
		return nil
	}
	changed = slices.DeleteFunc(p.last[it].differences(now), func(name string) bool { return known && latest[name] == now[name] })
	p.memory.Latest[it] = latest.with(now, changed)
	return changed
}

// removed returns the items of a kind that the source is the first to have stopped listing.
func (p *planner) removed(of kind) (items []item) {
	if p.isApply() {
		return p.dropped(of)
	}
	for _, it := range slices.Sorted(maps.Keys(p.last)) {
		if k, _, _ := it.parts(); k == of && p.said[it] == nil && slices.Contains(p.say(it, nil), listed) {
			if other := p.otherOwner(it); other != "" {
				p.warn("%s is no longer in the configuration, and is kept because %s lists it", it, p.describeOwner(other))
				continue
			}
			items = append(items, it)
		}
	}
	return items
}

// creates reports whether an item that does not exist is to be made.
func (p *planner) creates(it item, wanted bool) bool {
	if !wanted {
		p.warn("%s is in the configuration, but has been deleted, and stays so: create it, or change or remove its entry", it)
		return false
	}
	p.claim(it)
	p.applied[it] = p.said[it].names()
	p.Changes = append(p.Changes, fmt.Sprintf("%s is created", it))
	return true
}

func (p *planner) deletes(it item) {
	p.applied[it], p.deleted[it] = []string{listed}, true
	p.Changes = append(p.Changes, fmt.Sprintf("%s is deleted", it))
}

// alters reports whether an item's settings change, and notes how.
func (p *planner) alters(it item, from, to settings) bool {
	names := from.differences(to)
	for _, name := range names {
		change := fmt.Sprintf("%s: %s changes from %s to %s", it, name, from.show(name), to.show(name))
		if slices.Contains(secrets, name) {
			change = fmt.Sprintf("%s: %s changes", it, name)
		}
		if name == passwordSetting {
			change = fmt.Sprintf("%s: the password changes", it)
		}
		if name == passwordSetting && to[name] == "" {
			change = fmt.Sprintf("%s: the password is deleted", it)
		}
		p.applied[it], p.Changes = append(p.applied[it], name), append(p.Changes, change)
	}
	return len(names) > 0
}

// compare reports each setting that will still not be as the source wants it.
func (p *planner) compare(it item, will, wanted settings) {
	if p.isApply() { // which leaves none
		return
	}
	for _, name := range will.differences(wanted) {
		text := fmt.Sprintf("%s: %s is %s, and not %s as in the configuration", it, name, will.show(name), wanted.show(name))
		if name == passwordSetting {
			text = fmt.Sprintf("%s: the password is not that of the configuration", it)
		}
		if p.isFirst() {
			k, _, _ := it.parts()
			verb := "alter"
			switch k {
			case scheduleKind:
				verb = "set"
			case namespaceKind:
				k, verb = "quota", "set"
			}
			p.warn(`%s; the broker cannot tell which is newer, so it stays until the configuration or "fanlog %s %s" changes it`, text, k, verb)
		} else {
			p.Differences = append(p.Differences, text)
		}
	}
}

func (p *planner) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

// discards notes the loss of messages by a change of settings, unless it is empty or confirmed.
func (p *planner) discards(it item, from, to settings, loss string) {
	change := nameChange(it, from, to)
	if loss != "" && !slices.Contains(p.ConfirmDiscard, change) {
		p.Losses = append(p.Losses, api.Loss{ID: change, Detail: loss})
	}
}

// nameChange returns NAME@SUM, so that a confirmation that is left in place fits no other change.
func nameChange(it item, from, to settings) string {
	text := []byte(it)
	for _, name := range from.differences(to) {
		if !slices.Contains(secrets, name) {
			text = fmt.Appendf(text, " %q %q %q", name, from[name], to[name])
		}
	}
	return fmt.Sprintf("%s@%08x", it.fullName(), crc32.ChecksumIEEE(text))
}

func (p *planner) step(do func(context.Context) error) { p.steps = append(p.steps, do) }

func (e Entry) item(k kind) item { return itemOf(k, cmp.Or(e.Namespace, api.DefaultNamespace), e.Name) }

func unless(harmless, err error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
