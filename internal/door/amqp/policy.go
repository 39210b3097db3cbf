package amqp

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	"github.com/fanlog/fanlog/internal/protocol/amqpform"
)

// policy is one of RabbitMQ's, as it exports them. The broker has none, so it becomes settings of the queues that it matches.
type policy struct {
	Name, Vhost, Pattern string
	ApplyTo              string `json:"apply-to"`
	Priority             int
	Definition           exportedArguments

	matches func(name string) bool
}

// policyKeys are those that stand for an argument, whose name has "x-" before theirs. Of two numbers,
// RabbitMQ takes the lower; otherwise the argument beats the policy.
var policyKeys = []string{
	"message-ttl", "expires", "max-length", "max-length-bytes", "delivery-limit", "overflow", "dead-letter-exchange", "dead-letter-routing-key",
}

// exclusion is the start of a pattern such as "^(?!amq\.).*", which package regexp cannot read.
var exclusion = regexp.MustCompile(`^\^\(\?!([^()]*)\)(.*)$`)

func compilePattern(pattern string) (matches func(name string) bool, _ error) {
	parts := exclusion.FindStringSubmatch(pattern)
	if parts == nil {
		whole, err := regexp.Compile(pattern)
		return whole.MatchString, err
	}
	excluded, err := regexp.Compile("^(?:" + parts[1] + ")")
	rest, restErr := regexp.Compile("^" + parts[2])
	return func(name string) bool { return !excluded.MatchString(name) && rest.MatchString(name) }, cmp.Or(err, restErr)
}

// takePolicies keeps them with the highest priority first, and tells of what in them is lost.
func (t *translator) takePolicies(policies []policy) {
	for _, p := range policies {
		r := resource{"policy", p.Name, p.Vhost}
		matches, err := compilePattern(p.Pattern)
		if err != nil {
			t.leave("%v: its pattern cannot be read here (%v)", r, err)
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(p.Definition)) {
			_, isScalar := amqpform.Scalar(p.Definition[key])
			switch {
			case key == argumentAlternate:
				t.leave("'%s' of %v: an exchange gets one only as an argument, which its clients must then declare", key, r)
			case !isScalar || !slices.Contains(policyKeys, key):
				t.leave("'%s' of %v: it has no meaning here", key, r)
			default:
				continue
			}
			delete(p.Definition, key)
		}
		p.matches = matches
		t.policies = append(t.policies, p)
	}
	slices.SortStableFunc(t.policies, func(a, b policy) int { return cmp.Compare(b.Priority, a.Priority) })
}

// withPolicy adds to a queue's arguments those that its one policy stands for.
func (t *translator) withPolicy(queue resource, queueType string, arguments amqpform.Table) amqpform.Table {
	i := slices.IndexFunc(t.policies, func(p policy) bool {
		return p.Vhost == queue.vhost && slices.Contains([]string{"", "all", "queues", queueType + "_queues"}, p.ApplyTo) && p.matches(queue.name)
	})
	if i < 0 {
		return arguments
	}
	for key, value := range t.policies[i].Definition {
		offered, _ := amqpform.Scalar(value)
		own, given := arguments.Get("x-" + key)
		a, isNumber := offered.Int()
		b, _ := own.Int()
		if (!given || (isNumber && a < b)) && (key != "delivery-limit" || queueType == "quorum") {
			arguments = arguments.With("x-"+key, offered)
		}
	}
	if _, hasExchange := arguments.Get(argumentDeadExchange); !hasExchange {
		arguments = arguments.Without(argumentDeadKey)
	}
	return arguments
}
