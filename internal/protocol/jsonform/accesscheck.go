package jsonform

import "github.com/fanlog/fanlog/api"

// AccessQuery is the shape of [api.AccessQuery].
type AccessQuery struct {
	Role      string        `json:"role,omitempty" doc:"For admins. By default it is the caller's own."`
	User      string        `json:"user,omitempty" doc:"With a role, what $user stands for."`
	Client    string        `json:"client,omitempty" doc:"With a role, what $client stands for."`
	Namespace string        `json:"namespace,omitempty" doc:"The default one by default."`
	Checks    []AccessCheck `json:"checks,omitempty" doc:"Up to 100."`
}

// AccessCheck is the shape of [api.AccessCheck].
type AccessCheck struct {
	Action api.Action `json:"action" enum:"enter,publish,subscribe,consume,manage_queue,use_group,read_topic,create_topic,manage_topic,declare_exchange,publish_exchange,bind_exchange,monitor,administer"`
	Name   string     `json:"name,omitempty" doc:"Without it, the question is whether the role has the right for any name at all."`
}

// AccessReport is the shape of [api.AccessReport].
type AccessReport struct {
	Results []AccessResult `json:"results" doc:"One for each check."`
	Home    string         `json:"home" doc:"The namespace that a client of the role gets if it names none."`
}

// AccessResult is the shape of [api.AccessResult].
type AccessResult struct {
	Allowed bool   `json:"allowed"`
	Reason  string `json:"reason,omitempty" doc:"The refusal, which names the rule."`
}
