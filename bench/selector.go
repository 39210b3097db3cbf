package main

import "github.com/fanlog/fanlog/bench/contestant"

// everyTest is true of each message, but only once all five of its tests have run.
const everyTest = `(region IN ('eu', 'us') OR $priority BETWEEN 0 AND 9) AND $topic LIKE 'bench/%/%' AND ($key <> 'none' OR $key IS NULL)`

func selectorRows() []row {
	plain := mixed()
	selective := plain
	selective.Where = everyTest
	return []row{{"selector", "mixed publish, pull, complete", perSecond, ofMixed([]entry{
		{contestant: contestant.Fanlog, variant: "with a selector", measure: deliveryRate(selective, queueWindow(selective))},
		{contestant: contestant.Fanlog, variant: "no selector", measure: deliveryRate(plain, queueWindow(plain)), target: target{floor: 0.5, goal: 0.8}},
	})}}
}
