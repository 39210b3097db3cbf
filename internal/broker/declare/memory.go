package declare

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/fanlog/fanlog/api"
)

type kind string

const (
	roleKind      kind = "role"
	userKind      kind = "user"
	topicKind     kind = "topic"
	queueKind     kind = "queue"
	scheduleKind  kind = "schedule"
	exchangeKind  kind = "exchange"
	bindingKind   kind = "binding"
	schemaKind    kind = "schema"
	namespaceKind kind = "namespace"
)

// item is one thing that can be declared, as KIND/NAMESPACE/NAME.
type item string

func itemOf(k kind, namespace, name string) item {
	return item(string(k) + "/" + namespace + "/" + name)
}

func (it item) parts() (k kind, namespace, name string) {
	first, rest, _ := strings.Cut(string(it), "/")
	namespace, name, _ = strings.Cut(rest, "/")
	return kind(first), namespace, name
}

// fullName leaves out the default namespace.
func (it item) fullName() string {
	_, namespace, name := it.parts()
	if namespace == "" || namespace == api.DefaultNamespace {
		return name
	}
	return namespace + "/" + name
}

func (it item) String() string {
	k, _, _ := it.parts()
	return fmt.Sprintf("%s %q", k, it.fullName())
}

const (
	// listed is a setting of every item in a record, so that adding or removing one is a change.
	listed = "listed"
	// inDoubt stands for a value while it is being applied. No source can say it, so after
	// a crash, whatever the source says then is a change.
	inDoubt = "?"
)

// record is what has been said of each item.
type record map[item]settings

// memory is what the broker keeps, as JSON.
type memory struct {
	// Sources has what each last said.
	Sources map[string]record `json:"sources,omitempty"`
	// Latest has each setting as it was when a source last changed it. An item that
	// was removed has none.
	Latest record `json:"latest,omitempty"`
	// AdminPasswords has the hash of each source's [Declaration.AdminPassword].
	AdminPasswords map[string]string `json:"admin_passwords,omitempty"`
	// Owners has what each apply holds.
	Owners map[string]holdings `json:"owners,omitempty"`
}

func decodeMemory(value []byte) (memory, error) {
	m := memory{Sources: map[string]record{}, Latest: record{}, AdminPasswords: map[string]string{}, Owners: map[string]holdings{}}
	if len(value) == 0 {
		return m, nil
	}
	if err := json.Unmarshal(value, &m); err != nil {
		return m, api.ErrDamaged.Withf("what the broker remembers of its configuration cannot be read: %v", err)
	}
	return m, nil
}

func (m memory) encode() []byte {
	value, _ := json.Marshal(m) // it holds only text
	return value
}
