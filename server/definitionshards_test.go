package server

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
)

// shardedDefinitions is the sample, with each of its objects in a namespace that has a shard.
func shardedDefinitions(t *testing.T) string {
	text, err := os.ReadFile("testdata/definitions.yaml")
	succeed(t, err)
	return strings.NewReplacer("  - empty\n", "  - {name: default, shards: 1}\n  - {name: empty, replicas: 1}\n", "{name: eu, ", "{name: eu, shards: 1, ").Replace(withoutVariables(string(text)))
}

// withoutVariables fills in the secrets, since a parallel test cannot set the environment.
func withoutVariables(text string) string {
	return regexp.MustCompile(`([^$])\$\{\w+\}`).ReplaceAllString(text, "${1}hush")
}

// applyExportAndPrune returns the export.
func applyExportAndPrune(t *testing.T, b api.Broker, sample string) string {
	planned, err := applyText(t, b, sample, api.ApplyOptions{DryRun: true})
	succeed(t, err)
	wantChanges(t, b, sample, planned.Changes...)
	wantChanges(t, b, sample)
	exported := exportText(t, b)
	wantChanges(t, b, withoutVariables(exported))
	if strings.Count(exported, "shards: 1") != 3 {
		t.Fatalf("exported:\n%s", exported)
	}

	const admin = "owner: shop\nusers: [{name: ana, role: admin}]"
	options := api.ApplyOptions{Prune: true, DryRun: true}
	plan, err := applyText(t, b, admin, options)
	succeed(t, err)
	for _, loss := range plan.Losses {
		options.DryRun, options.ConfirmDiscard = false, append(options.ConfirmDiscard, loss.ID)
	}
	_, err = applyText(t, b, admin, options)
	succeed(t, err)
	if left := exportText(t, b); left != "namespaces:\n  - name: default\n    shards: 1\n    replicas: 3\nusers:\n  - name: ana\n    role: admin\n" {
		t.Fatalf("left:\n%s", left)
	}
	return exported
}

func TestDefinitionsWorkInShardsAsTheyDoInOne(t *testing.T) {
	sample, second, site := shardedDefinitions(t), startEmpty(t).Broker(), newSite(t)
	exported := applyExportAndPrune(t, startEmpty(t).Broker(), sample)
	_, err := applyText(t, second, withoutVariables(exported), api.ApplyOptions{})
	succeed(t, err)
	if again := exportText(t, second); again != exported {
		t.Fatalf("exported:\n%s\nand then:\n%s", exported, again)
	}
	for range 2 {
		site.file(sample)
		if atStart := exportText(t, site); atStart != exported {
			t.Fatalf("the same file at a start makes:\n%s", atStart)
		}
	}
}

func TestAFileCannotGiveAShardToANamespaceThatExists(t *testing.T) {
	s := newSite(t)
	s.file("queues: [{name: q, namespace: eu}]")
	expectError(t, s.tryFile("namespaces: [{name: eu, shards: 1}]\nqueues: [{name: q, namespace: eu}]"), api.ErrInvalid, "its shards are fixed")
}

func TestDefinitionsReachTheShardsOfOtherNodes(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	sample := shardedDefinitions(t)
	if inCluster, alone := applyExportAndPrune(t, c.startThree(), sample), applyExportAndPrune(t, startEmpty(t).Broker(), sample); inCluster != alone {
		t.Errorf("a cluster exports:\n%s\nand a broker that runs alone:\n%s", inCluster, alone)
	}
}

func TestAClustersFileCreatesItsShards(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	file, err := loadText(t, "namespaces: [{name: eu, shards: 1}]\nqueues: [{name: q, namespace: eu, filters: [t]}]")
	succeed(t, err)
	for _, config := range c.configs {
		config.Namespaces, config.Queues = file.Namespaces, file.Queues
	}
	b := c.startThree()
	c.must("b", "POST /ns/eu/publish/t", "eu")
	c.expectShardData("c", "eu")
	if info, err := b.NamespaceInfo(t.Context(), "eu"); err != nil || info.Shards != 1 {
		t.Errorf("the namespace is %+v, %v", info, err)
	}
}
