package main

import "github.com/fanlog/fanlog/bench/contestant"

func fairRows() []row {
	plain := mixed()
	fair := plain
	fair.FairBy = "key"
	return []row{{"fair", "mixed publish, pull, complete, with 10,000 tenants", perSecond, ofMixed([]entry{
		{contestant: contestant.Fanlog, variant: "fair by key", measure: deliveryRate(fair, queueWindow(fair))},
		{contestant: contestant.Fanlog, variant: "plain", measure: deliveryRate(plain, queueWindow(plain)), target: target{floor: 0.5, goal: 0.7}},
	})}}
}
