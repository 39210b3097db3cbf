package console_test

import (
	"encoding/json"
	"fmt"

	"github.com/chromedp/chromedp"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func shardsOfOneNode(t *tab) {
	t.open("cluster")
	t.see(".empty", "runs alone")
	t.click("button", "New namespace")
	t.fill("name", "acme")
	t.fill("replicas", "99\r")
	t.refused("replicas", "99", "cannot be 99")
	t.fill("replicas", "5\r")
	t.see(".toast", "Created “acme” in shard 1")
	t.list("td[data-label=Shard]", "0", "1")
	t.lack("button", "Move")
	t.click("#shards a", "acme")
	t.see(".history", "History of this namespace", "of all shards", "Shard 1")
	t.click(".namespace", "acme")
	t.list("td[data-label=Replicas]", "5", "–")
	t.click("tbody a", "default")
	t.see(".history", "History of all namespaces in shard 0")
}

func moveAReplica(t *tab) {
	t.serveCluster()
	check(t.CreateNamespace(t.ctx, "acme", api.Placement{Replicas: 1}))
	acme := t.Namespace("acme")
	must(acme.CreateQueue(t.ctx, "jobs", api.QueueConfig{}))
	must(acme.Publish(t.ctx, api.Message{Queue: "jobs", Topic: "kept"}))
	const replicas = "#shards tbody tr:last-child .mark"

	t.open("cluster")
	t.see(".tile", "3 of 3", "Shards2")
	t.see(replicas, "(leader)")
	t.click("button", "Move a replica of shard 1")
	to := t.until(control("to") + "?.value")
	t.agree("Move")
	t.list(replicas, to+" (leader)")
	t.see("#shards tbody tr:last-child", "soundpinned")

	t.click("button", "Rebalance")
	t.see("dialog", "It unpins 1 shard")
	t.agree("Rebalance")
	t.lack("#shards", "pinned")

	t.click("button", "Set the replicas of shard 1")
	t.fill("replicas", "0\r")
	t.refused("replicas", "0", "")
	t.fill("replicas", "2\r")
	t.until(`document.querySelectorAll('` + replicas + `').length === 2`)
	t.click("button", "Set the replicas of shard 1")
	t.fill("replicas", "1\r")
	t.see("dialog", "Keep only 1 replica", "its data is lost")
	t.click("dialog:last-of-type button", "Cancel")
	t.lack("dialog", "Keep only")
	t.click("dialog button", "Cancel")
	t.want("replicas", must(t.Cluster().Status(t.ctx)).Shards[1].WantedReplicas, 2)

	t.click("button", "Drain "+to)
	t.agree("Drain")
	t.see(".badge", "drained")
	t.click("button", "End the drain of "+to)
	t.agree("End the drain")
	t.lack(".badge", "drain")

	t.move("queues/jobs?ns=acme")
	t.see("tbody", "kept")
}

// lostShard has a node that stays ready, and so only the page's own reads can tell.
func lostShard(t *tab) {
	nodes := t.serveCluster()
	check(t.CreateNamespace(t.ctx, "acme", api.Placement{Replicas: 1}))
	must(t.Namespace("acme").CreateQueue(t.ctx, "jobs", api.QueueConfig{}))
	holder := must(t.Cluster().Status(t.ctx)).Shards[1].Replicas[0]
	t.use(nodes[map[string]string{"a": "b", "b": "c", "c": "a"}[holder]])
	t.open("queues?ns=acme")
	t.see("tbody", "jobs")
	nodes[holder].Close()
	t.see(".outage", `(namespace "acme") has no leader`, "out of date", "See the nodes")
	t.move("queues")
	t.see(".empty", "No queues")
	t.lack(".outage", "out of date")
}

// limitedUserWithoutALeader gives the page the answers of a node whose shard 0 has no leader.
func limitedUserWithoutALeader(t *tab) {
	token := t.user("ana", api.RoleConfig{Queues: []string{"*"}})
	t.open("")
	t.fill("secret", token.Secret+"\r")
	t.see(".empty", "only the queues and groups that your role may use")
	t.run(`((real) => (window.fetch = async (url, options) => {
		if (window.back || !/^(whoami|cluster|access|ns\b)/.test(url)) return real(url, options);
		if (url === 'cluster') return Response.json({code: 'forbidden'}, {status: 403});
		return Response.json({code: 'unavailable', detail: 'shard 0 has no leader'}, {status: 503});
	}))(fetch)`)
	t.refresh()
	t.see(".outage", "Shard 0 has no leader")
	t.lack(".outage", "See the nodes")
	t.press("button", "Log out")
	t.lack("nav", "Queues")
	t.see(".outage", "Shard 0 has no leader")
	t.run("window.back = true")
	t.see("form", "Log in")
	t.lack(".outage", "leader")
}

func missedNodes(t *tab) {
	t.open("roles")
	t.click("button", "New role")
	t.run(`((real) => (window.fetch = async (url, options) => {
		const response = await real(url, options);
		return url === 'roles' && options.method === 'POST' ? new Response(response.body, {headers: {'Fanlog-Missed-Nodes': 'b,c'}}) : response;
	}))(fetch)`)
	t.fill("name", "device\r")
	t.see("h1", "device")
	t.locate(".toast.warning", "has not reached these nodes: b, c.")
}

// largeCluster has 100 nodes and 2,000 shards. Node n7 is down, and shard 5 is moving.
func largeCluster() api.ClusterStatus {
	status := api.ClusterStatus{Node: "n0", Leader: "n0"}
	node := func(i int) string { return fmt.Sprint("n", i%100) }
	for i := range 100 {
		status.Members = append(status.Members, api.ClusterMember{
			ID: node(i), Role: api.NodeFollower, Zone: fmt.Sprint("z", i%3), Replicas: 60, Leaders: 20, Bytes: 60 << 30, FreeBytes: 400 << 30,
		})
	}
	status.Members[0].Role = api.NodeLeader
	status.Members[7].Problem = "connection refused"
	status.Shards = []api.ShardStatus{{Leader: "n0", Replicas: []string{"n0", "n1", "n2"}, WantedReplicas: 3}}
	for i := 1; i < 2000; i++ {
		s := api.ShardStatus{
			ID: i, Namespace: fmt.Sprint("tenant-", i), Leader: node(i), Replicas: []string{node(i), node(i + 1), node(i + 2)}, WantedReplicas: 3, Bytes: int64(i) << 20,
		}
		if i%100 >= 5 && i%100 <= 7 {
			s.Problem = "node n7 cannot be reached"
		}
		status.Shards = append(status.Shards, s)
	}
	status.Shards[5].Moves = []api.ShardMove{{Shard: 5, Namespace: "tenant-5", From: "n7", To: "n50", CopiedBytes: 2 << 20, Bytes: 5 << 20}}
	return status
}

// manyShards gives the page the answers of a cluster that is too large to start.
func manyShards(t *tab) {
	status := largeCluster()
	t.open("")
	t.run(fmt.Sprintf(`((real, status, moves) => (window.fetch = async (url, options) => {
		if (url === 'cluster/rebalance') window.asked = [...(window.asked ?? []), options.body];
		return url === 'cluster' ? Response.json(status) : url === 'cluster/rebalance' ? Response.json({moves}) : real(url, options);
	}))(fetch, %s, %s)`,
		must(json.Marshal(jsonform.From[jsonform.ClusterStatus](status))), must(json.Marshal(jsonform.From[[]jsonform.ShardMove](status.Shards[5].Moves)))))
	t.click("nav a", "Cluster")
	t.see(".tile", "99 of 100", "2,000")
	t.see("tbody", "n7 → n50", "40% of 5 MiB")
	t.until(`document.documentElement.scrollHeight < 4 * innerHeight && document.documentElement.scrollWidth <= innerWidth`)
	t.press(".notice button", "See all 60 shards")
	t.see("#shards footer", "60 in all")
	t.see("#nodes tbody tr:first-child", "n7", "unreachable")
	t.press("#nodes button", "Next")
	t.see("#nodes footer", "Page 2 of 13")
	t.fill("nodes", "n50")
	t.list("#nodes .link", "n50")
	t.press("button", "Show the shards of n50")
	t.list("#shards td[data-label=Shard]", "5")
	t.click("#shards button", "Of all nodes")
	t.click("#shards button", "All")
	t.click("#shards button.sort", "Size")
	t.see("#shards tbody tr:first-child", "tenant-1999")
	t.fill("find", "tenant-1234")
	t.list("#shards td[data-label=Shard]", "1234")

	t.click("button", "Rebalance")
	t.see("dialog", "1 move and copies 5 MiB", "n7 → n50")
	t.want("calls before the answer", t.run("asked"), `{"dry_run":true}`)
	t.agree("Rebalance")
	t.want("calls", t.run("asked"), `{"dry_run":true},{}`)

	t.ok(chromedp.Do(t.chromium(), chromedp.EmulateViewport(390, 700)))
	defer func() { check(chromedp.Do(t.chromium(), chromedp.EmulateViewport(1280, 900))) }()
	t.until("innerWidth === 390 && document.documentElement.scrollWidth <= innerWidth")
}
