package balance

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/size"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
)

// These are what an operator asks for. After a refusal the map must be thrown away.

// Create adds the shards of a namespace. Zero replicas are the default number, or as many as there are nodes.
func Create(m *placement.Map, survey Survey, namespace string, where api.Placement) error {
	l := newLayout(m, survey)
	if err := l.checkEnoughNodes(where.Replicas); err != nil {
		return err
	}
	for _, s := range placement.Planned(namespace, where) {
		if err := l.create(s); err != nil {
			return err
		}
	}
	return nil
}

func (l *layout) checkEnoughNodes(replicas int) error {
	if replicas > l.active {
		return api.ErrInvalid.Withf("%d replicas need as many nodes, and the cluster has %d that are not draining: add nodes, or ask for fewer", replicas, l.active)
	}
	return nil
}

// create adds a shard that keeps the same as another, with an id and nodes of its own.
func (l *layout) create(like placement.Shard) error {
	s := placement.Shard{ID: l.LastShard + 1, Namespace: like.Namespace, Slice: like.Slice, State: placement.Creating, Replicas: like.Replicas}
	l.fill(&s)
	if len(s.Nodes) < majority(l.wanted(&s)) {
		for _, node := range s.Nodes {
			l.count(&s, node, -1)
		}
		return l.noTarget(&s, fmt.Sprintf("namespace %q would have %d of its %d replicas, which is no majority", s.Namespace, len(s.Nodes), l.wanted(&s)))
	}
	led := l.ledShards()
	s.Founder = slices.MinFunc(s.Nodes, func(a, b string) int { return cmp.Compare(len(led[a]), len(led[b])) })
	l.AddShard(s)
	return nil
}

// noTarget tells why no more nodes can take a shard.
func (l *layout) noTarget(s *placement.Shard, what string) error {
	var reasons []string
	code := api.ErrInvalid
	for _, n := range l.Nodes {
		if refusal := l.refusalOf(n, s); refusal != nil && !s.IsHeldBy(n.ID) && len(reasons) < 5 {
			reasons = append(reasons, refusal.Message)
			if refusal.Is(api.ErrDiskFull) {
				code = api.ErrDiskFull
			} else if s.State == placement.Creating && !l.survey.Nodes[n.ID].Up { // which a start tries again
				code = api.ErrUnavailable
			}
		}
	}
	if reasons == nil {
		reasons = []string{"every other node has it already"}
	}
	return code.Withf(`%s, since %s: add or mend a node, or ask for fewer replicas with "fanlog shard set"`, what, strings.Join(reasons, ", and "))
}

// refusalOf puts in words why a node cannot take a shard, or returns nil.
func (l *layout) refusalOf(n placement.Node, s *placement.Shard) *api.Error {
	switch facts := l.survey.Nodes[n.ID]; {
	case l.canTake(n, s):
		return nil
	case s.IsHeldBy(n.ID):
		return api.ErrInvalid.Withf("node %q has it already", n.ID)
	case n.State != placement.Active:
		return api.ErrInvalid.Withf("node %q is draining", n.ID)
	case !facts.Up:
		return api.ErrInvalid.Withf("node %q cannot be reached", n.ID)
	case l.room(n.ID, s) <= 0:
		needed := l.survey.Shards[s.ID].Bytes + l.load[n.ID].incomingBytes
		return api.ErrDiskFull.Withf("the disk of node %q has %d MiB free, which is too little for %d MiB more above its reserve of %s",
			n.ID, facts.Free>>20, needed>>20, size.Text(facts.Reserve))
	}
	return api.ErrInvalid.Withf("node %q has the %d shards that one can keep", n.ID, placement.MaxPerNode)
}

func (l *layout) member(id string) (*placement.Node, error) {
	if n := l.Node(id); n != nil {
		return n, nil
	}
	return nil, api.ErrNotFound.Withf(`node %.80q is not a member: see "fanlog cluster status"`, id)
}

func (l *layout) shard(id placement.ShardID) (*placement.Shard, error) {
	if s := l.Shard(id); s != nil {
		return s, nil
	}
	return nil, api.ErrNotFound.Withf(`there is no shard %d: see "fanlog cluster status"`, id)
}

// checkLed refuses a change of a shard that cannot make one.
func (l *layout) checkLed(s *placement.Shard) error {
	if l.survey.Shards[s.ID].Leader == "" || s.State != placement.Ready {
		return api.ErrInvalid.Withf("%s has no leader, so its replicas cannot change: bring back a majority of nodes %q, or delete the namespace", s.Describe(), s.Nodes)
	}
	return nil
}

// checkMajority refuses to leave a shard with those nodes, unless most of them have a whole replica or are up to get one.
func (l *layout) checkMajority(s *placement.Shard, what string) error {
	facts, sound := l.survey.Shards[s.ID], 0
	for _, node := range s.Nodes {
		if slices.Contains(facts.Sound, node) || (l.survey.Nodes[node].Up && !slices.Contains(facts.Voters, node)) {
			sound++
		}
	}
	if sound < majority(len(s.Nodes)) {
		return api.ErrInvalid.Withf("%s, %d of the %d replicas of %s could be reached and are sound, which is no majority: bring back, add or remove other nodes first",
			what, sound, len(s.Nodes), s.Describe())
	}
	return nil
}

// Drain marks a node, once it has found a place for each of its replicas.
func Drain(m *placement.Map, survey Survey, id string) error {
	n, err := newLayout(m, survey).member(id)
	if err != nil || n.State != placement.Active {
		return err
	}
	n.State = placement.Draining
	trial := newLayout(m.Clone(), survey)
	if trial.active == 0 {
		return api.ErrInvalid.Withf("node %q is the last that keeps replicas: add another first", id)
	}
	for i := range trial.Shards {
		if s := &trial.Shards[i]; slices.Contains(s.Nodes, id) {
			if err := cmp.Or(trial.checkLed(s), trial.tryWithout(s, id)); err != nil {
				return err
			}
		}
	}
	return nil
}

// tryWithout gives a shard another node in place of one. Only shard 0, unless it has been told a number, may do with one fewer.
func (l *layout) tryWithout(s *placement.Shard, id string) error {
	to := l.target(s, id, anyNode)
	switch {
	case to != "":
		l.move(s, id, to)
	case len(s.Nodes) > cmp.Or(s.Replicas, l.wanted(s)):
		l.release(s, id)
	default:
		return l.noTarget(s, fmt.Sprintf("node %q cannot be drained of %s, which is to have %d replicas", id, s.Describe(), len(s.Nodes)))
	}
	return l.checkMajority(s, fmt.Sprintf("without node %q", id))
}

// Remove has a node give up its replicas at once. It leaves the map when it has.
func Remove(m *placement.Map, survey Survey, id string) error {
	l := newLayout(m, survey)
	n, err := l.member(id)
	if err != nil {
		return err
	}
	n.State = placement.Removing
	for i := range l.Shards {
		s := &l.Shards[i]
		if !s.IsHeldBy(id) || s.State == placement.Creating {
			continue
		}
		if err := l.checkLed(s); err != nil {
			return err
		}
		facts := survey.Shards[s.ID]
		rest := without(facts.Voters, id)
		sound := slices.DeleteFunc(slices.Clone(rest), func(node string) bool { return !slices.Contains(facts.Sound, node) })
		if len(rest) == 0 {
			return api.ErrInvalid.Withf("node %q has the only replica of %s, which would be left with no majority: drain the node first", id, s.Describe())
		}
		if len(sound) < majority(len(rest)) {
			return api.ErrInvalid.Withf("without node %q, %d of the %d other replicas of %s could be reached and are sound, which is no majority: drain the node, or bring back, add or remove others first",
				id, len(sound), len(rest), s.Describe())
		}
		if slices.Contains(s.Nodes, id) {
			l.release(s, id)
		}
		for _, node := range s.Leaving { // which may have counted on this one
			if len(s.Nodes) == 0 && slices.Contains(sound, node) {
				l.add(s, node)
			}
		}
	}
	return nil
}

// Move starts one, and pins the shard.
func Move(m *placement.Map, survey Survey, id placement.ShardID, from, to string) error {
	l := newLayout(m, survey)
	s, err := l.shard(id)
	_, unknownSource := l.member(from)
	target, unknownTarget := l.member(to)
	if err := cmp.Or(err, unknownSource, unknownTarget); err != nil {
		return err
	}
	if err := l.checkLed(s); err != nil {
		return err
	}
	switch refusal := l.refusalOf(*target, s); {
	case l.isMoving(s):
		return api.ErrInvalid.Withf(`%s is being moved already: wait until "fanlog cluster status" shows that this has ended`, s.Describe())
	case !slices.Contains(s.Nodes, from):
		return api.ErrInvalid.Withf("node %q has no replica of %s, which is on nodes %q: name one of those", from, s.Describe(), s.Nodes)
	case refusal != nil:
		return refusal.Withf("%s cannot move, since %s: choose another node", s.Describe(), refusal.Message)
	}
	l.move(s, from, to)
	s.Pinned = true
	return l.checkMajority(s, "after that move")
}

// SetReplicas changes how many a shard is to have.
func SetReplicas(m *placement.Map, survey Survey, id placement.ShardID, replicas int) error {
	l := newLayout(m, survey)
	s, err := l.shard(id)
	if err != nil {
		return err
	}
	if err := cmp.Or(l.checkEnoughNodes(replicas), l.checkLed(s)); err != nil {
		return err
	}
	s.Replicas = replicas
	trial := newLayout(m.Clone(), survey)
	s = trial.Shard(id)
	trial.fill(s)
	if len(s.Nodes) < replicas {
		return trial.noTarget(s, fmt.Sprintf("%s can have only %d replicas now", s.Describe(), len(s.Nodes)))
	}
	return nil
}

// Rebalance unpins all shards, and returns the moves that steps will then make, with those under way.
func Rebalance(m *placement.Map, survey Survey) (moves []api.ShardMove) {
	for i := range m.Shards {
		m.Shards[i].Pinned = false
	}
	future := m.Clone()
	survey.Nodes, survey.Shards = maps.Clone(survey.Nodes), maps.Clone(survey.Shards)
	for id, n := range survey.Nodes {
		n.Steady = n.Up
		survey.Nodes[id] = n
	}
	// Each round moves at least one replica, and none moves more often than a few times.
	for range 4 * placement.MaxReplicas * len(future.Shards) {
		Step(future, survey)
		before := len(moves)
		for i := range future.Shards {
			s := &future.Shards[i]
			started := Moves(s, survey.Shards[s.ID])
			if len(started) > 0 {
				moves = append(moves, started...)
				survey.finish(s, started)
			}
		}
		if len(moves) == before {
			break
		}
	}
	return moves
}

// finish makes a survey look as if a shard's moves had ended.
func (survey Survey) finish(s *placement.Shard, moves []api.ShardMove) {
	facts := survey.Shards[s.ID]
	for _, move := range moves {
		for node, bytes := range map[string]int64{move.From: facts.Bytes, move.To: -facts.Bytes} {
			if n, known := survey.Nodes[node]; known {
				n.Free += bytes
				survey.Nodes[node] = n
			}
		}
	}
	facts.Voters, facts.Members, facts.Settled = s.Nodes, s.Nodes, true
	facts.Sound = slices.DeleteFunc(slices.Clone(s.Nodes), func(node string) bool { return !survey.Nodes[node].Up })
	s.Leaving, survey.Shards[s.ID] = nil, facts
}

// Moves returns those of a shard that are under way.
func Moves(s *placement.Shard, facts Shard) (moves []api.ShardMove) {
	if facts.Leader == "" {
		return nil
	}
	votes := func(node string) bool { return slices.Contains(facts.Voters, node) }
	coming := slices.DeleteFunc(slices.Clone(s.Nodes), votes)
	for i := range max(len(coming), len(s.Leaving)) {
		move := api.ShardMove{Shard: int(s.ID), Namespace: s.Namespace, Bytes: facts.Bytes}
		if i < len(coming) {
			move.To = coming[i]
		}
		if i < len(s.Leaving) {
			move.From = s.Leaving[i]
		}
		moves = append(moves, move)
	}
	return moves
}
