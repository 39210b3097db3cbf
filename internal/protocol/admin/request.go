package admin

import (
	"context"

	"github.com/fanlog/fanlog/api"
)

// Request is what a door hands to a call, beside its argument.
type Request struct {
	Ctx context.Context
	// Broker is the namespace, as the caller may use it.
	Broker api.Broker
	Host   Host
	// Names are those that the call is about.
	Names []string
	// Number reads a name that must be a number, or for a version may be "latest".
	Number func(what, name string) (int, error)
	// DescribeRole fills in a role's defaults.
	DescribeRole func(api.Role) (api.Role, error)

	// OnlyCreate keeps a call that creates or replaces from replacing.
	OnlyCreate bool
	// Created is set by such a call.
	Created bool
	// Tag is set by a call that reads what another replaces whole. That one refuses unless IfMatch is empty or has the tag.
	Tag, IfMatch string
}

// Host is what calls need of the broker behind the doors.
type Host interface {
	// Provisional marks a read that only leads up to a commit, or to a confirmed read.
	Provisional(context.Context) context.Context
	QueueDefaults() api.QueueConfig
	TopicDefaults() api.TopicConfig
}

// name returns the first name, or "" if there is none.
func (r *Request) name() string {
	if len(r.Names) == 0 {
		return ""
	}
	return r.Names[0]
}

func (r *Request) accounts() api.Accounts { return r.Broker.Accounts() }
func (r *Request) cluster() api.Cluster   { return r.Broker.Cluster() }
func (r *Request) group() api.Group       { return r.Broker.Group(r.name()) }
func (r *Request) schemas() api.Schemas   { return r.Broker.Schemas() }

// onQueue hands run the queue that the request names.
func onQueue[Arg, Value any](run func(*Request, api.Queue, Arg) (Value, error)) func(*Request, Arg) (Value, error) {
	return opening(api.Broker.Queue, run)
}

// onTopic hands run the topic that the request names.
func onTopic[Arg, Value any](run func(*Request, api.Topic, Arg) (Value, error)) func(*Request, Arg) (Value, error) {
	return opening(api.Broker.Topic, run)
}

func opening[T, Arg, Value any](
	open func(api.Broker, context.Context, string) (T, error), run func(*Request, T, Arg) (Value, error),
) func(*Request, Arg) (Value, error) {
	return func(r *Request, arg Arg) (value Value, err error) {
		subject, err := open(r.Broker, r.Host.Provisional(r.Ctx), r.name())
		if err != nil {
			return value, err
		}
		return run(r, subject, arg)
	}
}

// done ends a call that has no answer.
func done(err error) (Nothing, error) { return Nothing{}, err }

// making runs a call that makes a queue or a topic, which cannot be sent as its answer.
func making[T, Config any](create func(api.Broker, context.Context, string, Config) (T, error)) func(*Request, Config) (Nothing, error) {
	return func(r *Request, config Config) (Nothing, error) {
		_, err := create(r.Broker, r.Ctx, r.name(), config)
		return done(err)
	}
}
