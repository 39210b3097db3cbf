package resp

import (
	"maps"
	"slices"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/route"
)

// census counts the connections on each channel and pattern, for PUBSUB.
type census struct {
	mu     sync.Mutex
	counts [interests]map[string]int
}

func (s *census) add(by interest, name string, delta int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts[by] == nil {
		s.counts[by] = map[string]int{}
	}
	s.counts[by][name] += delta
	if s.counts[by][name] == 0 {
		delete(s.counts[by], name)
	}
}

func (s *census) subscribers(channel string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[byChannel][channel]
}

func (s *census) patterns() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.counts[byPattern])
}

// channels returns those that have a subscriber and match a pattern, sorted.
func (s *census) channels(pattern string, limits api.Limits) ([]string, error) {
	spec := route.Spec{Filters: []string{pattern}, Syntax: route.SyntaxGlob, AllowGlob: true}
	if err := spec.Check(limits); err != nil {
		return nil, err
	}
	selector, err := route.Compile(spec)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	names := slices.Collect(maps.Keys(s.counts[byChannel]))
	s.mu.Unlock()
	names = slices.DeleteFunc(names, func(name string) bool { return !selector.MatchesTopic(name) })
	slices.Sort(names)
	return names, nil
}
