package clustertest

import (
	"math/rand/v2"
	"testing"
)

const clusterFile = `
dedup_window: 1h
topics:
  - {name: events, partitions: 2}
queues:
  - {name: held, filters: [held], lease: 1h}
roles:
  device:
    publish: {default: deny, except: ["readings/#"]}
    subscribe: {default: deny, except: ["commands/#", "readings/#", "events/#"]}
users:
  - {name: root, role: admin, password: root-secret}
  - {name: device, role: device, password: device-secret}
`

// upgrade is a cluster on its way from the first release to this program.
type upgrade struct {
	*cluster
	old  string
	load *steadyLoad
}

// upgradeCluster follows docs/cluster.md, with kills, lost disks and a step back in between.
func upgradeCluster(t *testing.T, old string) {
	u := &upgrade{cluster: newIdleCluster(t, 3, rand.New(rand.NewPCG(*seed, 0)), newReport()), old: old}
	u.configure(old, clusterFile)
	u.recover()
	u.load = u.startSteadyLoad()
	nodes := u.nodes()
	a, b, c := nodes[0], nodes[1], nodes[2]
	u.serveBy(a)

	u.note("the first node is upgraded")
	u.restartWith(a, "", (*node).terminate)
	u.serveBy(b)
	u.serveBy(a)
	u.expectMeaningsOf(1)
	u.restartWith(a, "", (*node).kill)
	u.compareInFormat(1)

	u.note("it goes back, with entries that it has written as the leader still to replay")
	u.serveBy(a)
	u.restartWith(a, old, (*node).kill)
	u.serveBy(a)

	u.note("two nodes are upgraded, one of them with the old program's entries to replay")
	u.restartWith(a, "", (*node).kill)
	u.restartWith(b, "", (*node).terminate)
	u.serveBy(b)
	u.compareInFormat(1) // before a snapshot can hide a difference

	u.note("snapshots travel each way")
	u.copyData(c, a)
	u.copyData(b, c)
	u.serveBy(c)
	u.compareInFormat(1)

	u.note("the old node is away, which does not finish the upgrade")
	u.transferTo(a)
	c.terminate()
	u.doEverything()
	u.expectMeaningsOf(1)

	u.note("the last node is upgraded")
	u.restartWith(c, "", (*node).kill)
	for _, n := range nodes {
		u.await("the format to rise", func() error { return n.checkFormat(2) })
	}
	u.restartWith(u.leader(), "", (*node).kill)
	u.serveBy(c)
	u.expectMeaningsOf(2)
	u.compareInFormat(2)
	u.expectOldProgramRefused(c)

	u.note("the cluster grows")
	u.grow()
	u.doEverything()
	u.load.audit()
}

// restartWith ends a node's process, if it has one, and waits until all nodes are ready again.
func (u *upgrade) restartWith(n *node, program string, end func(*node)) {
	end(n)
	n.program = program
	u.recover()
}

// serveBy has a node lead while clients use all that the first release had.
func (u *upgrade) serveBy(n *node) {
	u.transferTo(n)
	u.doEverything()
}

// copyData empties a follower, which the leader then sends a snapshot.
func (u *upgrade) copyData(from, to *node) {
	u.transferTo(from)
	before := to.copiesDone.Load()
	u.restartWith(to, to.program, (*node).empty)
	if to.copiesDone.Load() == before {
		u.t.Fatalf("%v has caught up without a snapshot", to)
	}
}

func (u *upgrade) compareInFormat(format int) {
	u.load.waitWhile(func() {
		u.compareReplicas()
		for _, n := range u.nodes() {
			must(u.t, n.checkFormat(format))
		}
		if u.t.Failed() {
			u.t.FailNow()
		}
		u.recover()
	})
}

func (u *upgrade) expectOldProgramRefused(n *node) {
	n.terminate()
	n.program = u.old
	n.expectFolderRefused(u.peers())
	n.empty()
	n.expectRefusal(u.peers(), "whose format is newer than node")
	u.restartWith(n, "", (*node).kill)
}
