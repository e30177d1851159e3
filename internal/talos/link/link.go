// Package link connects a stock Talos control plane to a dedicated etcd tier.
//
// Talos always points kube-apiserver at the etcd on 127.0.0.1. The link gives the API server an egress
// selector that sends every etcd connection, as HTTP CONNECT, to a Unix socket. An HAProxy static pod
// owns the socket and passes the bytes, still encrypted, to a ready member that it found in DNS.
// Talos always runs an etcd on the machine too. That one is a cluster of one member, and stays empty.
package link

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/aws/firewall"
	"github.com/kubetier/pulumi-kubetier/internal/compat"
)

// DefaultImage is the official HAProxy image that the link runs unless the user names another.
const DefaultImage = compat.HAProxyImage

// imagePattern matches a repository, a tag in the supported release series of HAProxy, and an optional digest.
var imagePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*(:\d+)?(/[a-z0-9][a-z0-9._-]*)*:v?` +
	regexp.QuoteMeta(compat.HAProxySeries) + `([.-][\w.-]+)?(@sha256:[0-9a-f]{64})?$`)

// CheckImage returns an image's name with surrounding white space removed, or says why the link cannot run it.
func CheckImage(image string) (string, error) {
	if image = strings.TrimSpace(image); !imagePattern.MatchString(image) {
		return "", fmt.Errorf("is not an image with a tag of HAProxy %s; write it like %s, with a digest after the tag if you want one",
			compat.HAProxySeries, DefaultImage)
	}
	return image, nil
}

const (
	// PodName is the name of the static pod.
	PodName = "etcd-link"
	// selectorDir holds the egress selector's file, on the machine and in the API server.
	selectorDir = "/var/etcd-link"
	// SocketDir holds the socket, on the machine and in both pods.
	SocketDir = "/run/etcd-link"

	selectorFile = selectorDir + "/egress.yaml"
	socket       = SocketDir + "/etcd.sock"
	// apiServerUser is the user and group ID of kube-apiserver, which alone may open the socket.
	apiServerUser = 65534
)

// Both files go into the machine config as they are. Any edit, even to a comment, restarts the link in every cluster.
var (
	//go:embed haproxy.cfg
	haproxyConfig string
	//go:embed link.lua
	script string
)

// Tiers holds the DNS names that resolve to each tier's members. Events may be empty.
type Tiers struct{ Main, Events []string }

// eventsAddress is the etcd address that the API server is given for Events. Nothing listens there. The port tells the
// link which tier the connection is for, and the host is one that the members' certificates are valid for.
const eventsAddress = "127.0.0.1:2479"

// Config returns HAProxy's configuration.
func Config(tiers Tiers) string {
	text := strings.NewReplacer("@socket@", socket, "@health@", fmt.Sprint(firewall.EtcdHealthPort)).Replace(haproxyConfig)
	return text + backend("members", tiers.Main) + backend("events", tiers.Events)
}

// Script returns the Lua script that the configuration loads.
func Script() string { return strings.ReplaceAll(script, "@events@", eventsAddress) }

func backend(name string, hosts []string) string {
	text := "\nbackend " + name + "\n"
	for i, host := range hosts {
		// HAProxy keeps an address for a while after it has left DNS, so there are slots for twice the 7 members of the
		// largest tier.
		text += fmt.Sprintf("  server-template h%d- 14 %s.:%d\n", i, host, firewall.EtcdClientPort)
	}
	return text
}

// object is used in place of Kubernetes's types, which would encode empty fields such as the pod's status. The patch is
// part of the machine config, so other bytes would restart the API servers of every linked cluster.
type object = map[string]any

// Patch returns the link as a strategic merge patch for a control-plane machine.
// The machine's cluster.etcd.ca must also be the tier's client CA.
func Patch(tiers Tiers, image string) string {
	selector := fmt.Sprintf(`apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: etcd
    connection:
      proxyProtocol: HTTPConnect
      transport:
        uds:
          udsName: %s
`, socket)
	args := object{"egress-selector-config-file": selectorFile}
	if len(tiers.Events) > 0 {
		args["etcd-servers-overrides"] = "/events#https://" + eventsAddress
	}
	text, _ := json.Marshal(object{ // Plain values always encode.
		"machine": object{
			// Changing a file reboots the machine. So this file never changes, and the settings that can change are in
			// the pod.
			"files": []object{{"path": selectorFile, "op": "create", "permissions": 0o444, "content": selector}},
			"pods":  []object{pod(tiers, image)},
		},
		"cluster": object{
			"apiServer": object{
				"extraArgs": args,
				"extraVolumes": []object{
					{"hostPath": selectorDir, "mountPath": selectorDir, "readonly": true},
					{"hostPath": SocketDir, "mountPath": SocketDir},
				},
			},
			// With these arguments the machine's own etcd starts a cluster of one, whatever its host name is, and Talos
			// does not wait for a bootstrap call.
			"etcd": object{"extraArgs": object{"initial-cluster": "default=http://localhost:2380", "initial-cluster-state": "new"}},
		},
	})
	return string(text)
}

func pod(tiers Tiers, image string) object {
	return object{
		"apiVersion": "v1",
		"kind":       "Pod",
		"metadata":   object{"name": PodName, "namespace": "kube-system"},
		"spec": object{
			"hostNetwork":       true,
			"priorityClassName": "system-node-critical",
			"priority":          2000001000,
			"containers": []object{{
				"name":  "haproxy",
				"image": image,
				"command": []string{"sh", "-ec",
					`printf %s "$LINK_CONFIG" >/tmp/haproxy.cfg; printf %s "$LINK_SCRIPT" >/tmp/link.lua; exec haproxy -db -f /tmp/haproxy.cfg`},
				"env":       []object{{"name": "LINK_CONFIG", "value": Config(tiers)}, {"name": "LINK_SCRIPT", "value": Script()}},
				"resources": object{"requests": object{"cpu": "100m", "memory": "64Mi"}},
				// The socket's directory belongs to root. HAProxy binds as root, in the API server's
				// group, and then drops to the API server's user.
				"securityContext": object{
					"runAsUser": 0, "runAsGroup": apiServerUser, "readOnlyRootFilesystem": true, "allowPrivilegeEscalation": false,
					"capabilities": object{"drop": []string{"ALL"}, "add": []string{"SETUID", "SETGID"}},
				},
				"volumeMounts": []object{{"name": "socket", "mountPath": SocketDir}, {"name": "tmp", "mountPath": "/tmp"}},
			}},
			"volumes": []object{
				{"name": "socket", "hostPath": object{"path": SocketDir, "type": "DirectoryOrCreate"}},
				{"name": "tmp", "emptyDir": object{}},
			},
		},
	}
}
