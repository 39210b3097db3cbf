package access

import "github.com/fanlog/fanlog/api"

// Check judges one action by its name alone. Without a name, it asks whether the role has the right for any.
func (r *Rights) Check(action api.Action, name string) error {
	c := &r.config
	var check func(name string) error
	var hasAny bool
	switch action {
	case api.ActionEnter:
		return nil // the caller has checked the namespace, as for any action
	case api.ActionAdminister:
		return r.Administer("administer the broker")
	case api.ActionMonitor:
		hasAny, name = c.Monitor, ""
	case api.ActionPublish:
		check, hasAny = r.Publish, allowsAny(c.Publish)
	case api.ActionSubscribe:
		check, hasAny = func(filter string) error { return r.Subscribe([]string{filter}, api.SyntaxAuto) }, allowsAny(c.Subscribe)
	case api.ActionReadTopic:
		check, hasAny = r.ReadLog, allowsAny(c.Subscribe)
	case api.ActionConsume:
		check, hasAny = r.ConsumeQueue, len(c.Consume)+len(c.Queues) > 0
	case api.ActionManageQueue:
		check, hasAny = r.UseQueue, len(c.Queues) > 0
	case api.ActionUseGroup:
		check, hasAny = r.UseGroup, len(c.Groups) > 0
	case api.ActionCreateTopic:
		check, hasAny = r.CreateTopic, len(c.CreateTopics)+len(c.ManageTopics) > 0
	case api.ActionManageTopic:
		check, hasAny = r.ManageTopic, len(c.ManageTopics) > 0
	case api.ActionDeclareExchange:
		check, hasAny = r.DeclareExchange, len(c.Exchanges.Declare) > 0
	case api.ActionPublishExchange:
		check, hasAny = r.PublishExchange, len(c.Exchanges.Publish) > 0
	case api.ActionBindExchange:
		check, hasAny = r.BindExchange, len(c.Exchanges.Bind) > 0
	default:
		return api.ErrInvalid.Withf("action cannot be %.64q: use enter, publish, subscribe, consume, manage_queue, use_group, read_topic, create_topic, "+
			"manage_topic, declare_exchange, publish_exchange, bind_exchange, monitor or administer", action)
	}
	switch {
	case name != "":
		return check(name)
	case hasAny || r.IsAdmin():
		return nil
	}
	return api.ErrForbidden.Withf("role %q has no right to %s: have an admin give it one", r.name, action)
}

func allowsAny(rule api.Rule) bool { return rule.Default == api.Allow || len(rule.Except) > 0 }
