package admin

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/fanlog/fanlog/api"
)

// A role, quotas and a schedule are replaced whole. Reading one gives a tag of its
// settings, and a replacement that names the tag is refused if they have changed since.

// tagOf returns an HTTP entity tag for the shape of some settings.
func tagOf[Shape any](settings Shape) string {
	text, _ := json.Marshal(settings) // no shape fails
	sum := sha256.Sum256(text)
	return fmt.Sprintf(`"%x"`, sum[:12])
}

// replaced names what a call replaces. Namespaces that share a shard share these too, which costs only a short wait.
type replaced struct {
	host       Host
	kind, name string
}

// replacing maps each one whose replacement is under way to a channel that is closed at its end.
var replacing sync.Map

// replace runs store, unless the request names a tag and show finds another. Calls that
// replace the same thing take turns, so that none gets in between the check and the change.
func replace[Shown any](r *Request, kind, name string, show func(*Request, Nothing) (Shown, error), store func() error) error {
	key, mine := replaced{r.Host, kind, name}, make(chan struct{})
	for {
		other, busy := replacing.LoadOrStore(key, mine)
		if !busy {
			break
		}
		select {
		case <-other.(chan struct{}):
		case <-r.Ctx.Done():
			return r.Ctx.Err()
		}
	}
	defer close(mine)
	defer replacing.Delete(key)

	if r.IfMatch != "" {
		reading := *r
		if _, err := show(&reading, Nothing{}); err != nil {
			return err
		}
		// The header may list several, and a proxy may have marked one as weak.
		if r.IfMatch != "*" && !strings.Contains(r.IfMatch, reading.Tag) {
			return api.ErrConfigMismatch.Withf("someone has changed the %s since that ETag was read: read again, and repeat the change", kind)
		}
	}
	return store()
}
