package metrics_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const dashboardFile = "../../../deploy/grafana.json"

// dashboardQueries returns those of the panels, with Grafana's variables filled in.
func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal(must(os.ReadFile(dashboardFile)), &dashboard); err != nil {
		t.Fatal(err)
	}
	variables := strings.NewReplacer("$job", "fanlog", "$ns", ".*", "$__rate_interval", "5m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	return queries
}

// Prometheus is given a real scrape, so a wrong name of a metric, or a wrong label in a selector, leaves a query empty.
func TestEveryQueryOfTheDashboardFindsSeries(t *testing.T) {
	needPromtool(t)
	series, _ := used(t)
	type fields = map[string]any
	inputs := []fields{{"series": `up{job="fanlog"}`, "values": "1 1"}}
	for _, sample := range regexp.MustCompile(`(?m)^(\w+)(?:\{(.*)\})? \S+$`).FindAllStringSubmatch(series, -1) {
		inputs = append(inputs, fields{"series": fmt.Sprintf(`%s{job="fanlog",%s}`, sample[1], sample[2]), "values": "1 2"})
	}
	var checks []fields
	for _, query := range dashboardQueries(t) {
		if strings.Contains(query, "process_") && !strings.Contains(series, "\nprocess_") {
			continue // Prometheus' client reads them on some systems only
		}
		checks = append(checks, fields{"expr": "absent(" + query + ")", "eval_time": "1m"})
	}
	file := filepath.Join(t.TempDir(), "dashboard_test.json")
	suite := fields{"tests": []fields{{"interval": "1m", "input_series": inputs, "promql_expr_test": checks}}}
	if err := os.WriteFile(file, must(json.Marshal(suite)), 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command("promtool", "test", "rules", file).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
