package amqp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/usertext"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/amqpform"
)

// exported is the file that "rabbitmqctl export_definitions" and RabbitMQ's management page write.
type exported struct {
	Vhosts            []struct{ Name string }
	Queues, Exchanges []exportedResource
	Bindings          []exportedBinding
	Policies          []policy

	Users            []struct{ Name string }
	Permissions      []json.RawMessage
	TopicPermissions []json.RawMessage `json:"topic_permissions"`
	Parameters       []struct{ Component, Name string }
}

type exportedResource struct {
	Name, Vhost, Type string
	Durable, Internal bool
	AutoDelete        bool `json:"auto_delete"`
	Arguments         exportedArguments
}

type exportedBinding struct {
	Source, Vhost, Destination string
	DestinationType            string `json:"destination_type"`
	RoutingKey                 string `json:"routing_key"`
	Arguments                  exportedArguments
}

// exportedArguments may be written as an empty list, since Erlang has one value for both.
type exportedArguments api.Arguments

func (a *exportedArguments) UnmarshalJSON(data []byte) error {
	if strings.Trim(string(data), "[] \t\n") == "" {
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.UseNumber()
	if decoder.Decode((*api.Arguments)(a)) != nil {
		return api.ErrInvalid.Withf("%.64s is not an object of arguments: export the definitions again", data)
	}
	return nil
}

// translator makes definitions of an export.
type translator struct {
	api.Definitions
	leftOut []string
	// namespace is for the entries that name no virtual host, as in the export of a single one.
	namespace string
	policies  []policy
	// exchanges has the place of each in the definitions.
	exchanges map[resource]int
	queues    map[resource]bool
}

// TranslateDefinitions reads RabbitMQ's exported definitions. Each queue and exchange becomes what its declaration
// would make at this door, with the settings of its policy. LeftOut tells, in sentences, what has no counterpart.
func TranslateDefinitions(data []byte, namespace string) (_ api.Definitions, leftOut []string, _ error) {
	file, err := readExport(data)
	if err != nil {
		return api.Definitions{}, nil, err
	}
	t := translator{namespace: namespace, exchanges: map[resource]int{}, queues: map[resource]bool{}}
	vhosts := map[string]string{}
	for _, vhost := range file.Vhosts {
		name, ok := t.namespaceOf(vhost.Name)
		switch other, taken := vhosts[name]; {
		case !ok:
			t.leave(`vhost '%s' and all that is in it: a namespace's name has only letters, digits, "-", "_" and "."`, vhost.Name)
		case taken:
			return api.Definitions{}, nil, api.ErrInvalid.Withf("the vhosts '%s' and '%s' would both be the namespace %q: rename one in the file", other, vhost.Name, name)
		case name != api.DefaultNamespace:
			t.Namespaces = append(t.Namespaces, api.NamespaceDefinition{Name: name})
		}
		vhosts[name] = vhost.Name
	}
	t.takePolicies(file.Policies)
	for _, q := range file.Queues {
		if err := t.addQueue(q); err != nil {
			return api.Definitions{}, nil, err
		}
	}
	for _, x := range file.Exchanges {
		if err := t.addExchange(x); err != nil {
			return api.Definitions{}, nil, err
		}
	}
	for _, b := range file.Bindings {
		t.addBinding(b)
	}
	t.leaveTheRest(&file)
	return t.Definitions, t.leftOut, nil
}

func readExport(data []byte) (file exported, _ error) {
	text, badLine := usertext.File(data)
	if badLine > 0 {
		return file, api.ErrInvalid.Withf("line %d: this is not UTF-8: save the file as UTF-8", badLine)
	}
	err := json.Unmarshal([]byte(text), &file)
	lineAt := func(offset int64) int { return 1 + strings.Count(text[:min(int(offset), len(text))], "\n") }
	if malformed, ok := errors.AsType[*json.SyntaxError](err); ok {
		return file, api.ErrInvalid.Withf(`line %d: %v: give the JSON that "rabbitmqctl export_definitions" writes`, lineAt(malformed.Offset), err)
	}
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return file, api.ErrInvalid.Withf("line %d: %s cannot be a JSON %s: export the definitions again", lineAt(mistyped.Offset), cmp.Or(mistyped.Field, "the file"), mistyped.Value)
	}
	if err == nil && file.Vhosts == nil && file.Queues == nil && file.Exchanges == nil && file.Bindings == nil {
		err = api.ErrInvalid.Withf(`this has no vhosts, queues, exchanges or bindings: give the JSON that "rabbitmqctl export_definitions" writes`)
	}
	return file, err
}

func (t *translator) leave(format string, args ...any) {
	t.leftOut = append(t.leftOut, fmt.Sprintf(format, args...))
}

var plainVhost = regexp.MustCompile(`^/?[\w.-]*$`)

// namespaceOf goes by the same rule as a connection.
func (t *translator) namespaceOf(vhost string) (name string, ok bool) {
	if vhost == "" {
		return t.namespace, true
	}
	return cmp.Or(strings.TrimPrefix(vhost, "/"), api.DefaultNamespace), plainVhost.MatchString(vhost)
}

// admits reports whether an entry is to be translated, and tells of one whose virtual host is not.
func (t *translator) admits(r resource) (namespace string, ok bool) {
	namespace, ok = t.namespaceOf(r.vhost)
	if !ok {
		t.leave("%v: its vhost has no namespace", r)
	}
	return namespace, ok
}

func (t *translator) addQueue(q exportedResource) error {
	r := resource{"queue", q.Name, q.Vhost}
	namespace, ok := t.admits(r)
	queueType, _ := q.Arguments[argumentQueueType].(string)
	queueType = cmp.Or(queueType, q.Type, "classic")
	switch {
	case !ok:
		return nil
	case queueType == "stream":
		t.leave("%v: it is a stream, for which fanlog has created topics instead", r)
		return nil
	case strings.HasPrefix(q.Name, reservedPrefix):
		t.leave("%v: it is a server-named queue, which belongs to one client", r)
		return nil
	case queueType != "classic" && queueType != "quorum": // RabbitMQ may export "undefined"
		delete(q.Arguments, argumentQueueType)
		queueType = "classic"
	}
	declared, err := t.tableOf(r, q.Arguments, func(name string) bool {
		return slices.ContainsFunc(queueArguments, func(a argument) bool { return a.name == name })
	})
	if err != nil {
		return err
	}
	config, err := configOf(r, t.withPolicy(r, queueType, declared))
	if err != nil {
		return api.ErrInvalid.Withf("%v", err)
	}
	t.queues[r] = true
	t.Queues = append(t.Queues, api.QueueDefinition{
		Name: q.Name, Namespace: namespace, QueueConfig: config,
		AMQP: &api.AMQPDeclaration{Transient: !q.Durable, AutoDelete: q.AutoDelete, Arguments: declared.Scalars()},
	})
	return nil
}

// tableOf returns the arguments that the door knows, and tells of the others.
func (t *translator) tableOf(r resource, given exportedArguments, knows func(name string) bool) (amqpform.Table, error) {
	known := api.Arguments{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if knows(name) {
			known[name] = given[name]
		} else {
			t.leave("the argument '%s' of %v: it has no meaning here", name, r)
		}
	}
	table, err := amqpform.TableOfScalars(known)
	if err != nil {
		return "", fmt.Errorf("%v: %w", r, err)
	}
	return table, nil
}

func (t *translator) addExchange(x exportedResource) error {
	r := resource{"exchange", x.Name, x.Vhost}
	namespace, ok := t.admits(r)
	switch {
	case !ok, x.Name == "", slices.Contains(builtInExchanges, x.Name):
		return nil
	case strings.HasPrefix(x.Name, reservedPrefix):
		t.leave("%v: it is RabbitMQ's own", r)
		return nil
	case x.Type != delayedType && !broker.IsExchangeType(api.ExchangeType(x.Type)):
		t.leave("%v: there is no type '%s' here", r, x.Type)
		return nil
	}
	arguments, err := t.tableOf(r, x.Arguments, func(name string) bool { return name == argumentAlternate || name == argumentDelayedType })
	if err != nil {
		return err
	}
	m := exchangeDeclaration{name: x.Name, kind: x.Type, durable: x.Durable, autoDelete: x.AutoDelete, internal: x.Internal, arguments: arguments}
	config, err := m.config(r)
	if err != nil {
		t.leave("%v: %v", r, err)
		return nil
	}
	t.exchanges[r] = len(t.Exchanges)
	t.Exchanges = append(t.Exchanges, api.ExchangeDefinition{Name: x.Name, Namespace: namespace, ExchangeConfig: config})
	return nil
}

var builtInExchanges = []string{"amq.direct", "amq.fanout", api.TopicExchange, "amq.headers", "amq.match"}

// exchange returns the place of one in the definitions, to which it adds one that is built in.
func (t *translator) exchange(r resource) (place int, found bool) {
	namespace, ok := t.namespaceOf(r.vhost)
	if _, listed := t.exchanges[r]; ok && !listed && slices.Contains(builtInExchanges, r.name) {
		t.exchanges[r] = len(t.Exchanges)
		t.Exchanges = append(t.Exchanges, api.ExchangeDefinition{Name: r.name, Namespace: namespace})
	}
	place, found = t.exchanges[r]
	return place, found
}

func (t *translator) addBinding(b exportedBinding) {
	if b.Source == "" { // every queue has it
		return
	}
	from, to := resource{"exchange", b.Source, b.Vhost}, resource{cmp.Or(b.DestinationType, "queue"), b.Destination, b.Vhost}
	binding, hasEnd := api.Binding{Queue: b.Destination, Key: b.RoutingKey, Arguments: api.Arguments(b.Arguments)}, t.queues[to]
	if to.kind == "exchange" {
		binding.Queue, binding.Exchange = "", b.Destination
		_, hasEnd = t.exchange(to)
	}
	place, hasSource := t.exchange(from)
	if !hasSource || !hasEnd {
		t.leave("the binding from exchange '%s' to %v: one of the two is left out, or is not in the file", b.Source, to)
		return
	}
	t.Exchanges[place].Bindings = append(t.Exchanges[place].Bindings, binding)
}

func (t *translator) leaveTheRest(file *exported) {
	for _, user := range file.Users {
		t.leave(`user '%s': RabbitMQ's hash of a password is too weak to keep, so add the user with "fanlog user create"`, user.Name)
	}
	if n := len(file.Permissions) + len(file.TopicPermissions); n > 0 {
		t.leave(`the permissions (%d): their patterns have no counterpart, so write roles with "fanlog role create"`, n)
	}
	for _, parameter := range file.Parameters {
		t.leave("the %s parameter '%s': it has no counterpart", parameter.Component, parameter.Name)
	}
}
