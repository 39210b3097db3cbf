package main

import "github.com/fanlog/fanlog/bench/contestant"

func keyOrderRows() []row {
	plain := mixed()
	ordered := plain
	ordered.OrderByKey = true
	return []row{{"key-order", "mixed publish, pull, complete", perSecond, ofMixed([]entry{
		{contestant: contestant.Fanlog, variant: "order by key", measure: deliveryRate(ordered, queueWindow(ordered))},
		{contestant: contestant.Fanlog, variant: "no order", measure: deliveryRate(plain, queueWindow(plain)), target: target{floor: 0.5, goal: 0.7}},
	})}}
}
