package controlplane_test

import (
	"crypto/tls"
	"fmt"
	"strings"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/constants"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/controlplane"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec/spectest"
)

func TestTheEtcdFlagsCannotBeChanged(t *testing.T) {
	for _, flag := range []string{"etcd-servers", "etcd-cafile", "etcd-certfile", "etcd-keyfile", "authorization-config"} {
		pods, err := controlplane.Pods(spectest.ControlPlane(t, "cluster: {apiServer: {extraArgs: {"+flag+": x}}}"))
		if want := fmt.Sprintf("extra arg %q is not allowed", flag); fmt.Sprint(err) != want || len(pods) > 0 {
			t.Errorf("got %d pods and %v, want %s", len(pods), err, want)
		}
	}
}

func TestExtraArgumentsMerge(t *testing.T) {
	args, err := controlplane.APIServerArgs(spectest.ControlPlane(t,
		"cluster: {apiServer: {extraArgs: {enable-admission-plugins: 'A, NodeRestriction', authorization-mode: Webhook, profiling: 'true'}}}"))
	if err != nil {
		t.Fatal(err)
	}
	for flag, want := range map[string]string{
		"enable-admission-plugins": "NodeRestriction,A", "authorization-mode": "Node,RBAC,Webhook", "authorization-config": "", "profiling": "true",
	} {
		if args[flag] != want {
			t.Errorf("%s is %q, want %q", flag, args[flag], want)
		}
	}
}

func TestAPIServerCertificateNames(t *testing.T) {
	files, err := controlplane.Secrets(spectest.ControlPlane(t, "cluster: {apiServer: {certSANs: [extra.test]}}\nmachine: {certSANs: [talos.test]}"))
	if err != nil {
		t.Fatal(err)
	}
	pair, err := tls.X509KeyPair(files[constants.KubernetesAPIServerSecretsDir+"/apiserver.crt"], files[constants.KubernetesAPIServerSecretsDir+"/apiserver.key"])
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{
		"api.example.test": true, "extra.test": true, "10.0.1.5": true, "203.0.113.5": true, "10.96.0.1": true, "127.0.0.1": true, "talos.test": false,
	} {
		if err := pair.Leaf.VerifyHostname(name); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestNamespacesComeFirstAndABadManifestSpoilsOnlyItself(t *testing.T) {
	objects, err := controlplane.Manifests(spectest.ControlPlane(t, `cluster: {inlineManifests: [
		{name: bad, contents: "kind: Nothing"},
		{name: good, contents: "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}\n---\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: space}}"}]}`))
	if first, last := objects[0]["kind"], objects[len(objects)-1]["kind"]; first != "Namespace" || last != "ConfigMap" {
		t.Errorf("the order is %v ... %v", first, last)
	}
	if !strings.Contains(fmt.Sprint(err), "inline manifest bad") {
		t.Errorf("got %v", err)
	}
}

func TestAnAuditPolicyIsReadStrictly(t *testing.T) {
	for policy, want := range map[string]string{"rules: [{level: None}]": "<nil>", "rule: []": "unknown field"} {
		_, err := controlplane.Configs(spectest.ControlPlane(t, "cluster: {apiServer: {auditPolicy: {apiVersion: audit.k8s.io/v1, kind: Policy, "+policy+"}}}"))
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", policy, err, want)
		}
	}
}
