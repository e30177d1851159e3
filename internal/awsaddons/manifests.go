// Package awsaddons puts the AWS cloud controller and the EBS CSI driver into a cluster, and takes what they made out
// of AWS before the cluster goes.
package awsaddons

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/constants"
)

// Settings say what a cluster runs. The zero value is nothing.
type Settings struct {
	// ClusterID names the cluster in AWS tags.
	ClusterID           string `json:"clusterId"`
	CloudController     bool   `json:"cloudController"`
	Volumes             bool   `json:"volumes"`
	DefaultStorageClass bool   `json:"defaultStorageClass"`
	KubernetesVersion   string `json:"kubernetesVersion"`
	// Images replaces images, by the last part of their names.
	Images map[string]string `json:"images"`
}

const (
	controllerImage = "cloud-controller-manager"
	driverImage     = "aws-ebs-csi-driver"
)

// controllerVersions gives the controller's release for each Kubernetes minor.
var controllerVersions = map[string]string{
	"1.29": "v1.29.8", "1.30": "v1.30.8", "1.31": "v1.31.5", "1.32": "v1.32.1",
	"1.33": "v1.33.0", "1.34": "v1.34.3", "1.35": "v1.35.2", "1.36": "v1.36.1",
}

// driverImages are those of one release of the driver, which were tested together.
var driverImages = map[string]string{
	driverImage:                 "public.ecr.aws/ebs-csi-driver/aws-ebs-csi-driver:v1.55.0",
	"csi-provisioner":           "public.ecr.aws/csi-components/csi-provisioner:v6.1.1-eksbuild.1",
	"csi-attacher":              "public.ecr.aws/csi-components/csi-attacher:v4.11.0-eksbuild.1",
	"csi-resizer":               "public.ecr.aws/csi-components/csi-resizer:v2.1.0-eksbuild.1",
	"csi-node-driver-registrar": "public.ecr.aws/csi-components/csi-node-driver-registrar:v2.16.0-eksbuild.1",
}

// CheckImage says why an entry of Settings.Images is wrong, if it is.
func CheckImage(name, image string) error {
	if name != controllerImage && driverImages[name] == "" {
		return fmt.Errorf("replaces no image; use the key %s or one of %s", controllerImage, strings.Join(slices.Sorted(maps.Keys(driverImages)), ", "))
	}
	if last := image[strings.LastIndex(image, "/")+1:]; !strings.Contains(last, ":") || strings.ContainsAny(image, " \t\r\n") {
		return fmt.Errorf("is not a pinned image; write it like example.com/%s:v1.2.3", name)
	}
	return nil
}

// Object is a Kubernetes object.
type Object = map[string]any

// Objects returns all that the settings put into a cluster, by API path.
func (s Settings) Objects() (map[string]Object, error) {
	var objects []Object
	if s.CloudController {
		minor := s.KubernetesVersion[:max(0, strings.LastIndex(s.KubernetesVersion, "."))]
		if controllerVersions[minor] == "" && s.Images[controllerImage] == "" {
			return nil, fmt.Errorf("no cloud controller is known for Kubernetes %s; name one in aws.images.%s", s.KubernetesVersion, controllerImage)
		}
		objects = cloudController(cmp.Or(s.Images[controllerImage], "registry.k8s.io/provider-aws/cloud-controller-manager:"+controllerVersions[minor]))
	}
	if s.Volumes {
		objects = slices.Concat(objects, s.volumeController(), s.volumeNodes(), s.storage())
	}
	byPath := map[string]Object{}
	for _, object := range objects {
		byPath[pathOf(object)] = object
	}
	return byPath, nil
}

func pathOf(object Object) string {
	path := "/apis/" + object["apiVersion"].(string)
	if path == "/apis/v1" {
		path = "/api/v1"
	}
	metadata := object["metadata"].(Object)
	if metadata["namespace"] != nil {
		path += "/namespaces/" + namespace
	}
	plural := strings.ToLower(object["kind"].(string)) + "s"
	return fmt.Sprintf("%s/%s/%s", path, strings.Replace(plural, "classs", "classes", 1), metadata["name"])
}

const (
	namespace = "kube-system"
	rbac      = "rbac.authorization.k8s.io"
	storage   = "storage.k8s.io"
	// Every object has this label, and no object without it is changed or deleted.
	managerLabel, managerName = "app.kubernetes.io/managed-by", "kubetier"
	// kubePrismPort is where generated Talos configs put KubePrism.
	kubePrismPort = 7445
)

func global(apiVersion, kind, name string, body Object) Object {
	body["apiVersion"], body["kind"] = apiVersion, kind
	body["metadata"] = Object{"name": name, "labels": Object{managerLabel: managerName}}
	return body
}

func namespaced(apiVersion, kind, name string, body Object) Object {
	global(apiVersion, kind, name, body)["metadata"].(Object)["namespace"] = namespace
	return body
}

// may is an RBAC rule. Resources and verbs are separated by spaces.
func may(group, resources, verbs string) Object {
	return Object{"apiGroups": []string{group}, "resources": strings.Fields(resources), "verbs": strings.Fields(verbs)}
}

func binding(account, kind, role string) Object {
	return Object{
		"roleRef":  Object{"apiGroup": rbac, "kind": kind, "name": role},
		"subjects": []Object{{"kind": "ServiceAccount", "name": account, "namespace": namespace}},
	}
}

// account is a service account with rights in the whole cluster.
func account(name string, rules ...Object) []Object {
	role := "kubetier:" + name
	return []Object{
		namespaced("v1", "ServiceAccount", name, Object{}),
		global(rbac+"/v1", "ClusterRole", role, Object{"rules": rules}),
		global(rbac+"/v1", "ClusterRoleBinding", role, binding(name, "ClusterRole", role)),
	}
}

// election lets an account's pods elect a leader.
func election(name string) []Object {
	role := "kubetier:" + name
	return []Object{
		namespaced(rbac+"/v1", "Role", role, Object{"rules": []Object{may("coordination.k8s.io", "leases", "get list watch create update")}}),
		namespaced(rbac+"/v1", "RoleBinding", role, binding(name, "Role", role)),
	}
}

// daemonSet runs a pod on the host's network, the only place from which a hop limit of 1 lets it reach the metadata service.
func daemonSet(name string, pod Object) Object {
	pod["hostNetwork"], pod["serviceAccountName"], pod["tolerations"] = true, name, []Object{{"operator": "Exists"}}
	pod["priorityClassName"] = "system-node-critical"
	labels := Object{"app.kubernetes.io/name": name}
	return namespaced("apps/v1", "DaemonSet", name, Object{"spec": Object{
		"selector": Object{"matchLabels": labels},
		"template": Object{"metadata": Object{"labels": labels}, "spec": pod},
	}})
}

// controller runs without privileges on the control plane, whose machines alone have the IAM role.
func controller(name string, pod Object) Object {
	const nobody = 65534
	pod["nodeSelector"] = Object{constants.LabelNodeRoleControlPlane: ""}
	pod["securityContext"] = Object{
		"runAsNonRoot": true, "runAsUser": nobody, "runAsGroup": nobody, "fsGroup": nobody, "seccompProfile": Object{"type": "RuntimeDefault"},
	}
	return daemonSet(name, pod)
}

// container reaches the API through KubePrism, which needs neither kube-proxy nor a CNI.
func container(name, image string, args ...string) Object {
	return Object{
		"name": name, "image": image, "args": args,
		"env": []Object{
			{"name": "KUBERNETES_SERVICE_HOST", "value": "127.0.0.1"},
			{"name": "KUBERNETES_SERVICE_PORT", "value": fmt.Sprint(kubePrismPort)},
		},
		"resources":                Object{"requests": Object{"cpu": "10m", "memory": "40Mi"}},
		"terminationMessagePolicy": "FallbackToLogsOnError",
		"securityContext": Object{
			"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": Object{"drop": []string{"ALL"}},
		},
	}
}
