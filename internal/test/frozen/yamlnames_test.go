package frozen

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/server"
)

// yamlNames lists the keys of the configuration file. It learns them as a user
// would, from the refusal of a key that is like none of them.
func yamlNames(t *testing.T) []string {
	file := filepath.Join(t.TempDir(), "fanlog.yaml")
	var explore func(path, template string) []string
	explore = func(path, template string) (lines []string) {
		ok(os.WriteFile(file, fmt.Appendf(nil, template, "{zzzzzzzzzzzzzzzz: {}}"), 0o600))
		_, err := server.LoadConfig(file)
		_, list, found := strings.Cut(fmt.Sprint(err), "use one of ")
		if !found {
			return nil
		}
		for key := range strings.SplitSeq(list, ", ") {
			inner := func(value string) string { return fmt.Sprintf(template, "{"+key+": "+value+"}") }
			below := explore(path+key+".", inner("%s"))
			if below == nil {
				below = append(explore(path+key+"[].", inner("[%s]")), explore(path+key+".NAME.", inner("{a: %s}"))...)
			}
			lines = append(append(lines, path+key), below...)
		}
		return lines
	}
	lines := explore("", "%s")
	// The refusal of a user quotes nothing, for fear of a password.
	for _, field := range jsonform.Fields(reflect.TypeFor[jsonform.UserConfig]()) {
		lines = append(lines, "users[]."+field.Name)
	}
	return lines
}
