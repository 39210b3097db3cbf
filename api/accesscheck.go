package api

// Action is something that a role may or may not do.
type Action string

// The actions, each with what its name is.
const (
	ActionEnter           Action = "enter"            // none: the namespace of the query
	ActionPublish         Action = "publish"          // a topic
	ActionSubscribe       Action = "subscribe"        // a filter
	ActionConsume         Action = "consume"          // a queue
	ActionManageQueue     Action = "manage_queue"     // a queue
	ActionUseGroup        Action = "use_group"        // a group
	ActionReadTopic       Action = "read_topic"       // a created topic
	ActionCreateTopic     Action = "create_topic"     // a topic
	ActionManageTopic     Action = "manage_topic"     // a topic, or a schema's subject
	ActionDeclareExchange Action = "declare_exchange" // an exchange
	ActionPublishExchange Action = "publish_exchange" // an exchange
	ActionBindExchange    Action = "bind_exchange"    // an exchange
	ActionMonitor         Action = "monitor"          // none
	ActionAdminister      Action = "administer"       // none
)

// AccessQuery asks what a role may do, without doing it.
type AccessQuery struct {
	// Role is the caller's own unless it is given, which takes an admin. User and Client then stand for $user and $client.
	Role, User, Client string
	// Namespace is [DefaultNamespace] unless it is given.
	Namespace string
	// Checks holds up to 100.
	Checks []AccessCheck
}

// AccessCheck is one question. Without a Name, it asks whether the role has the right for any name at all.
type AccessCheck struct {
	Action Action
	Name   string
}

// AccessReport answers an [AccessQuery].
type AccessReport struct {
	// Results has one for each check.
	Results []AccessResult
	// Home is the namespace that a client of the role gets if it names none.
	Home string
}

// AccessResult is what the broker would answer.
type AccessResult struct {
	Allowed bool
	// Reason is the refusal, which names the rule.
	Reason string
}
