package console_test

import "testing"

type story struct {
	name string
	run  func(*tab)
}

// mainStories run in both browsers.
var mainStories = []story{
	{"a failed message is found, retried and completed", retryAFailure},
	{"markup stays text", markupStaysText},
	{"a queue is made, routed to and published to", makeAndPublish},
	{"no more is discarded than was agreed", discardOnlyWhatWasAgreed},
	{"a queue is searched, and what is found is acted on", searchAQueue},
	{"a limited user is offered what its role allows, over TLS", limitedUser},
	{"the tail reconnects, and marks the gap", tailOverARestart},
}

var otherStories = []story{
	{"values are shown as they are", valuesAreExact},
	{"a command names its server and namespace", commandsAreSafe},
	{"an edit keeps the changes of others", concurrentEdits},
	{"a topic or a namespace that has grown is not deleted", deleteOnlyWhatWasShown},
	{"a change at the last moment is not overwritten", lastMomentEdits},
	{"a completed message is not purged", purgeTooLate},
	{"a double click is one action", doubleClick},
	{"routing tells of full queues", routeToFullQueues},
	{"an emptied page gives way to the one before, and Back keeps a page", pages},
	{"a topic has its groups, and a group its start", groupsOfATopic},
	{"the focus follows its row", focusFollows},
	{"a frozen broker is noticed, and so is its return", frozenBroker},
	{"an ended login keeps the form", endedLogin},
	{"an error shows above the drawer", errorAboveTheDrawer},
	{"the reader takes a time as it is shown", readFromATime},
	{"the tail outlasts a publish", tailOutlastsAPublish},
	{"large messages are fetched only when opened", largeMessages},
	{"a phone shows every column", phone},
	{"what is missing is said plainly", missingThings},
	{"the keyboard reaches a page and comes back from a dialog", keyboard},
	{"queues and groups are sorted and searched", sortAndSearch},
	{"failures are grouped by their errors", groupFailures},
	{"a topic is searched", searchATopic},
	{"every setting can be changed", changeSettings},
	{"offsets move as previewed", moveOffsets},
	{"users, tokens, roles and quotas are changed, and audited", changeAccess},
	{"the last admin is not lost", lastAdmin},
	{"a schema gains versions", changeSchemas},
	{"a schedule shows its next runs", schedules},
	{"a webhook shows its answers", webhooks},
	{"a fair queue shows its tenants", tenants},
	{"dead letters are found and sent back", deadLetters},
	{"an exchange is bound and unbound", exchanges},
	{"retained messages are listed and deleted", retained},
	{"the history goes back a day", history},
	{"the map stays readable", flow},
	{"the map has exchanges, and the rates of topics", flowSources},
	{"a broker that runs alone shows its shards", shardsOfOneNode},
	{"replicas are moved, added and drained in a cluster", moveAReplica},
	{"a shard without a leader is noticed at a node that is ready", lostShard},
	{"a limited user is told that there is no leader", limitedUserWithoutALeader},
	{"nodes that missed a change are named", missedNodes},
	{"a hundred nodes and their shards stay readable", manyShards},
	{"a cluster is shown through a failover, and without a leader", watchACluster},
}

func TestInChromium(t *testing.T) {
	t.Parallel()
	tell(t, launchChromium(t), append(mainStories, otherStories...))
}

func TestInFirefox(t *testing.T) {
	t.Parallel()
	tell(t, launchFirefox(t), mainStories)
}

func tell(t *testing.T, b browser, stories []story) {
	for _, story := range stories {
		t.Run(story.name, func(t *testing.T) { story.run(newTab(t, b)) })
	}
}
