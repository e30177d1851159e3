package controlplane

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
)

// FlannelApp is the k8s-app label of the pods that install Talos's default network.
const FlannelApp = "flannel"

// Manifests returns the objects that Talos creates, in its order (manifest.go, manifest_apply.go). The add-ons
// have Talos's names, placement and tolerations, but little else: their programs never run in the lab.
// It leaves out a manifest that it cannot read, and reports it.
func Manifests(m spec.Machine) ([]object, error) {
	c := m.Cluster()
	const bootstrappers, nodes = "system:bootstrappers:nodes", "system:nodes"
	const signer = "system:certificates.k8s.io:certificatesigningrequests:"
	all := []object{
		{
			"apiVersion": "v1", "kind": "Secret", "metadata": system("bootstrap-token-" + c.Token().ID()), "type": "bootstrap.kubernetes.io/token",
			"stringData": object{
				"token-id": c.Token().ID(), "token-secret": c.Token().Secret(),
				"usage-bootstrap-authentication": "true", "auth-extra-groups": bootstrappers,
			},
		},
		binding("system-bootstrap-approve-node-client-csr", signer+"nodeclient", bootstrappers),
		binding("system-bootstrap-node-bootstrapper", "system:node-bootstrapper", bootstrappers, nodes),
		binding("system-bootstrap-node-renewal", signer+"selfnodeclient", nodes),
		binding("system:talos-nodes", "system:talos-nodes", nodes),
		{
			"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": object{"name": "system:talos-nodes"},
			"rules": []object{{"apiGroups": []string{"discovery.k8s.io"}, "resources": []string{"endpointslices"}, "verbs": []string{"get", "list", "watch"}}},
		},
	}
	all = append(all, addOns(m)...)
	var problems error
	for _, url := range slices.Concat(c.Network().CNI().URLs(), c.ExternalCloudProvider().ManifestURLs(), c.ExtraManifestURLs()) {
		problems = errors.Join(problems, fmt.Errorf("the lab does not download manifests: %s", url))
	}
	inline := c.InlineManifests()
	slices.SortFunc(inline, func(a, b config.InlineManifest) int { return cmp.Compare(a.Name(), b.Name()) })
	for _, manifest := range inline {
		objects, err := parse(manifest.Contents())
		all, problems = append(all, objects...), errors.Join(problems, wrap("inline manifest "+manifest.Name(), err))
	}
	rank := map[string]int{"Namespace": -2, "CustomResourceDefinition": -1}
	slices.SortStableFunc(all, func(a, b object) int { return cmp.Compare(rank[fmt.Sprint(a["kind"])], rank[fmt.Sprint(b["kind"])]) })
	return all, problems
}

func parse(text string) ([]object, error) {
	var all []object
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var next object
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		items, isList := next["items"].([]any)
		if !isList && len(next) > 0 {
			items = []any{next}
		}
		for _, item := range items {
			o, _ := item.(object)
			if u := (unstructured.Unstructured{Object: o}); u.GetKind() == "" || u.GetAPIVersion() == "" || u.GetName() == "" {
				return nil, errors.New("an object lacks its apiVersion, kind or name")
			}
			all = append(all, o)
		}
	}
}

func addOns(m spec.Machine) []object {
	c := m.Cluster()
	var all []object
	everywhere := object{
		"hostNetwork": true, "priorityClassName": "system-cluster-critical",
		"tolerations": []object{{"operator": "Exists", "effect": "NoSchedule"}, {"operator": "Exists", "effect": "NoExecute"}},
	}
	if c.Network().CNI().Name() == constants.FlannelCNI {
		all = append(all, workload("DaemonSet", "kube-flannel", FlannelApp, "ghcr.io/siderolabs/flannel:"+constants.FlannelVersion, everywhere)...)
	}
	if c.Proxy().Enabled() {
		all = append(all, workload("DaemonSet", "kube-proxy", "kube-proxy", c.Proxy().Image(), everywhere)...)
	}
	if ips, err := c.Network().DNSServiceIPs(); err == nil && len(ips) > 0 && c.CoreDNS().Enabled() {
		all = append(all, workload("Deployment", "coredns", "kube-dns", c.CoreDNS().Image(), object{
			"priorityClassName": "system-cluster-critical",
			"tolerations": []object{
				{"key": constants.LabelNodeRoleControlPlane, "operator": "Exists", "effect": "NoSchedule"},
				{"key": "node.cloudprovider.kubernetes.io/uninitialized", "operator": "Exists", "effect": "NoSchedule"},
			},
		})...)
		all = append(all, object{"apiVersion": "v1", "kind": "Service", "metadata": system("kube-dns"), "spec": object{
			"clusterIP": ips[0].String(), "selector": object{"k8s-app": "kube-dns"}, "ports": []object{{"name": "dns", "port": 53, "protocol": "UDP"}},
		}})
	}
	return all
}

func workload(kind, name, app, image string, placement object) []object {
	labels := object{"k8s-app": app}
	podSpec := object{"serviceAccountName": name, "containers": []object{{"name": name, "image": image}}}
	for key, value := range placement {
		podSpec[key] = value
	}
	workloadSpec := object{"selector": object{"matchLabels": labels}, "template": object{"metadata": object{"labels": labels}, "spec": podSpec}}
	if kind == "Deployment" {
		workloadSpec["replicas"] = 2
	}
	return []object{
		{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": system(name)},
		{"apiVersion": "apps/v1", "kind": kind, "metadata": system(name), "spec": workloadSpec},
	}
}

func system(name string) object { return object{"name": name, "namespace": "kube-system"} }

func binding(name, role string, groups ...string) object {
	const rbac = "rbac.authorization.k8s.io"
	var subjects []object
	for _, group := range groups {
		subjects = append(subjects, object{"apiGroup": rbac, "kind": "Group", "name": group})
	}
	return object{
		"apiVersion": rbac + "/v1", "kind": "ClusterRoleBinding", "metadata": object{"name": name},
		"roleRef": object{"apiGroup": rbac, "kind": "ClusterRole", "name": role}, "subjects": subjects,
	}
}
