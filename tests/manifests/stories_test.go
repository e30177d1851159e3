package manifests_test

import (
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/kube/manifests"
)

const firstContainer = ".spec.template.spec.containers[0]"

func editsTakeEffect(c *cluster) {
	service := "{apiVersion: v1, kind: Service, metadata: {name: dns}, spec: {clusterIP: 10.96.0.10, ports: [{port: 53}]}}"
	secret := func(data string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {" + data + "}}"
	}
	first := []string{
		binding("admins", "cluster-admin", "old"), binding("readers", "edit", "all"), service, secret("a: one, b: two"),
		deployment("dns", "image: dns:1, env: [{name: A, value: a}, {name: B, value: b}]"), deployment("probed", "image: p, livenessProbe: {tcpSocket: {port: 53}}"),
	}
	c.talosCreates(first...)
	// Talos 1.13 uses server-side apply.
	c.kubectl("apply --server-side --field-manager=talos", configMap("name: newer, annotations: {config.k8s.io/owning-inventory: talos}", "a: one, b: two"))
	c.before = append(c.before, c.parse(configMap("name: newer", "a: one, b: two"))...)
	says(c, c.plan(append(first, configMap("name: newer", "a: one, b: two"))...).Changes)

	done := c.up(binding("admins", "cluster-admin", "new"), binding("readers", "view", "all"), service, secret("a: one"),
		deployment("dns", "image: dns:2, env: [{name: A, value: a}]"), deployment("probed", "image: p, livenessProbe: {exec: {command: [ok]}}"),
		configMap("name: newer", "a: one"))
	says(c, done.Changes, "update ClusterRoleBinding admins (mine): subjects", "replace ClusterRoleBinding readers", "Secret default/keys (mine): data.b",
		"dns (mine): spec.template.spec.containers[main].env, spec.template.spec.containers[main].image", "update Deployment default/probed", "newer (mine): data.b")
	says(c, done.Warnings)
	c.want("clusterrolebinding/admins", ".subjects[*].name", "new")
	c.want("clusterrolebinding/readers", ".roleRef.name", "view")
	c.want("secret/keys", ".data", `{"a":"b25l"}`)
	c.want("deployment/dns", firstContainer+".env[*].name", "A")
	c.want("deployment/probed", firstContainer+".livenessProbe.tcpSocket", "")
	c.want("configmap/newer", ".data", `{"a":"one"}`)
	c.want("configmap/newer", ".metadata.annotations", `{"config.k8s.io/owning-inventory":"talos"}`)
}

func oldEditsAreApplied(c *cluster) {
	c.kubectl("create --field-manager=talos", binding("stale", "view", "old"), deployment("same", "image: a"), configMap("name: frozen", "a: one"))
	c.Admin("patch", "configmap", "frozen", "--field-manager=talos", "-p", `{"immutable": true}`)
	job := "{apiVersion: batch/v1, kind: Job, metadata: {name: ran}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}"
	now := []string{binding("stale", "view", "new"), deployment("same", "image: a"), strings.Replace(configMap("name: frozen", "a: two"), " data:", " immutable: true, data:", 1), job}
	c.before = c.parse(now...)
	done := c.apply(manifests.Goal{Objects: c.before})
	says(c, done.Changes, "stale (mine): subjects")
	says(c, done.Refusals)
	says(c, done.Warnings, "ConfigMap default/frozen is not applied")
	c.want("deployment/same", ".metadata.generation", "1")
	c.want("job/ran", ".metadata.name", "")
}

func dataIsKept(c *cluster) {
	claim := func(metadata string) string {
		return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {" + metadata + "}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
	}
	c.up("{apiVersion: v1, kind: Namespace, metadata: {name: data}}", definition("Kept"), claim("name: kept"), claim(`name: scratch, annotations: {kubetier/prune: "true"}`),
		configMap("name: plain", "a: b"), configMap(`name: pinned, annotations: {kubetier/prune: "false"}`, "a: b"), deployment("database", "image: a"),
		binding("gone", "view", "all"), binding("moved, namespace: by-mistake", "view", "all"),
		`{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk},
  spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: example.test, volumeHandle: disk}}}`)
	c.kubectl("create", claim("name: owned, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: database, uid: "+
		c.Admin("get", "deployment/database", "-o", "jsonpath={.metadata.uid}")+"}]"))

	done := c.up(binding("moved", "view", "all"))
	says(c, done.Changes, "delete ConfigMap default/plain", "delete PersistentVolumeClaim default/scratch", "delete ClusterRoleBinding gone")
	says(c, done.Warnings, "Namespace data", "CustomResourceDefinition", "PersistentVolume disk", "default/kept", "default/pinned", "the volume claim owned would go with it")
	for _, object := range []string{"namespace/data", "crd/kepts.example.test", "pv/disk", "pvc/kept", "configmap/pinned", "deployment/database", "clusterrolebinding/moved"} {
		_, name, _ := strings.Cut(object, "/")
		c.want(object, ".metadata.name}{.metadata.deletionTimestamp", name)
	}
	c.want("configmap/plain", ".metadata.name", "")
	c.want("clusterrolebinding/gone", ".metadata.name", "")
	says(c, c.up(binding("moved", "view", "all")).Warnings)
}

func othersFieldsStay(c *cluster) {
	c.talosCreates(deployment("scaled", "image: a:1"), configMap("name: corefile", "Corefile: talos"))
	c.Admin("scale", "deployment/scaled", "--replicas=9")
	c.Admin("patch", "configmap/corefile", "-p", `{"data": {"Corefile": "by hand", "added": "by hand"}}`)
	done := c.up(deployment("scaled", "image: a:2"), configMap("name: corefile", "Corefile: talos"))
	says(c, done.Changes, "scaled (mine): spec.template.spec.containers[main].image")
	says(c, done.Warnings, "data.Corefile, which kubectl-patch has set")
	c.want("deployment/scaled", ".spec.replicas", "9")
	c.want("configmap/corefile", ".data.Corefile", "by hand")

	c.Admin("set", "image", "deployment/scaled", "main=by-hand")
	c.up(deployment("scaled", "image: a:2"), configMap("name: corefile", "Corefile: edited"))
	c.want("configmap/corefile", ".data", `{"Corefile":"edited","added":"by hand"}`)
	c.want("deployment/scaled", firstContainer+".image", "by-hand")

	// kubectl's own claim to a field does not keep it when it leaves the manifest.
	both := []string{configMap("name: twice", "a: b, c: d"), deployment("twice", "image: a, env: [{name: A, value: a}, {name: B, value: b}]")}
	rest := []string{deployment("scaled", "image: a:2"), configMap("name: corefile", "Corefile: edited")}
	c.up(append(both, rest...)...)
	c.kubectl("apply --server-side", both...)
	c.up(append(rest, configMap("name: twice", "a: b"), deployment("twice", "image: a, env: [{name: A, value: a}]"))...)
	c.want("configmap/twice", ".data", `{"a":"b"}`)
	c.want("deployment/twice", firstContainer+".env[*].name", "A")

	c.Admin("annotate", "deployment/scaled", "kubetier/force=true")
	c.up(deployment("scaled", "image: a:2"), configMap("name: corefile", "Corefile: edited"))
	c.want("deployment/scaled", firstContainer+".image", "a:2")
}

func othersObjectsStay(c *cluster) {
	c.kubectl("create", configMap("name: theirs", "a: theirs"), configMap("name: alike", "a: b"))
	c.talosCreates(deployment("cni", "image: cni:1"), configMap("name: shared", "a: b"))
	c.Admin("annotate", "deployment/cni", "meta.helm.sh/release-name=cni")
	c.Admin("set", "image", "deployment/cni", "main=cni:5", "--field-manager=helm")
	c.kubectl("apply --server-side --field-manager=pulumi", configMap("name: shared", "a: b"))

	done := c.up(deployment("cni", "image: cni:1"), configMap("name: shared", "a: b"), configMap("name: alike", "a: b"))
	says(c, done.Changes)
	says(c, done.Warnings, "cni is not applied: Helm manages it")
	edited := c.parse(deployment("cni", "image: cni:2"), configMap("name: theirs", "a: ours"))
	says(c, c.apply(manifests.Goal{Objects: edited}).Refusals, "cni is refused: Helm manages it", "theirs is refused: kubectl-create made it")

	edited[0].Default = true
	upgrade := c.apply(manifests.Goal{Objects: edited})
	says(c, upgrade.Refusals, "theirs is refused")
	says(c, upgrade.Warnings, "cni is left as it is, because Helm manages it")

	done = c.up()
	says(c, done.Changes)
	says(c, done.Warnings, "cni is in no manifest", "pulumi applies it too", "alike is in no manifest", "theirs is in no manifest")
	c.want("deployment/cni", firstContainer+".image", "cni:5")
	c.want("configmap/theirs", ".data.a", "theirs")

	// The machines no longer have the first manifests.
	c.before = nil
	c.up(configMap(`name: theirs, annotations: {kubetier/force: "true"}`, "a: ours"))
	c.want("configmap/theirs", ".data.a", "ours")
	says(c, c.up().Warnings, "theirs is in no manifest any more, but is kept because somebody else may have made it")
	c.want("configmap/theirs", ".data.a", "ours")
}

func adoptedObjectsStay(c *cluster) {
	c.up(configMap("name: operated", "a: b"), configMap("name: argo", "a: b"), configMap("name: flux", "a: b"))
	c.Admin("patch", "configmap/operated", "-p",
		`{"metadata": {"ownerReferences": [{"apiVersion": "example.test/v1", "kind": "Database", "name": "main", "uid": "1", "controller": true}]}}`)
	c.Admin("annotate", "configmap/argo", "argocd.argoproj.io/tracking-id=app")
	c.Admin("label", "configmap/flux", "kustomize.toolkit.fluxcd.io/name=app")
	says(c, c.up().Warnings, "the Database main manages it", "Argo CD manages it", "Flux manages it")
	c.want("configmaps operated argo flux", ".items[*].data.a", "b b b")
}

func nothingIsPrunedWhileAnEditWaits(c *cluster) {
	c.up(configMap("name: moving", "a: b"))
	moved := configMap("name: moving, namespace: coming", "a: b")
	says(c, c.apply(manifests.Goal{Objects: c.parse(moved)}).Changes)
	c.want("configmap/moving", ".data.a", "b")
	c.Admin("create", "namespace", "coming")
	says(c, c.up(moved).Changes, "create ConfigMap coming/moving", "delete ConfigMap default/moving")
}

func refusalsAreNamed(c *cluster) {
	c.up(configMap("name: former", "a: b"), binding("stays", "view", "all"))
	for manifest, reason := range map[string]string{
		configMap("name: Capital", "a: b"):                                             "RFC 1123",
		configMap("name: number", "a: 1"):                                              "expected string",
		deployment("typo", "imgae: a"):                                                 "imgae",
		configMap("generateName: x", "a: b"):                                           "needs a metadata.name",
		binding("stays", "'a/b'", "all"):                                               "roleRef.name",
		"{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: a}}": "use the version v1",
		"{apiVersion: app/v1, kind: Deployment, metadata: {name: a}}":                  "no kind Deployment in app/v1",
	} {
		says(c, c.plan(manifest).Refusals, reason)
		for range 2 {
			says(c, c.apply(manifests.Goal{Objects: c.parse(manifest)}).Refusals, reason)
		}
	}
	c.want("configmap/former", ".data.a", "b")
	c.want("clusterrolebinding/stays", ".roleRef.name", "view")

	secret := c.parse(configMap("name: hidden, labels: {a: 'hunter 2'}", "a: b"))
	secret[0].Secret = true
	if err := c.apply(manifests.Goal{Objects: secret}).Err(); err == nil || strings.Contains(err.Error(), "hunter") {
		c.t.Errorf("got %v, want a refusal that quotes nothing", err)
	}
	says(c, c.apply(manifests.Goal{Unread: []string{"mine"}}).Changes)
	says(c, c.up().Changes, "delete ConfigMap default/former", "delete ClusterRoleBinding stays")
}

func definition(kind string) string {
	plural := strings.ToLower(kind) + "s"
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: ` + plural + `.example.test},
  spec: {group: example.test, scope: Namespaced, names: {kind: ` + kind + `, plural: ` + plural + `},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`
}

func definitionsComeFirst(c *cluster) {
	documents := []string{
		"{apiVersion: example.test/v1, kind: Widget, metadata: {name: a, namespace: widgets}, size: 1}", configMap("name: a, namespace: widgets", "a: b"),
		definition("Widget"), "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Namespace, metadata: {name: widgets}}]}",
	}
	if done := c.up(documents...); len(done.Changes) != 4 || done.Waiting {
		c.t.Errorf("got %+v, want four new objects", done)
	}
	c.want("-n widgets widget/a", ".size", "1")

	documents = append(documents, "{apiVersion: example.test/v1, kind: Gadget, metadata: {name: a}}", configMap("name: a, namespace: later", "a: b"))
	done := c.up(documents...)
	says(c, done.Warnings, "Gadget default/a cannot be created yet", "later/a cannot be created yet")
	if !done.Waiting {
		c.t.Error("the report does not say that edits are waiting")
	}
	c.kubectl("create", definition("Gadget"), "{apiVersion: v1, kind: Namespace, metadata: {name: later}}")
	c.Admin("wait", "--for=condition=Established", "crd/gadgets.example.test")
	c.Await(c.t.Context(), func() error { _, err := c.Kubectl("admin", "get", "--raw=/apis/example.test/v1/gadgets"); return err })
	says(c, c.up(documents...).Changes, "create Gadget", "create ConfigMap later/a")
}

func anUnreadManifestKeepsItsPlace(c *cluster) {
	c.up(configMap("name: own", "Corefile: mine"))
	talos := c.parse(configMap("name: own", "Corefile: talos"))
	talos[0].Source, talos[0].Default = "CoreDNS", true
	says(c, c.apply(manifests.Goal{Objects: talos, Unread: []string{"mine"}}).Changes)
	says(c, c.apply(manifests.Goal{Objects: talos}).Changes, "update ConfigMap default/own")
}

func repeatedEntriesOnlyWarnAtFirst(c *cluster) {
	repeated := deployment("repeats", "image: a, env: [{name: A, value: a}, {name: A, value: b}]")
	c.kubectl("create --field-manager=talos", repeated)
	says(c, c.up(repeated).Warnings, "repeats an entry")
	says(c, c.plan(strings.Replace(repeated, "image: a", "image: b", 1)).Refusals, "duplicate entries")
}

func undoneEditsArePruned(c *cluster) {
	undone := binding("undone", "cluster-admin", "all")
	if err := manifests.Track(c.t.Context(), c.Client(), nil, c.parse(undone)); err != nil {
		c.t.Fatal(err)
	}
	c.kubectl("create --field-manager=talos", undone)
	says(c, c.up().Changes, "delete ClusterRoleBinding undone")
}
