package queue

import (
	"maps"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// maxSharedConfigs bounds how many are remembered for queues yet to come.
const maxSharedConfigs = 256

// Whole returns all that the queue was configured with, and shares its memory.
func (q *Queue) Whole() api.QueueConfig {
	c := *q.Config
	c.Filters, c.MatchHeaders = q.Filters, q.matchHeaders
	return c
}

// adopt is the opposite of Whole.
func (q *Queue) adopt(c api.QueueConfig) {
	q.Filters, q.matchHeaders = c.Filters, c.MatchHeaders
	c.Filters, c.MatchHeaders, c.Since = nil, nil, time.Time{}
	q.Config, q.pace = q.store.share(c), nil
	if c.Rate != "" {
		if pace, err := setting.PaceOf(&c); err == nil { // it was checked when it was set
			q.pace = new(pace.Share(q.store.Slice))
		}
	}
	if c.FairBy != "" && q.fairness == nil {
		q.fairness = &fairness{generation: 1}
	}
}

// share returns one copy for all settings that are stored alike.
func (s *Store) share(config api.QueueConfig) *api.QueueConfig {
	stored := codec.Encode(make([]byte, 0, 128), func(c *codec.Coder) { CodeConfig(c, &config) })
	if shared := s.configs[string(stored)]; shared != nil {
		return shared
	}
	if s.configs == nil || len(s.configs) == maxSharedConfigs {
		s.configs = map[string]*api.QueueConfig{}
	}
	s.configs[string(stored)] = &config
	return &config
}

// CodeConfig lists the stored fields of a queue's settings.
func CodeConfig(c *codec.Coder, q *api.QueueConfig) {
	codec.Nested(c, func(c *codec.Coder) {
		codec.Slice(c, &q.Filters, codec.String)
		codec.String(c, &q.Syntax)
		codeHeaderMatch(c, &q.MatchHeaders)
		codec.String(c, &q.ExcludeFrom)
		codec.String(c, &q.Kind)
		codec.String(c, &q.Access)
		codec.String(c, &q.Order)
		codec.String(c, &q.OnFailure)
		codec.String(c, &q.Overflow)
		for _, d := range []*time.Duration{&q.Lease, &q.Grace, &q.Backoff.Initial, &q.Backoff.Max, &q.TTL, &q.ExpiresAfter} {
			codec.Int(c, d)
		}
		codec.Int(c, &q.MaxAttempts)
		codec.Int(c, &q.MaxActive)
		codec.Int(c, &q.KeepCompleted)
		codec.Int(c, &q.MaxMessages)
		codec.Int(c, &q.MaxBytes)
		codec.Since(c, format.V2, func(c *codec.Coder) {
			codec.String(c, &q.DeadLetter.Queue)
			codec.String(c, &q.DeadLetter.Topic)
			codec.Slice(c, &q.DeadLetter.On, codec.String)
			codec.String(c, &q.Rate)
			codec.Int(c, &q.Burst)
			codec.String(c, &q.FairBy)
			codec.Int(c, &q.MaxActiveEach)
			codePush(c, &q.Push)
			codec.String(c, &q.DeadLetter.Exchange)
			codec.Int(c, &q.MaxPriority)
			if q.Kind == api.KindClassic {
				c.Needs(format.V2)
			}
			codec.String(c, &q.Where)
		})
	})
}

func codePush(c *codec.Coder, p *api.Push) {
	codec.String(c, &p.URL)
	codec.String(c, &p.Secret)
	codec.Int(c, &p.Concurrency)
	codec.Int(c, &p.Timeout)
	names := slices.Sorted(maps.Keys(p.Headers))
	codec.Slice(c, &names, codec.String)
	if c.Reading() && len(names) > 0 {
		p.Headers = make(map[string]string, len(names))
	}
	for _, name := range names {
		value := p.Headers[name]
		codec.String(c, &value)
		if c.Reading() {
			p.Headers[name] = value
		}
	}
}

func codeHeaderMatch(c *codec.Coder, match *api.HeaderMatch) {
	names := slices.Sorted(maps.Keys(*match))
	codec.Slice(c, &names, codec.String)
	if c.Reading() && len(names) > 0 {
		*match = make(api.HeaderMatch, len(names))
	}
	for _, name := range names {
		values := (*match)[name]
		codec.Slice(c, &values, codec.String)
		if c.Reading() {
			(*match)[name] = values
		}
	}
}
