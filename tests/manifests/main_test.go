// Package manifests_test checks internal/kube/manifests against the real kube-apiserver.
package manifests_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/kube/manifests"
	"github.com/kubetier/pulumi-kubetier/internal/retry"
	"github.com/kubetier/pulumi-kubetier/tests/lab/apiserver"
)

func TestMain(m *testing.M) { apiserver.Main(m) }

// cluster shares one API server between the stories, each of which begins without an inventory.
type cluster struct {
	*apiserver.Cluster
	t *testing.T
	// before is what the machines have rendered before the first deployment of the story.
	before []manifests.Object
}

func TestManifests(t *testing.T) {
	server := apiserver.New(t)
	server.Serve(nil)
	for name, story := range map[string]func(*cluster){
		"an edit takes effect on what Talos has created":      editsTakeEffect,
		"an edit from before the first deployment is applied": oldEditsAreApplied,
		"a removed object goes, unless data goes with it":     dataIsKept,
		"fields of others stay, unless they are edited":       othersFieldsStay,
		"objects of others are not touched":                   othersObjectsStay,
		"an adopted object is not pruned":                     adoptedObjectsStay,
		"an edit that has to wait prunes nothing":             nothingIsPrunedWhileAnEditWaits,
		"a refused edit is named, and prunes nothing":         refusalsAreNamed,
		"definitions come first, or are waited for":           definitionsComeFirst,
		"a manifest that cannot be read keeps its place":      anUnreadManifestKeepsItsPlace,
		"a repeated entry only warns at first":                repeatedEntriesOnlyWarnAtFirst,
		"an undone edit is pruned":                            undoneEditsArePruned,
	} {
		t.Run(name, func(t *testing.T) {
			server.Admin("-n", "kube-system", "delete", "secret", "kubetier-manifests", "--ignore-not-found")
			story(&cluster{Cluster: server, t: t})
		})
	}
}

func (c *cluster) parse(documents ...string) (objects []manifests.Object) {
	c.t.Helper()
	contents, err := manifests.Parse(strings.Join(documents, "\n---\n"))
	if err != nil {
		c.t.Fatal(err)
	}
	for _, content := range contents {
		objects = append(objects, manifests.Object{Source: "mine", Content: content})
	}
	return objects
}

// kubectl runs a command on documents.
func (c *cluster) kubectl(command string, documents ...string) {
	c.Write("input.yaml", "#\n"+strings.Join(documents, "\n---\n"))
	c.Admin(append(strings.Fields(command), "-f", "input.yaml")...)
}

// talosCreates makes objects as Talos 1.12 does.
func (c *cluster) talosCreates(documents ...string) {
	c.kubectl("create --field-manager=talos", documents...)
	c.before = append(c.before, c.parse(documents...)...)
}

func (c *cluster) plan(documents ...string) manifests.Report {
	c.t.Helper()
	report, err := manifests.Plan(c.t.Context(), c.Client(), manifests.Goal{Objects: c.parse(documents...), Before: c.before})
	if err != nil {
		c.t.Fatal(err)
	}
	return report
}

func (c *cluster) apply(goal manifests.Goal) manifests.Report {
	c.t.Helper()
	goal.Before = c.before
	report, err := manifests.Apply(c.t.Context(), c.Client(), goal, retry.Policy{Deadline: time.Minute, Spread: 200 * time.Millisecond})
	if err != nil {
		c.t.Fatal(err)
	}
	return report
}

// up applies the documents. It checks that the plan was true, and that nothing is left to do afterwards.
func (c *cluster) up(documents ...string) manifests.Report {
	c.t.Helper()
	planned := c.plan(documents...)
	done := c.apply(manifests.Goal{Objects: c.parse(documents...)})
	if err := done.Err(); err != nil {
		c.t.Fatal(err)
	}
	if !slices.Equal(slices.Sorted(slices.Values(planned.Changes)), slices.Sorted(slices.Values(done.Changes))) {
		c.t.Errorf("the plan was %q, and the changes were %q", planned.Changes, done.Changes)
	}
	if again := c.plan(documents...); len(again.Changes) > 0 {
		c.t.Errorf("a second run would %q", again.Changes)
	}
	return done
}

// want compares a field of a live object, such as "configmap/a", with a value. An object that is missing has "".
func (c *cluster) want(object, field, value string) {
	c.t.Helper()
	if got := c.Admin(append(strings.Fields("get "+object), "--ignore-not-found", "-o", "jsonpath={"+field+"}")...); got != value {
		c.t.Errorf("%s has %s %q, want %q", object, field, got, value)
	}
}

// says checks that there is one message for each part, in any order.
func says[T any](c *cluster, messages []T, parts ...string) {
	c.t.Helper()
	missing := slices.ContainsFunc(parts, func(part string) bool {
		return !slices.ContainsFunc(messages, func(m T) bool { return strings.Contains(fmt.Sprint(m), part) })
	})
	if missing || len(messages) != len(parts) {
		c.t.Errorf("got %q, want %q", fmt.Sprint(messages), parts)
	}
}

func binding(name, role, group string) string {
	return fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %s},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %s}, subjects: [{kind: Group, name: %s}]}`, name, role, group)
}

func configMap(metadata, data string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {%s}, data: {%s}}", metadata, data)
}

func deployment(name, container string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: 2, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: main, ports: [{containerPort: 53}], %s}]}}}}`, name, container)
}
