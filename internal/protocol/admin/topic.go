package admin

import (
	"cmp"
	"fmt"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/loss"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

// The calls on created topics.
var (
	ListTopics = declareList[jsonform.TopicList]("listTopics", "List the created topics",
		"GET /topics", "FL.TOPIC.LIST namespace [page]",
		func(r *Request, page api.Page) ([]string, error) { return r.Broker.Topics(r.Ctx, page) }, itself)

	ShowTopic = declare[Nothing, jsonform.TopicInfo]("showTopic", "Describe a topic",
		"GET /topics/{topic}", "FL.TOPIC.INFO namespace topic",
		onTopic(func(r *Request, t api.Topic, _ Nothing) (api.TopicInfo, error) { return t.Info(r.Ctx) }))

	GetKey = declare[Nothing, jsonform.Record]("getKey", "Get a key's latest message in a compacted topic",
		"GET /topics/{topic}/keys/{key...}", "FL.TOPIC.GET namespace topic key",
		onTopic(func(r *Request, t api.Topic, _ Nothing) (api.Record, error) { return t.Get(r.Ctx, []byte(r.Names[1])) }))

	CreateTopic = declareRESP[jsonform.TopicConfig, Nothing]("FL.TOPIC.CREATE namespace topic [settings]", making(api.Broker.CreateTopic))

	EnsureTopic = declareRESP[jsonform.TopicConfig, Nothing]("FL.TOPIC.ENSURE namespace topic [settings]", making(api.Broker.EnsureTopic))

	AlterTopic = declareRESP[jsonform.TopicConfig, Nothing]("FL.TOPIC.ALTER namespace topic changes",
		onTopic(func(r *Request, t api.Topic, changes jsonform.TopicConfig) (Nothing, error) {
			return done(t.Alter(r.Ctx, changes.Apply))
		}))

	PostTopic = declareHTTP[jsonform.NewTopic, jsonform.TopicInfo]("createTopic", "Give a topic a partitioned log",
		"POST /topics", postTopic, Creates)

	PatchTopic = declareHTTP[jsonform.TopicChange, jsonform.TopicInfo]("alterTopic", "Change some of a topic's settings",
		"PATCH /topics/{topic}", onTopic(patchTopic))

	AlterTopicIf = declareHTTP[jsonform.TopicAlteration, jsonform.TopicInfo]("alterTopicIf", "Change some of a topic's settings, on conditions",
		"POST /topics/{topic}/alter", onTopic(alterTopicIf))

	DeleteTopic = declare[jsonform.DeleteTopicOptions, Nothing]("deleteTopic", "Delete a topic and its log",
		"DELETE /topics/{topic}", "FL.TOPIC.DELETE namespace topic [options]",
		func(r *Request, options api.DeleteTopicOptions) (Nothing, error) {
			return done(r.Broker.DeleteTopic(r.Ctx, r.name(), options))
		})
)

func postTopic(r *Request, in jsonform.NewTopic) (info api.TopicInfo, err error) {
	config, err := in.API()
	if err != nil {
		return info, err
	}
	t, err := r.Broker.CreateTopic(r.Ctx, in.Name, config)
	if err != nil {
		return info, err
	}
	return t.Info(r.Ctx)
}

func patchTopic(r *Request, t api.Topic, changes jsonform.TopicChange) (out jsonform.TopicInfo, err error) {
	if changes.Name != "" && changes.Name != t.Name() {
		return out, api.ErrInvalid.Withf("name is %.200q, but the path has %q: leave out name, since a topic cannot be renamed", changes.Name, t.Name())
	}
	return alterTopicIf(r, t, jsonform.TopicAlteration{Set: changes.TopicConfig})
}

func alterTopicIf(r *Request, t api.Topic, in jsonform.TopicAlteration) (out jsonform.TopicInfo, err error) {
	var before, after int
	err = t.Alter(r.Ctx, func(config *api.TopicConfig) error {
		if err := checkExpected(setting.Topic, *config, in.Expected.Apply); err != nil {
			return err
		}
		before = config.Partitions
		err := in.Set.Apply(config)
		after = config.Partitions
		if err != nil || !in.IfLossless {
			return err
		}
		info, err := t.Info(r.Ctx)
		return cmp.Or(err, checkLossless(loss.OfTopic(info, *config)))
	})
	if err != nil {
		return out, err
	}
	info, err := t.Info(r.Ctx)
	out = jsonform.FromTopicInfo(info)
	if after > before {
		out.Warning = fmt.Sprintf("with %d partitions in place of %d, keys will move: a key's new messages may be read before its old ones", after, before)
	}
	return out, err
}
