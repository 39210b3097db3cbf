// Package declare brings a broker's roles, users, topics, queues, exchanges and schedules in line with a
// configuration, by planning all changes, checking them, and only then making them.
//
// # Guarantees
//
//   - The broker remembers what each source last said. A plan has the settings that the
//     source has changed since, and leaves alone what was changed by other means.
//   - A change that several sources make, as the nodes of a cluster do, is made once.
//   - A source of which nothing is remembered only creates, and keeps messages longer.
//   - No message is discarded unless the declaration confirms it, and no topic or queue is deleted.
//   - A plan that is cut short is finished by the next, whatever the source says by then.
//   - Passwords are remembered as salted hashes.
package declare

import (
	"context"
	"fmt"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/access"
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
}

// AdminName is the user of [Declaration.AdminPassword].
const AdminName = "admin"

// Lists are all that a configuration declares.
type Lists struct {
	Roles     map[string]api.RoleConfig
	Users     []api.UserConfig
	Topics    []Topic
	Queues    []Queue
	Schedules []Schedule
	Exchanges []Exchange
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
}

// Schedule is a declared schedule.
type Schedule struct {
	Entry
	Config api.ScheduleConfig
}

// Broker is what a plan is made against.
type Broker interface {
	Namespace(name string) api.Broker
	// Declared returns what SetDeclared was last given, or nil.
	Declared(ctx context.Context) ([]byte, error)
	SetDeclared(ctx context.Context, value []byte) error
	PasswordHash(user string) access.Hash
	WithSCRAM(hash access.Hash, password string) access.Hash
	DeletePassword(ctx context.Context, user string) error
	// These return the settings that an alter would give, or why it would be refused.
	ResolveTopic(name string, from, to api.TopicConfig) (api.TopicConfig, error)
	ResolveQueue(from, to api.QueueConfig) (api.QueueConfig, error)
	ResolveSchedule(name string, config api.ScheduleConfig) (api.ScheduleConfig, error)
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
