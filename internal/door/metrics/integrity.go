package metrics

import "github.com/fanlog/fanlog/internal/shard"

var (
	damageFound  = counter("damage_found", "Stretches of a segment that were found damaged: a block, or neighbouring ones.")
	damageMended = counter("damage_mended", "Damaged stretches that are whole again.")
	damageLeft   = gauge("damage_left", "Stretches that are still damaged, by whether a replica may have a copy.", "state")
	scrubs       = counter("scrubs", "Whole passes of the scrub over the logs.")
	comparisons  = counter("cluster_digest_comparisons", "Comparisons of this node's digest with the others'.", "result")
)

func (s scrape) integrity(i shard.Integrity, clustered bool) {
	waiting := 0
	for _, left := range i.Left {
		if left.Obstacle != nil {
			waiting++
		}
	}
	s.send(damageFound, float64(i.Found))
	s.send(damageMended, float64(i.Mended))
	s.send(damageLeft, float64(waiting), "waiting")
	s.send(damageLeft, float64(len(i.Left)-waiting), "lost")
	s.send(scrubs, float64(i.Scrubs))
	if clustered {
		s.send(comparisons, float64(i.Comparisons[shard.DigestEqual]), "equal")
		s.send(comparisons, float64(i.Comparisons[shard.DigestDifferent]), "different")
		s.send(comparisons, float64(i.Comparisons[shard.DigestDisputed]), "disputed")
	}
}
