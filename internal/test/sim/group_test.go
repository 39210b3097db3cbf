package sim

import (
	"context"
	"errors"
	"fmt"

	"github.com/fanlog/fanlog/api"
)

var groupNames = [...]string{"g1", "g2"}

// commit has a member join, commit one offset and leave.
func (s *simulation) commit() {
	space, name := s.pickTopic()
	t := s.worlds[0].space(space).topic(name)
	if t == nil {
		s.createTopic()
		return
	}
	group, index := s.IntN(len(groupNames)), s.IntN(len(t.partitions))
	next := int64(s.IntN(len(t.partitions[index].messages) + 2))
	s.logf("%s commits %d on partition %d of %s", groupNames[group], next, index, name)
	s.call(space, func(ctx context.Context, b api.Broker) reply {
		g := b.Group(groupNames[group])
		m, err := g.Join(ctx, api.JoinOptions{Topics: []string{name}})
		if err != nil {
			return refusal(err)
		}
		defer g.Leave(ctx, m.MemberID) //nolint:errcheck // a member that stayed would make a deletion fail
		return refusal(g.Commit(ctx, m.MemberID, m.Generation, api.Offsets{name: {index: next}}))
	}, func(w *world) reply {
		p := &w.space(space).topic(name).partitions[index]
		if next > int64(len(p.messages)) {
			return refusal(api.ErrOffsetOutOfRange)
		}
		w.promise()
		p.committed[group] = next + 1
		return reply{}
	})
}

func (s *simulation) deleteGroup() {
	space, group := pick(s, s.spaces...), s.IntN(len(groupNames))
	s.logf("delete the group %s", groupNames[group])
	s.call(space, func(ctx context.Context, b api.Broker) reply {
		return refusal(unlessNotFound(b.DeleteGroup(ctx, groupNames[group])))
	}, func(w *world) reply {
		if sp := w.space(space); len(sp.offsets(group)) > 0 {
			w.promise()
			for _, t := range sp.topics {
				for i := range t.partitions {
					t.partitions[i].committed[group] = 0
				}
			}
		}
		return reply{}
	})
}

// unlessNotFound serves a model in which a group is no more than its offsets.
func unlessNotFound(err error) error {
	if errors.Is(err, api.ErrNotFound) {
		return nil
	}
	return err
}

func (sp *space) offsets(group int) api.Offsets {
	offsets := api.Offsets{}
	for _, t := range sp.topics {
		for i, p := range t.partitions {
			if p.committed[group] == 0 {
				continue
			}
			if offsets[t.name] == nil {
				offsets[t.name] = map[int]int64{}
			}
			offsets[t.name][i] = p.committed[group] - 1
		}
	}
	return offsets
}

func (v *view) checkGroups(sp *space) error {
	for group, name := range groupNames {
		got, err := v.Group(name).Offsets(v.ctx)
		if unlessNotFound(err) != nil {
			return err
		}
		if want := sp.offsets(group); len(got)+len(want) > 0 && fmt.Sprint(got) != fmt.Sprint(want) {
			return fmt.Errorf("group %s has the offsets %v, and the model %v", name, got, want)
		}
	}
	return nil
}
