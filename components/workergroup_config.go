package components

import (
	"encoding/base64"
	"errors"
	"maps"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/names"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

// readConfigs makes the workers' user data.
func (w *workerBuilder) readConfigs(r *inputs.Reader, args *WorkerGroupArgs) {
	server := r.String("cluster.kubernetesVersion", w.cluster.KubernetesVersion).Check(names.Version)
	var kubelet inputs.Value[string]
	w.version, kubelet = readVersions(
		r.String("talosVersion", args.TalosVersion).Or(r.String("cluster.talosVersion", w.cluster.TalosVersion)),
		r.String("kubernetesVersion", args.KubernetesVersion).Or(server))
	if server.Known() {
		kubelet = kubelet.Check(func(v string) (string, error) { return v, talosconfig.CheckKubeletSkew(v, server.V) })
	}
	w.labels = inputs.Entries(inputs.Trimmed(r.StringMap("labels", args.Labels), strings.TrimSpace), checkWorkerLabel)
	taints := inputs.Each(r.Strings("taints", args.Taints), talosconfig.CleanTaint).Check(talosconfig.CheckTaints)
	if w.pool != nil {
		w.readPoolTags(r, taints)
	}
	join := r.Text("cluster.joinConfig", w.cluster.JoinConfig)

	config := talosconfig.Worker{JoinConfig: join.V, KubernetesVersion: kubelet.V}
	if w.labels.Known() {
		config.Labels = w.labels.V
	}
	if taints.Known() {
		config.Taints = taints.V
	}
	// With stand-ins for what does not exist yet, or is wrong, the first preview still finds bad patches.
	secretsSize := 0
	if !join.Known() || !kubelet.Known() {
		cluster := talosconfig.PlaceholderCluster(kubelet.V)
		cluster.CloudController = w.awsClusterID.Set
		config.JoinConfig, _ = cluster.JoinConfig() // Fixed values always encode.
		config.KubernetesVersion, secretsSize = cluster.KubernetesVersion, talosconfig.SecretsSize
	}
	w.makeUserData(r, config, secretsSize, inputs.From(join, kubelet, w.labels, taints, w.groupName))
}

// makeUserData makes one config for each zone, and one for each node with patches of its own.
// secretsSize is what the config lacks of its final size.
func (w *workerBuilder) makeUserData(r *inputs.Reader, config talosconfig.Worker, secretsSize int, shared inputs.Origin) {
	shared.Secret = true
	byZone := map[string]func(key string) (string, error){}
	var packer talosconfig.Packer
	// Machines with the same patches have the same name or none, so one config of each kind is read.
	namesByPatches := map[string][]string{}
	w.userData = make(map[string]pulumi.StringOutput, len(w.nodes))
	for _, node := range w.nodes {
		var text, path, zone string
		var err error
		if node.zone.Known() {
			zone = node.zone.V
		}
		if own := len(node.patches) > len(w.group.patches); own || w.pool != nil {
			if own {
				path = "nodes." + node.key + "."
			}
			text, err = w.configOf(node, zone, config).Render()
		} else {
			if byZone[zone] == nil {
				byZone[zone] = w.configOf(node, zone, config).ForKeys()
			}
			text, err = byZone[zone](labelOr(node.key, "node"))
		}
		if _, read := namesByPatches[path]; !read && len(node.patches) > 0 && !node.patched.Unknown {
			namesByPatches[path] = talosconfig.FixedNames(text)
		}
		for _, name := range namesByPatches[path] {
			w.fixedNames = append(w.fixedNames, node.fixedName(name, w.group))
		}
		data := packer.Pack(text)
		if err != nil && !node.patched.Unknown {
			node.failConfig(r, err)
		} else if size := len(data) + secretsSize; len(text) > talosconfig.MaxUserData && size > talosconfig.MaxUserData {
			r.Fail(path+"configPatches", nil, "make user data of %d bytes when compressed, and EC2 takes %d; move large files into an image or a DaemonSet",
				size, talosconfig.MaxUserData)
		}
		w.userData[node.key] = inputs.From(shared, node.zone, node.patched).AsString(base64.StdEncoding.EncodeToString(data))
	}
	if w.pool != nil && len(w.fixedNames) > 0 {
		r.Fail("configPatches", nil, "give all the pool's machines %s, and two machines cannot share a Node; remove that patch, and EC2 names each", w.fixedNames[0])
		w.fixedNames = nil
	}
	checkFixedNames(r, w.fixedNames)
}

// configOf adds a node's labels and patches to the group's config.
func (w *workerBuilder) configOf(node talosNode, zone string, config talosconfig.Worker) talosconfig.Worker {
	group := labelOr(w.groupName.V, "group")
	labels := map[string]string{talosconfig.GroupLabel: group}
	if w.pool == nil {
		labels = talosconfig.WorkerLabels(group, labelOr(node.key, "node"), zone)
	}
	maps.Copy(labels, config.Labels)
	config.Labels, config.Patches = labels, node.patches
	return config
}

// labelOr keeps a name that is unknown, or has been reported, from coming back as a complaint about the config.
func labelOr(name, standIn string) string {
	if _, err := names.Label(name); err != nil {
		return standIn
	}
	return name
}

func checkWorkerLabel(key, value string) error {
	if strings.HasPrefix(key, "kubetier/") || key == "node-role.kubernetes.io/control-plane" {
		return errors.New("has a reserved key; use one other than kubetier/* and node-role.kubernetes.io/control-plane")
	}
	return talosconfig.CheckLabel(key, value)
}
