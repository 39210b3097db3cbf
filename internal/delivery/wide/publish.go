package wide

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/cause"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// Messages that could go anywhere keep to one slice for so many, or for so long, so that they share its commits.
const (
	stickyMessages = 1024
	stickyTime     = 10 * time.Millisecond
)

// sticky is the slice that they go to.
type sticky struct {
	turn, messages int
	since          time.Time
}

// Part is the messages of a publish that go to one slice.
type Part struct {
	Slice    int
	Messages []api.Message
	// places has that of each message in the publish, or is nil if they are all of it.
	places []int
}

// Split deals messages to their slices. Those that could go anywhere stay with the others if that keeps
// them all together, and else go where anywhere says. KeyLevel returns that of a created topic.
func Split(messages []api.Message, width int, keyLevel func(topic string) int, anywhere func(count int) int) []Part {
	owners, counts := make([]int16, len(messages)), make([]int, width)
	loose, used, last := 0, 0, 0
	level, levelOf := 0, "/"
	for i := range messages {
		m := &messages[i]
		if first, _, _ := strings.Cut(m.Topic, "/"); m.Key == nil && first != levelOf {
			level, levelOf = keyLevel(first), first
		}
		owner := slice.OfMessage(m, level, width)
		owners[i] = int16(owner)
		if owner == slice.Any {
			loose++
			continue
		}
		if counts[owner] == 0 {
			used++
		}
		counts[owner], last = counts[owner]+1, owner
	}
	if used != 1 && loose > 0 {
		last = anywhere(loose)
	}
	if used <= 1 {
		return []Part{{Slice: last, Messages: messages}}
	}
	counts[last] += loose
	parts := make([]Part, width)
	for i, count := range counts {
		parts[i] = Part{i, make([]api.Message, 0, count), make([]int, 0, count)}
	}
	for place, owner := range owners {
		p := &parts[last]
		if owner != slice.Any {
			p = &parts[owner]
		}
		p.Messages, p.places = append(p.Messages, messages[place]), append(p.places, place)
	}
	return slices.DeleteFunc(parts, func(p Part) bool { return len(p.Messages) == 0 })
}

// Scatter sends all parts of a publish at once, and gathers their results. If some are
// stored and others are not, the error is an [api.ErrOutcomeUnknown] that says which.
func Scatter(ctx context.Context, parts []Part, send func(context.Context, Part) ([]api.PublishResult, error)) ([]api.PublishResult, error) {
	if len(parts) == 1 {
		return send(ctx, parts[0])
	}
	count := 0
	for _, p := range parts {
		count += len(p.places)
	}
	results := make([]api.PublishResult, count)
	errs := together(ctx, len(parts), func(ctx context.Context, i int) error {
		own, err := send(ctx, parts[i])
		for j, result := range own {
			results[parts[i].places[j]] = result
		}
		return err
	})
	if cmp.Or(errs...) == nil {
		return results, nil
	}
	var stored []int
	var failure error
	for i, err := range errs {
		if err == nil {
			stored = append(stored, parts[i].places...)
			continue
		}
		if partial, ok := errors.AsType[*api.Error](err); ok {
			for _, j := range partial.Stored {
				stored = append(stored, parts[i].places[j])
			}
		}
		if failure == nil || errors.Is(err, api.ErrOutcomeUnknown) {
			failure = parts[i].renumber(err, count)
		}
	}
	if stored == nil {
		return nil, failure
	}
	partial := api.ErrOutcomeUnknown.Withf("the batch spans shards, and only %d of its %d messages are known to be published, which \"stored\" lists: %v", len(stored), count, failure)
	slices.Sort(stored)
	partial.Stored = stored
	return nil, cause.Tag(contextErrorOf(failure), partial)
}

// contextErrorOf keeps of a part's error only what cannot be taken for a refusal of the whole.
func contextErrorOf(err error) error {
	for _, kind := range []error{context.Canceled, context.DeadlineExceeded, api.ErrClosed} {
		if errors.Is(err, kind) {
			return kind
		}
	}
	return api.ErrOutcomeUnknown
}

// renumber has a refusal of one of the part's messages name its place in the whole batch.
func (p Part) renumber(err error, count int) error {
	const form = "message %d of %d: "
	refusal, bare := err.(*api.Error) //nolint:errorlint // only a bare refusal can be reworded
	var number, of int
	if _, unnumbered := fmt.Sscanf(err.Error(), form, &number, &of); !bare || unnumbered != nil || number < 1 || number > len(p.places) {
		return err
	}
	reworded := *refusal
	reworded.Message = fmt.Sprintf(form, p.places[number-1]+1, count) + strings.TrimPrefix(refusal.Message, fmt.Sprintf(form, number, of))
	return &reworded
}

// Publish implements [api.Broker].
func (n Namespace) Publish(ctx context.Context, m api.Message) (api.PublishResult, error) {
	results, err := n.PublishBatch(ctx, []api.Message{m})
	if err != nil {
		return api.PublishResult{}, err
	}
	return results[0], nil
}

// PublishBatch implements [api.Broker].
func (n Namespace) PublishBatch(ctx context.Context, messages []api.Message) ([]api.PublishResult, error) {
	return n.publish(ctx, messages, true)
}

func (n Namespace) publish(ctx context.Context, messages []api.Message, mayLearn bool) ([]api.PublishResult, error) {
	parts := Split(messages, n.Width, n.keyLevel, n.anywhere)
	if err := n.checkWhole(ctx, messages, parts); err != nil {
		return nil, err
	}
	return Scatter(ctx, parts, func(ctx context.Context, p Part) ([]api.PublishResult, error) {
		results, err := n.At(p.Slice).PublishBatch(ctx, p.Messages)
		if errors.Is(err, slice.ErrMisplaced) {
			if err := n.learnKeyLevels(ctx, p, mayLearn); err != nil {
				return nil, err
			}
			return n.publish(ctx, p.Messages, false)
		}
		if lacksRoom(err) && !slices.ContainsFunc(p.Messages, n.isPlaced) {
			return n.publishElsewhere(ctx, p, err)
		}
		return results, n.blame(p.Slice, err)
	})
}

// checkWhole keeps a bad message from leaving the other parts of its batch stored.
func (n Namespace) checkWhole(ctx context.Context, messages []api.Message, parts []Part) error {
	if len(parts) == 1 {
		return nil
	}
	if near, can := n.near().(Checker); can {
		if err := near.CheckPublish(ctx, messages...); !api.IsTransient(err) {
			return err
		}
	}
	return nil
}

// lacksRoom reports a refusal that changed nothing, and that another slice might not make.
func lacksRoom(err error) bool {
	return err != nil && !errors.Is(err, api.ErrOutcomeUnknown) &&
		slices.ContainsFunc([]error{api.ErrQueueFull, api.ErrQuotaExceeded, api.ErrDiskFull, api.ErrDamaged, api.ErrUnavailable}, func(kind error) bool { return errors.Is(err, kind) })
}

func (n Namespace) isPlaced(m api.Message) bool { return n.sliceOf(&m) != slice.Any }

func (n Namespace) sliceOf(m *api.Message) int {
	first, _, _ := strings.Cut(m.Topic, "/")
	return slice.OfMessage(m, n.keyLevel(first), n.Width)
}

// publishElsewhere tries the other slices, so that such messages have the whole of a limit, and outlive a shard.
func (n Namespace) publishElsewhere(ctx context.Context, p Part, refusal error) ([]api.PublishResult, error) {
	for step := 1; step < n.Width && ctx.Err() == nil; step++ {
		other := (p.Slice + step) % n.Width
		if results, err := n.At(other).PublishBatch(ctx, p.Messages); !lacksRoom(err) {
			return results, n.blame(other, err)
		}
	}
	return nil, n.blame(p.Slice, refusal)
}

func (s Slices) anywhere(count int) int {
	if s.Home >= 0 {
		return s.Home
	}
	s.Memory.mu.Lock()
	defer s.Memory.mu.Unlock()
	if len(s.Memory.sticky) == maxRemembered {
		clear(s.Memory.sticky)
	}
	at := s.Memory.sticky[s.Name]
	if at == nil {
		at = &sticky{turn: rand.N(s.Width)}
		s.Memory.sticky[strings.Clone(s.Name)] = at
	}
	if now := time.Now(); at.messages >= stickyMessages || now.Sub(at.since) >= stickyTime {
		*at = sticky{turn: at.turn + 1, since: now}
	}
	at.messages += count
	return at.turn % s.Width
}

// A message without a key may get one from its topic's key_level. That is looked up once a slice has refused one.

type topicName struct{ namespace, topic string }

func (s Slices) keyLevel(topic string) int {
	s.Memory.mu.Lock()
	defer s.Memory.mu.Unlock()
	return s.Memory.keyLevels[topicName{s.Name, topic}]
}

func (n Namespace) learnKeyLevels(ctx context.Context, refused Part, allowed bool) error {
	if !allowed {
		return api.ErrUnavailable.Withf("the shards of namespace %q do not agree yet on a topic's key_level: try again", n.Name)
	}
	asked := map[string]bool{}
	for i := range refused.Messages {
		m := &refused.Messages[i]
		first, _, _ := strings.Cut(m.Topic, "/")
		if m.Key != nil || m.Queue != "" || asked[first] {
			continue
		}
		asked[first] = true
		var info api.TopicInfo
		t, err := n.At(refused.Slice).Topic(ctx, first)
		if err == nil {
			info, err = t.Info(ctx)
		}
		if api.IsTransient(err) { // any other says that no such topic has been created
			return err
		}
		n.Memory.noteKeyLevel(topicName{strings.Clone(n.Name), strings.Clone(first)}, info.Config.KeyLevel)
	}
	return nil
}

func (m *Memory) noteKeyLevel(name topicName, level int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.keyLevels) == maxRemembered {
		clear(m.keyLevels)
	}
	m.keyLevels[name] = level
	if level == 0 {
		delete(m.keyLevels, name)
	}
}

// Request implements [api.Broker]. The message's slice waits for the reply, whose address leads there.
func (n Namespace) Request(ctx context.Context, m api.Message) (api.Record, error) {
	for mayLearn := true; ; mayLearn = false {
		p := Split([]api.Message{m}, n.Width, n.keyLevel, n.anywhere)[0]
		reply, err := n.At(p.Slice).Request(ctx, m)
		if !errors.Is(err, slice.ErrMisplaced) {
			return reply, n.blame(p.Slice, err)
		}
		if err := n.learnKeyLevels(ctx, p, mayLearn); err != nil {
			return reply, err
		}
	}
}
