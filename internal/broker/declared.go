package broker

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/access"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/shard"
)

// Declared returns what [Broker.SetDeclared] was last given, or nil.
func (b *Broker) Declared(ctx context.Context) (value []byte, err error) {
	err = b.shard.Read(ctx, func(v shard.View) error {
		value = v.Declared()
		return nil
	})
	return value, err
}

// SetDeclared replaces that value, durably and on every node.
func (b *Broker) SetDeclared(ctx context.Context, value []byte) error {
	return b.shard.Do(ctx, &machine.SetDeclaredOp{Value: value})
}

// marksAtOnce bounds the objects that one hold of the lock marks or looks at.
const marksAtOnce = 1024

// Mark implements [declare.Broker].
func (d declarer) Mark(ctx context.Context, objects []machine.Object) error {
	return d.byShard(objects, func(to Callee, some []machine.Object, _ []int) error {
		return failure(callMark.in(ctx, to, d.Guard(d.who, ""), some))
	})
}

// Unmarked implements [declare.Broker].
func (d declarer) Unmarked(ctx context.Context, objects []machine.Object) ([]bool, error) {
	unmarked := make([]bool, len(objects))
	return unmarked, d.byShard(objects, func(to Callee, some []machine.Object, places []int) error {
		found, err := callUnmarked.in(ctx, to, d.Guard(d.who, ""), some)
		for i := range found {
			unmarked[places[i]] = found[i]
		}
		return err
	})
}

// byShard gives use some objects of one shard at a time, with their places in the list.
func (d declarer) byShard(objects []machine.Object, use func(to Callee, some []machine.Object, places []int) error) error {
	placesIn := map[ShardID][]int{}
	for place, o := range objects {
		id := RootShard
		if o.Namespace != "" {
			id, _ = d.Locate(o.Namespace)
		}
		placesIn[id] = append(placesIn[id], place)
	}
	for _, id := range slices.Sorted(maps.Keys(placesIn)) {
		for places := range slices.Chunk(placesIn[id], marksAtOnce) {
			some := make([]machine.Object, len(places))
			for i, place := range places {
				some[i] = objects[place]
			}
			if err := use(Callee{Shard: id}, some, places); err != nil {
				return err
			}
		}
	}
	return nil
}

// ResolveBinding returns a binding as it is stored, or why it is invalid.
func (d declarer) ResolveBinding(exchange string, b api.Binding) (machine.Binding, error) {
	return resolveBinding(exchange, b, d.options.Limits)
}

// ResolveQueue returns the settings that altering a queue would give it, or why they are invalid.
func (b *Broker) ResolveQueue(from, to api.QueueConfig) (api.QueueConfig, error) {
	to.Push = setting.KeepSecrets(from.Push, to.Push)
	to, err := b.resolveQueue(to, setting.Queue.KeepOff(b.options.QueueDefaults, &from))
	return to, cmp.Or(err, setting.CheckWideChange(&from, &to, b.Slice().Width))
}

// ResolveTopic is [Broker.ResolveQueue] for a topic.
func (b *Broker) ResolveTopic(name string, from, to api.TopicConfig) (api.TopicConfig, error) {
	defaults, limits := setting.Topic.KeepOff(b.options.TopicDefaults, &from), b.options.Limits
	defaults.KeyLevel = 0
	limits.Partitions = max(limits.Partitions, from.Partitions)
	to, err := b.resolveTopic(to, defaults, limits)
	if err == nil && to.Partitions < from.Partitions {
		err = api.ErrInvalid.Withf("topic %q has %s, and cannot shrink to %d: create a new topic for fewer", name, plural.Count(from.Partitions, "partition"), to.Partitions)
	}
	return to, err
}

// PasswordHash returns a user's, which is empty if there is no such user or password.
func (b *Broker) PasswordHash(user string) access.Hash {
	if u := b.auth.User(user); u != nil {
		return u.Password().Hash
	}
	return ""
}

// DeletePassword takes a user's away, and ends the logins that were made with it.
func (d declarer) DeletePassword(ctx context.Context, user string) error {
	ctx = d.audit(ctx, d.who, api.AuditEvent{Action: "user.set", Name: user, Detail: "no password"})
	return d.accounts.change(ctx, &machine.DeletePasswordOp{User: user})
}
