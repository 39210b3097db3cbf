package frozen

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestImportingAPackageLinksNoMoreThanItNeeds(t *testing.T) {
	const (
		module  = "github.com/fanlog/fanlog"
		doors   = `/internal/(door|cluster)|fanlog/server|hashicorp/|prometheus/|huma|franz-go|websocket|cobra`
		storage = `/internal/(broker|shard|machine|storage/(disk|journal|log|state))$|bbolt`
	)
	for name, unwanted := range map[string]string{
		"/work": ".", "/api": storage + "|" + doors, "/client": storage + "|" + doors, "/hub": storage + "|" + doors, "": doors,
	} {
		list := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", module+name)
		list.Stderr = t.Output()
		linked, pattern := strings.Fields(string(must(list.Output()))), regexp.MustCompile(unwanted)
		for _, dependency := range linked[:len(linked)-1] { // the last is the package itself
			if pattern.MatchString(dependency) {
				t.Errorf("%s links %s", module+name, dependency)
			}
		}
	}
}
