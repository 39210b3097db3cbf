package wide

import (
	"context"
	"errors"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// topic is a created topic of a wide namespace. Its settings are changed in its first slice.
type topic struct {
	name string
	in   Namespace
}

// TopicNamed returns one that need not exist.
func (n Namespace) TopicNamed(name string) api.Topic { return topic{name, n} }

func (n Namespace) openedTopic(name string, err error) (api.Topic, error) {
	if err != nil {
		return nil, err
	}
	return topic{name, n}, nil
}

// CreateTopic implements [api.Broker].
func (n Namespace) CreateTopic(ctx context.Context, name string, config api.TopicConfig) (api.Topic, error) {
	_, err := n.Broker.CreateTopic(ctx, name, config)
	return n.openedTopic(name, err)
}

// EnsureTopic implements [api.Broker].
func (n Namespace) EnsureTopic(ctx context.Context, name string, config api.TopicConfig) (api.Topic, error) {
	_, err := n.Broker.EnsureTopic(ctx, name, config)
	return n.openedTopic(name, err)
}

// Topic implements [api.Broker].
func (n Namespace) Topic(ctx context.Context, name string) (api.Topic, error) {
	_, err := n.near().Topic(ctx, name)
	if lags(n.Home, err) {
		_, err = n.Broker.Topic(ctx, name)
	}
	return n.openedTopic(name, err)
}

func (t topic) at(index int) api.Topic { return t.in.At(index).SliceOfTopic(t.name) }

func (t topic) Name() string { return t.name }

func (t topic) Alter(ctx context.Context, change func(*api.TopicConfig) error) error {
	return t.at(0).Alter(ctx, change)
}

func (t topic) Info(ctx context.Context) (whole api.TopicInfo, _ error) {
	err := t.in.each(func(i int, _ Slice) error {
		own, err := t.at(i).Info(ctx)
		if i == 0 {
			whole = own
		}
		for p := i; p < min(len(own.Partitions), len(whole.Partitions)); p += t.in.Width {
			whole.Partitions[p] = own.Partitions[p]
		}
		if lags(i, err) {
			return nil
		}
		return err
	})
	if err != nil {
		return api.TopicInfo{}, err
	}
	return whole, nil
}

func (t topic) Publish(ctx context.Context, key, value []byte) (api.PublishResult, error) {
	m := api.Message{Topic: t.name, Key: key, Value: value}
	if key == nil { // it may go to any slice, or by key_level
		if _, err := t.in.Topic(ctx, t.name); err != nil {
			return api.PublishResult{}, err
		}
		return t.in.Publish(ctx, m)
	}
	index := slice.OfKey(key, t.in.Width)
	result, err := t.at(index).Publish(ctx, key, value)
	return result, t.in.blame(index, err)
}

func (t topic) Read(ctx context.Context, o api.ReadOptions) (api.ReadPage, error) {
	index := max(o.Partition, 0) % t.in.Width
	page, err := t.at(index).Read(ctx, o)
	return page, t.in.blame(index, err)
}

// Get asks every slice, since a producer may have chosen the partition by a rule of its own.
func (t topic) Get(ctx context.Context, key []byte) (newest api.Record, missing error) {
	found := false
	err := t.in.each(func(i int, _ Slice) error {
		r, err := t.at(i).Get(ctx, key)
		switch {
		case err == nil && (!found || r.Timestamp.After(newest.Timestamp)):
			newest, found = r, true
		case errors.Is(err, api.ErrNotFound) && i == slice.OfKey(key, t.in.Width):
			missing = err
		case !errors.Is(err, api.ErrNotFound):
			return err
		}
		return nil
	})
	if err != nil {
		return api.Record{}, err
	}
	switch {
	case !found:
		return api.Record{}, missing
	case newest.Value == nil:
		return api.Record{}, ErrTombstone(t.name, &newest)
	}
	return newest, nil
}

// ErrTombstone is what Get makes of one. A slice returns the tombstone itself.
func ErrTombstone(topic string, r *api.Record) error {
	return api.ErrNotFound.Withf("key %.256q of topic %q has been deleted, by the tombstone at offset %d of partition %d", r.Key, topic, r.Offset, r.Partition)
}
