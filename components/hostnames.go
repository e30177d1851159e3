package components

import (
	"crypto/sha256"
	"fmt"
	"sync"
	"weak"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/locate"
	"github.com/kubetier/pulumi-kubetier/internal/worker"
)

// fixedName is a host name that a machine's patches give it.
type fixedName struct {
	name, key string
	// path is the input to mend.
	path   string
	secret bool
}

func (n talosNode) fixedName(name string, group talosNode) fixedName {
	path := "configPatches"
	if len(n.patches) > len(group.patches) {
		path = "nodes." + n.key + "." + path
	}
	return fixedName{name: name, key: n.key, path: path, secret: n.patched.Secret}
}

func (f fixedName) String() string {
	if f.secret {
		return "a fixed host name"
	}
	return fmt.Sprintf("the fixed host name %q", f.name)
}

func (f fixedName) refuse(r *inputs.Reader, holder string) {
	r.Fail(f.path, nil, "give node %s %s, which %s has too, and two machines cannot share a Node or an etcd member; "+
		"give each its own name in its own configPatches, or let EC2 name them", f.key, f, holder)
}

// checkFixedNames refuses a name that two of a component's machines have, and warns of any other.
func checkFixedNames(r *inputs.Reader, fixed []fixedName) {
	keys := map[string]string{}
	for _, f := range fixed {
		if other, taken := keys[f.name]; taken {
			f.refuse(r, "node "+other)
			return
		}
		keys[f.name] = f.key
	}
	if len(fixed) > 0 {
		r.Warn(fixed[0].path, "give node %s %s. A replacement runs beside the old machine, so it will be refused unless the name changes too; "+
			"without the patch, EC2 names each machine", fixed[0].key, fixed[0])
	}
}

// workerNames says which worker has each fixed name, since two groups may ask for one before either has a Node. The groups
// of a program share nothing else: each has a provider process of its own, and in the plugin a context of its own.
var workerNames sync.Map

type workerName struct {
	// deployment is zero in the plugin, which serves only one. A Go process may run many, through the Automation API.
	deployment    weak.Pointer[pulumi.Context]
	cluster, name string
}

// claimNames refuses a fixed name that another group of this deployment has given to a worker of the same cluster.
func (w *workerBuilder) claimNames(ctx *pulumi.Context, r *inputs.Reader, component string) {
	if !w.anchor.Known() {
		return
	}
	for _, f := range w.fixedNames {
		key := workerName{cluster: w.anchor.V, name: f.name}
		if !locate.InPlugin {
			key.deployment = weak.Make(ctx)
		}
		own := fmt.Sprintf("node %s of the WorkerGroup %q", f.key, component)
		if holder, held := workerNames.LoadOrStore(key, own); held {
			f.refuse(r, holder.(string))
		}
	}
}

// reserveName returns the option that holds a worker's instance back while a live machine has its fixed name.
func (w *workerBuilder) reserveName(node talosNode, name string) (pulumi.ResourceOption, error) {
	digest := pulumi.All(node.fingerprint(w.settings), w.talosFleet.image(w.builder, node), w.network.subnet(node.zone, false), w.userData[node.key]).
		ApplyT(func(parts []any) string { return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts))) })
	reserved := &pulumi.CustomResourceState{}
	err := w.custom(worker.Hostname.Token, w.child(node.key), pulumi.Map{
		"name": node.patched.AsString(name), "group": w.groupName.AsString(w.groupName.V), "key": pulumi.String(node.key),
		"machine": digest, "api": w.api(),
	}, reserved, replaceable)
	return pulumi.DependsOn([]pulumi.Resource{reserved}), err
}
