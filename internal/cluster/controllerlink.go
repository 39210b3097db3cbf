package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/fanlog/fanlog/internal/cluster/balance"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/journal"
)

const (
	// A node is sent an update at each change, and else at these intervals.
	busyUpdates, calmUpdates = 2 * pollInterval, 2 * electionTimeout
	// updateTime is how long it has to store one and answer, beside a second for each updateRate bytes.
	updateTime, updateRate = 2 * time.Second, 1 << 20
)

// link is the controller's contact with one node. The controller's lock guards it.
type link struct {
	// wake holds one token, which has an update sent at once.
	wake chan struct{}
	// answer is the last, and zero before the first. The node has been up, or down, since then.
	answer nodeAnswer
	since  time.Time
	// transfers go with the next update.
	transfers []balance.Transfer
}

// wakeLinks needs the lock.
func (c *controller) wakeLinks() {
	for _, l := range c.links {
		nudge(l.wake)
	}
}

// linkNodes starts a link to each node that has none.
func (c *controller) linkNodes(m *placement.Map, linking *sync.WaitGroup) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range nodeIDs(m) {
		if c.links[id] == nil {
			l := &link{wake: make(chan struct{}, 1), since: time.Now()}
			c.links[id] = l
			linking.Go(func() { c.runLink(id, l) })
		}
	}
}

// runLink ends with the controller, or once the node has been sent a map without it.
func (c *controller) runLink(id string, l *link) {
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.links, id)
		nudge(c.wake) // in case it has been added again
	}()
	var has machine.Control // as far as that is known to be a state of this controller's machine
	for behind := false; ; {
		control, err := c.current()
		if err != nil {
			return
		}
		u := &update{Index: control.Index}
		if behind || (has.Index != 0 && has.Index != control.Index) {
			u.Change = codec.Encode(nil, control.Since(has).Code)
		}
		c.mu.Lock()
		u.Transfers, l.transfers = l.transfers, nil
		c.mu.Unlock()

		a := c.sendUpdate(id, u)
		pause := c.noteAnswer(l, a)
		switch {
		case control.Placement.Node(id) == nil:
			return
		case a.report == nil:
			behind = false
		case a.Control == control.Index:
			has, behind = control, false
		case a.Control < control.Index && !behind:
			has, behind = machine.Control{}, true
			continue
		}
		select {
		case <-l.wake:
		case <-time.After(untilTick(pause)):
		case <-c.ctx.Done():
			return
		}
	}
}

func (c *controller) sendUpdate(id string, u *update) nodeAnswer {
	ctx, cancel := context.WithTimeout(c.ctx, updateTime+time.Duration(len(u.Change))*time.Second/updateRate)
	defer cancel()
	answer := make(chan nodeAnswer, 1)
	// This node's own disk may hang too.
	go func() { answer <- reportIn(c.group.node.exchange(ctx, id, request{Update: u})) }()
	select {
	case a := <-answer:
		return a
	case <-ctx.Done():
		return nodeAnswer{err: ctx.Err()}
	}
}

// noteAnswer returns the interval to the next update.
func (c *controller) noteAnswer(l *link, a nodeAnswer) time.Duration {
	defer c.progress.raise()
	defer nudge(c.wake)
	c.mu.Lock()
	defer c.mu.Unlock()
	if (l.answer.report != nil) != (a.report != nil) {
		l.since = time.Now()
	}
	l.answer = a
	if c.isBusy || a.report == nil || !a.Opened {
		return busyUpdates
	}
	return calmUpdates
}

// current returns the control state, and takes the machine's lock only if that has changed.
func (c *controller) current() (machine.Control, error) {
	s := c.broker.Shard()
	c.mu.Lock()
	control, isCurrent := c.control, c.control.Placement == s.Placement() && c.accounts == s.AccountsVersion()
	c.mu.Unlock()
	if isCurrent {
		return control, c.ctx.Err()
	}
	err := s.Read(s.Provisional(c.ctx), func(v shard.View) error {
		control = v.Control()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.control, c.accounts = control, s.AccountsVersion()
		return nil
	})
	return control, err
}

// answers returns the last of each node, and whether each has had its chance to give one.
func (c *controller) answers() (_ map[string]nodeAnswer, complete bool) {
	answers, complete := map[string]nodeAnswer{}, true
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, l := range c.links {
		answers[id], complete = l.answer, complete && l.answer != nodeAnswer{}
	}
	return answers, complete
}

// withoutAbsent leaves out the nodes that have long been silent, which a survey need not wait for.
func (c *controller) withoutAbsent(ids []string) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(ids, func(id string) bool {
		l := c.links[id]
		return l != nil && errors.Is(l.answer.err, context.DeadlineExceeded)
	})
}

// spread waits for each node that answers to have the control state as it is now, and names the others.
func (c *controller) spread(ctx context.Context) (missed []string) {
	if !c.broker.Placement().IsUsed() {
		return nil
	}
	control, err := c.current()
	if err != nil {
		return nodeIDs(c.broker.Placement())
	}
	c.mu.Lock()
	c.wakeLinks()
	c.mu.Unlock()
	c.await(context.WithoutCancel(ctx), updateTime+electionTimeout, func() (decided bool) {
		missed, decided = c.lacking(control.Placement, control.Index)
		return decided
	})
	return missed
}

// lacking names the nodes whose copy is older than an index, and reports whether none of those is worth waiting for.
func (c *controller) lacking(m *placement.Map, index journal.Index) (ids []string, decided bool) {
	answers, _ := c.answers()
	decided = true
	for _, id := range nodeIDs(m) {
		if a := answers[id]; a.report == nil || a.Control < index {
			ids, decided = append(ids, id), decided && a.err != nil
		}
	}
	return ids, decided
}
