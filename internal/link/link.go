// Package link connects a stock Talos control plane to a dedicated etcd tier.
//
// Talos fixes kube-apiserver to the etcd on 127.0.0.1. The link gives the API server an egress
// selector that sends every etcd connection, as HTTP CONNECT, to a Unix socket. An HAProxy static pod
// owns the socket and passes the bytes, still encrypted, to a ready member that it found in DNS.
// The local etcd that Talos insists on founds a cluster of one, and holds nothing.
package link

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/firewall"
)

// DefaultImage is the official HAProxy image that the link runs unless the user names another.
const DefaultImage = "docker.io/library/haproxy:3.2.26-alpine"

// imageForm is a repository, a tag of the release series that the configuration is written for, and perhaps a digest.
var imageForm = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*(:\d+)?(/[a-z0-9][a-z0-9._-]*)*:v?3\.2([.-][\w.-]+)?(@sha256:[0-9a-f]{64})?$`)

// CheckImage returns an image's name without the space around it, or says why the link cannot run it.
func CheckImage(image string) (string, error) {
	if image = strings.TrimSpace(image); !imageForm.MatchString(image) {
		return "", fmt.Errorf("is not an image with a tag of HAProxy 3.2; write it like %s, with a digest after the tag if you want one", DefaultImage)
	}
	return image, nil
}

// What a user's patch must leave alone.
const (
	// PodName is the name of the static pod.
	PodName = "etcd-link"
	// SelectorDir holds the egress selector's file, on the machine and in the API server.
	SelectorDir = "/var/etcd-link"
	// SocketDir holds the socket, on the machine and in both pods.
	SocketDir = "/run/etcd-link"

	selectorFile = SelectorDir + "/egress.yaml"
	socket       = SocketDir + "/etcd.sock"
	// user is the API server's: only it may open the socket.
	user = 65534
)

var (
	//go:embed haproxy.cfg
	haproxyConfig string
	//go:embed link.lua
	script string
)

// Tiers holds the DNS names that resolve to each tier's members. Events may be empty.
type Tiers struct{ Main, Events []string }

// eventsAddress is where the API server believes Events to be. Nothing listens there: the port only tells the link
// which tier is meant, and the host is the name in the members' certificates.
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
		// Twice the largest tier: an address stays for a while after it has left DNS.
		text += fmt.Sprintf("  server-template h%d- 14 %s.:%d\n", i, host, firewall.EtcdClientPort)
	}
	return text
}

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
			// A change to a file reboots the machine, so the one file is constant and the rest is in the pod.
			"files": []object{{"path": selectorFile, "op": "create", "permissions": 0o444, "content": selector}},
			"pods":  []object{pod(tiers, image)},
		},
		"cluster": object{
			"apiServer": object{
				"extraArgs": args,
				"extraVolumes": []object{
					{"hostPath": SelectorDir, "mountPath": SelectorDir, "readonly": true},
					{"hostPath": SocketDir, "mountPath": SocketDir},
				},
			},
			// With these, etcd founds itself under any host name, and Talos waits for no bootstrap call.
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
					"runAsUser": 0, "runAsGroup": user, "readOnlyRootFilesystem": true, "allowPrivilegeEscalation": false,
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
