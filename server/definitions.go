package server

import (
	"cmp"

	"go.yaml.in/yaml/v3"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/door/amqp"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

// ParseDefinitions reads the text of a configuration file for [api.Declarations.Apply], and expands ${NAME} in it.
// Its defaults count as given by each entry. The keys that are a server's own, such as its doors, are
// checked and then left out. An error names the line.
func ParseDefinitions(text []byte) (api.Definitions, error) {
	var f numberedFile
	if err := decodeYAML(text, &f); err != nil {
		return api.Definitions{}, err
	}
	config, err := f.config()
	d := config.definitions()
	d.Owner = f.Owner
	for i := range d.Topics {
		setting.Topic.Inherit(&d.Topics[i].TopicConfig, &config.TopicDefaults)
	}
	for i := range d.Queues {
		d.Queues[i].QueueConfig = setting.InheritQueue(d.Queues[i].QueueConfig, config.QueueDefaults)
	}
	return d, err
}

// ParseRabbitMQDefinitions reads what "rabbitmqctl export_definitions" writes. Entries that name no virtual host are put
// in the namespace. LeftOut tells, in sentences, what has no counterpart.
func ParseRabbitMQDefinitions(text []byte, namespace string) (_ api.Definitions, leftOut []string, _ error) {
	return amqp.TranslateDefinitions(text, namespace)
}

// definitions returns what a config declares, without its defaults.
func (c *Config) definitions() api.Definitions {
	d := api.Definitions{Namespaces: c.Namespaces, Roles: c.Roles, Schemas: c.Schemas}
	for _, u := range c.Users {
		d.Users = append(d.Users, api.UserDefinition{UserConfig: u, Line: c.userLines[u.Name]})
	}
	for _, t := range c.Topics {
		d.Topics = append(d.Topics, api.TopicDefinition{Name: t.Name, Namespace: t.Namespace, TopicConfig: t.Config, Line: t.line})
	}
	for _, q := range c.Queues {
		d.Queues = append(d.Queues, api.QueueDefinition{Name: q.Name, Namespace: q.Namespace, QueueConfig: q.Config, AMQP: q.AMQP, Line: q.line})
	}
	for _, x := range c.Exchanges {
		d.Exchanges = append(d.Exchanges, api.ExchangeDefinition{Name: x.Name, Namespace: x.Namespace, ExchangeConfig: x.Config, Bindings: x.Bindings, Line: x.line})
	}
	for _, s := range c.Schedules {
		d.Schedules = append(d.Schedules, api.ScheduleDefinition{Name: s.Name, Namespace: s.Namespace, ScheduleConfig: s.Config, Line: s.line})
	}
	return d
}

// numberedUsers is [fileUsers] with their lines.
type numberedUsers []api.UserDefinition

func (l *numberedUsers) readNode(list *yaml.Node) error {
	var users fileUsers
	err := users.readNode(list)
	for i, user := range users {
		*l = append(*l, api.UserDefinition{UserConfig: user, Line: list.Content[i].Line})
	}
	return err
}

type fileNamespaces []api.NamespaceDefinition

type namespaceEntry struct {
	identity
	jsonform.NamespaceConfig
}

func (l *fileNamespaces) readNode(node *yaml.Node) error {
	return eachDeclared(node, func(e *namespaceEntry) *identity { return &e.identity }, func(e namespaceEntry, line int) error {
		if e.Namespace != "" {
			return api.ErrInvalid.Withf("a namespace cannot be inside another: give only its name")
		}
		config, err := jsonform.API[api.NamespaceConfig](e.NamespaceConfig)
		*l = append(*l, api.NamespaceDefinition{Name: e.Name, NamespaceConfig: config, Line: line})
		return err
	})
}

type fileSchemas []api.SchemaDefinition

// schemaEntry may have its newest version beside its name.
type schemaEntry struct {
	identity
	jsonform.SubjectConfig
	jsonform.SchemaSource
	Versions []jsonform.VersionDefinition `json:"versions" doc:"They are registered in order, unless the subject has them."`
}

func (l *fileSchemas) readNode(node *yaml.Node) error {
	return eachDeclared(node, func(e *schemaEntry) *identity { return &e.identity }, func(e schemaEntry, line int) error {
		if e.Schema != "" {
			e.Versions = append(e.Versions, jsonform.VersionDefinition{SchemaSource: e.SchemaSource})
		}
		subject := api.SchemaDefinition{Name: e.Name, Namespace: e.Namespace, SchemaConfig: api.SchemaConfig(e.SubjectConfig), Line: line}
		for _, form := range e.Versions {
			source, err := jsonform.API[api.VersionDefinition](form)
			if err != nil {
				return err
			}
			source.Type = cmp.Or(source.Type, e.Type)
			subject.Versions = append(subject.Versions, source)
		}
		*l = append(*l, subject)
		return nil
	})
}
