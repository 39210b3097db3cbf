// Package declare brings a broker's set-up in line with a configuration, by planning all changes,
// checking them, and only then making them. It also exports a set-up.
//
// A configuration comes from a server's start, or from an apply, which has a [Request].
//
// # Guarantees
//
//   - The broker remembers what each start's source last said. Its plan has the settings that the
//     source has changed since, and leaves alone what was changed by other means.
//   - A change that several sources make, as the nodes of a cluster do, is made once.
//   - A source of which nothing is remembered only creates, and keeps messages longer.
//   - A start deletes no topic, queue, exchange or schema.
//   - An apply sets all that it gives. It deletes only if it prunes, and only what its owner
//     has made and nobody lists, and no later object of the same name.
//   - No message is discarded unless the declaration confirms it.
//   - A plan that is cut short is finished by the next, whatever the source says by then.
//   - Passwords are remembered as salted hashes, and no plan or export has a secret.
package declare

import (
	"fmt"

	"github.com/fanlog/fanlog/api"
)

// Declaration is what one source says.
type Declaration struct {
	// Source is a node's id, or empty for a broker that runs alone.
	Source string
	// Lists is nil if there is no configuration, which changes nothing.
	Lists *Lists
	// AdminPassword, unless empty, is that of the admin named [AdminName]. It beats the
	// lists, and the user stays when it is gone.
	AdminPassword string
	// ConfirmDiscard names the changes that may discard messages, as their refusal does.
	ConfirmDiscard []string
	// Request is nil for a start.
	Request *Request
}

// AdminName is the user of [Declaration.AdminPassword].
const AdminName = "admin"

// Lists are all that a configuration declares.
type Lists struct {
	Namespaces []api.NamespaceDefinition
	Schemas    []api.SchemaDefinition
	Roles      map[string]api.RoleConfig
	Users      []api.UserConfig
	Topics     []Topic
	Queues     []Queue
	Schedules  []Schedule
	Exchanges  []Exchange
	// UserLines has the line of each user that is from a file.
	UserLines map[string]int
	// TopicDefaults and QueueDefaults count as given by each entry that leaves them out.
	TopicDefaults api.TopicConfig
	QueueDefaults api.QueueConfig
	// Unexpanded has, by user, the passwords that were written with a variable. A release
	// that expanded none has taken that text for the password, which must not stay.
	Unexpanded map[string]string
}

// Entry names a topic, a queue or a schedule.
type Entry struct {
	Namespace, Name string
	// Line is its place in a file, or zero.
	Line int
}

// Topic is a declared topic.
type Topic struct {
	Entry
	Config api.TopicConfig
}

// Queue is a declared queue.
type Queue struct {
	Entry
	Config api.QueueConfig
	AMQP   *api.AMQPDeclaration
}

// Schedule is a declared schedule.
type Schedule struct {
	Entry
	Config api.ScheduleConfig
}

// blame says which entry an error is about.
func (e Entry) blame(k kind, err error) error {
	switch {
	case err == nil:
		return nil
	case e.Line > 0:
		return fmt.Errorf("line %d of the configuration, %s %.200q: %w", e.Line, k, e.Name, err)
	}
	return fmt.Errorf("the configuration's %s %.200q: %w", k, e.Name, err)
}

// blame is for an item that has no entry.
func (it item) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", it, err)
}
