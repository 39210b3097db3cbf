package clustertest

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
)

// fault breaks something, and leaves it to [cluster.recover].
type fault struct {
	name   string
	inject func(*cluster)
}

// faults are in the order in which the short form deals them out.
var faults = []fault{
	{"kill the leader", (*cluster).killLeader},
	{"pause the leader", (*cluster).pauseLeader},
	{"partition the leader", (*cluster).partitionLeader},
	{"terminate the leader", (*cluster).terminateLeader},
	{"strike in mid-snapshot", (*cluster).strikeInMidSnapshot},
	{"cut the leader one way", (*cluster).cutLeaderOneWay},
	{"replace a node", (*cluster).replaceNode},
	{"transfer the lead", (*cluster).transferLead},
	{"kill all", (*cluster).killAll},
	{"outrun a deposed leader", (*cluster).outrunLeader},
	{"empty the leader", (*cluster).emptyLeader},
	{"trouble followers", (*cluster).troubleFollowers},
	{"cut links at random", (*cluster).cutAtRandom},
	{"take the quorum for a moment", (*cluster).interruptQuorum},
	{"strike in mid-snapshot", (*cluster).strikeInMidSnapshot},
	{"strike in mid-snapshot", (*cluster).strikeInMidSnapshot},
}

func pick[T any](c *cluster, among ...T) T { return among[c.random.IntN(len(among))] }

// linger lets the load run, for up to so long.
func (c *cluster) linger(most time.Duration) {
	time.Sleep(time.Duration(c.random.Int64N(int64(most))))
}

// minority is a node, and perhaps as many others as the cluster can do without.
func (c *cluster) minority(with *node) []*node {
	return append(c.except(with)[:c.random.IntN(len(c.seats)/2)], with)
}

// timeFailover reports how long after the start of a blow a Go client's publish is acknowledged.
func (c *cluster) timeFailover(name string, blow func()) {
	publish, began := c.log.goPublisher(c.admin), time.Now()
	blow()
	publish()
	c.note("writes have resumed")
	c.report.failover(name, time.Since(began))
}

func (c *cluster) killLeader() {
	victims := c.minority(c.leader())
	c.timeFailover("kill -9", func() {
		for _, n := range victims {
			n.kill()
		}
	})
	c.linger(300 * time.Millisecond)
}

func (c *cluster) terminateLeader() { c.timeFailover("SIGTERM", c.leader().terminate) }

func (c *cluster) emptyLeader() { c.timeFailover("kill -9", c.leader().empty) }

// killAll kills one of them again as it starts.
func (c *cluster) killAll() {
	for _, n := range c.except() {
		n.kill()
	}
	for _, n := range c.except() {
		c.start(n)
	}
	c.linger(time.Second)
	c.except()[0].kill()
}

const probes = 8

// pauseLeader wakes a leader that has been deposed, and cannot know it, to calls that
// its own state would answer wrongly.
func (c *cluster) pauseLeader() {
	q, leader := c.newQueueLoad(c.admin), c.leader()
	var probing sync.WaitGroup
	defer probing.Wait()
	probe := func() {
		for range probes {
			probing.Go(func() { q.pullByHTTP(c.seatOf(leader)) })
			probing.Go(func() { c.log.readByHTTP(c.seatOf(leader)) })
		}
	}
	probe() // which leaves connections open, for the next to be quick
	probing.Wait()
	c.timeFailover("SIGSTOP", func() { c.pause(leader) })
	if c.random.IntN(3) > 0 {
		c.network.partition(blackHole, []*node{leader}, c.except(leader))
	}
	for range probes + 1 {
		q.publish(c.admin)
	}
	probe()
	time.Sleep(50 * time.Millisecond) // A probe that is late only tests less.
	leader.signal(resumeSignal)
	probing.Wait()
	c.network.heal()
	q.audit()
}

// pause returns once the node is silent, since a signal takes its time.
func (c *cluster) pause(n *node) {
	n.signal(pauseSignal)
	time.Sleep(10 * time.Millisecond)
}

func (c *cluster) partitionLeader() {
	few, how := c.minority(c.leader()), pick(c, blackHole, reset)
	c.timeFailover("partition by "+string(how), func() { c.network.partition(how, few, c.except(few...)) })
	c.linger(500 * time.Millisecond)
}

// cutLeaderOneWay makes it mute or deaf.
func (c *cluster) cutLeaderOneWay() {
	from := []*node{c.leader()}
	to, how := c.except(from...), pick(c, blackHole, blackHole, reset)
	if how == blackHole && c.random.IntN(2) == 0 {
		from, to = to, from
	}
	c.timeFailover("one-way "+string(how), func() { c.network.cutOneWay(how, from, to) })
	c.linger(500 * time.Millisecond)
}

func (c *cluster) transferLead() {
	heir := c.except(c.leader())[0]
	c.timeFailover("transfer", func() { c.transferTo(heir) })
}

func (c *cluster) transferTo(heir *node) {
	c.note("the lead is transferred to %v", heir)
	c.await("a transfer", func() error { return c.admin.Cluster().TransferLeader(c.t.Context(), heir.id) })
}

func (c *cluster) troubleFollowers() {
	leader := c.leader()
	for _, n := range c.except(leader)[:len(c.seats)/2] {
		switch c.random.IntN(4) {
		case 0:
			n.kill()
		case 1:
			n.terminate()
		case 2:
			c.pause(n)
			defer n.signal(resumeSignal)
		case 3:
			c.network.partition(pick(c, blackHole, reset), []*node{n}, []*node{leader})
		}
	}
	c.linger(2 * time.Second)
}

func (c *cluster) cutAtRandom() {
	for range 3 {
		c.network.heal()
		for range len(c.seats) {
			pair := c.except()
			c.network.cutOneWay(pick(c, blackHole, reset), pair[:1], pair[1:2])
		}
		c.linger(1500 * time.Millisecond)
	}
}

// interruptQuorum makes a leader step down with entries on their way, and often win again.
func (c *cluster) interruptQuorum() {
	leader := c.leader()
	c.network.partition(pick(c, blackHole, reset), c.nodes(), c.except(leader))
	time.Sleep(400 * time.Millisecond)
	c.linger(600 * time.Millisecond)
}

// outrunLeader leaves one with entries that were never committed, and so far behind that
// the journal no longer has what it lacks.
func (c *cluster) outrunLeader() {
	leader := c.leader()
	c.timeFailover("partition by "+string(reset), func() { c.network.partition(reset, []*node{leader}, c.except(leader)) })
	c.publishBallast(320, checkpointBytes/4) // more entries than a node caches, and more bytes than it keeps
	before := leader.copiesDone.Load()
	c.recover()
	c.report.count("deposed leaders that needed a snapshot", int(min(leader.copiesDone.Load()-before, 1)))
}

const ballastTopic = "ballast"

func (c *cluster) publishBallast(count, bytes int) {
	for range count {
		_, err := c.admin.Publish(c.t.Context(), api.Message{Topic: ballastTopic, Value: make([]byte, bytes)})
		must(c.t, err)
	}
}

func (c *cluster) strikeInMidSnapshot() {
	receiver := c.except(c.leader())[0]
	receiver.empty()
	c.strikeWhileCopying(receiver, func() { c.start(receiver) })
}

// replaceNode removes a node, which may be the leader, and adds a new one.
func (c *cluster) replaceNode() {
	leader, members := c.leader(), c.admin.Cluster()
	old := pick(c, leader, c.except(leader)[0])
	remove := func() {
		c.note("%v is removed", old)
		c.await("a removal", func() error { return unless(members.Remove(c.t.Context(), old.id), api.ErrNotFound) })
	}
	if old == leader {
		c.timeFailover("removal", remove)
	} else {
		remove()
	}
	c.linger(300 * time.Millisecond)
	old.terminate()
	fresh := c.newNode()
	c.seats[c.seatOf(old)].Store(fresh)
	c.strikeWhileCopying(fresh, func() {
		c.start(fresh)
		c.await("an addition", func() error { return unless(members.Add(c.t.Context(), fresh.id, fresh.proxy), api.ErrExists) })
	})
}

// unless forgives the refusal that a repeat gets.
func unless(err, repeat error) error {
	if errors.Is(err, repeat) {
		return nil
	}
	return err
}

// strikeWhileCopying strikes once the receiver is unpacking a snapshot, which trickles too
// slowly to be whole by then.
func (c *cluster) strikeWhileCopying(receiver *node, begin func()) {
	begun, done := receiver.copiesBegun.Load(), receiver.copiesDone.Load()
	c.network.throttleSnapshots(true)
	begin()
	var sender *node
	c.await("a snapshot", func() error {
		sender = c.byID(c.network.snapshotSender(receiver))
		if sender == nil || receiver.copiesBegun.Load() == begun {
			return fmt.Errorf("none is on its way to %v", receiver)
		}
		return nil
	})
	if receiver.copiesDone.Load() != done {
		c.t.Fatalf("the snapshot has reached %v too soon", receiver)
	}
	strike := pick(c, c.strikes(sender, receiver)...)
	c.note("in mid-snapshot: %s", strike.name)
	c.report.count("in mid-snapshot: "+strike.name, 1)
	strike.inject(c)
	c.network.throttleSnapshots(false)
	c.linger(300 * time.Millisecond)
}

func (c *cluster) strikes(sender, receiver *node) []fault {
	pause := func(n *node) func(*cluster) {
		return func(c *cluster) {
			c.pause(n)
			c.linger(3 * time.Second)
			n.signal(resumeSignal)
		}
	}
	return []fault{
		{"kill the sender", func(*cluster) { sender.kill() }},
		{"kill the receiver", func(*cluster) { receiver.kill() }},
		{"terminate the sender", func(*cluster) { sender.terminate() }},
		{"terminate the receiver", func(*cluster) { receiver.terminate() }},
		{"pause the sender", pause(sender)},
		{"pause the receiver", pause(receiver)},
		{"partition the sender", func(c *cluster) {
			c.network.partition(pick(c, blackHole, reset), []*node{sender}, c.except(sender))
			c.linger(3 * time.Second)
		}},
		{"transfer the lead", func(c *cluster) { c.transferTo(c.except(sender, receiver)[0]) }},
		{"kill the receiver as it installs", func(c *cluster) {
			c.network.throttleSnapshots(false)
			receiver.killAsItInstalls()
		}},
	}
}
