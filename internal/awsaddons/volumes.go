package awsaddons

import (
	"cmp"
	"fmt"
	"slices"
)

const (
	driver = "ebs.csi.aws.com"
	socket = "/csi/csi.sock"
)

// plugin is a container that shares the driver's socket. None opens a port, so they cannot clash on the host's network.
func (s Settings) plugin(name string, args ...string) Object {
	c := container(name, cmp.Or(s.Images[name], driverImages[name]), args...)
	c["volumeMounts"] = []Object{{"name": "socket", "mountPath": "/csi"}}
	c["env"] = append(c["env"].([]Object), Object{"name": "CSI_NODE_NAME", "valueFrom": Object{"fieldRef": Object{"fieldPath": "spec.nodeName"}}})
	return c
}

func (s Settings) volumeController() []Object {
	const name = "ebs-csi-controller"
	sidecar := func(image string, args ...string) Object {
		c := s.plugin(image, append(args, "--csi-address="+socket, "--leader-election")...)
		// Before Kubernetes 1.34, VolumeAttributesClass has no v1.
		c["env"] = append(c["env"].([]Object), Object{"name": "ENABLE_VAC_FALLBACK", "value": "true"})
		return c
	}
	return slices.Concat(
		account(name,
			may("", "persistentvolumes", "get list watch create patch delete"),
			may("", "persistentvolumeclaims", "get list watch update"),
			may("", "persistentvolumeclaims/status", "patch"),
			may("", "nodes pods", "get list watch"),
			may("", "events", "list watch create update patch"),
			may(storage, "storageclasses csinodes volumeattributesclasses", "get list watch"),
			may(storage, "volumeattachments", "get list watch patch"),
			may(storage, "volumeattachments/status", "patch")),
		election(name),
		[]Object{controller(name, Object{
			"volumes": []Object{{"name": "socket", "emptyDir": Object{}}},
			"containers": []Object{
				s.plugin(driverImage, "controller", "--endpoint=unix://"+socket, "--k8s-tag-cluster-id="+s.ClusterID),
				// EC2 takes longer than the sidecars' default of 10 or 15 s.
				sidecar("csi-provisioner", "--timeout=1m", "--extra-create-metadata", "--default-fstype=ext4"),
				sidecar("csi-attacher", "--timeout=6m"),
				sidecar("csi-resizer", "--timeout=1m", "--handle-volume-inuse-error=false"),
			},
		})})
}

// volumeNodes need the metadata service, to count the machine's free attachments, and no AWS credentials.
func (s Settings) volumeNodes() []Object {
	const name, kubelet = "ebs-csi-node", "/var/lib/kubelet"
	mount := func(c Object, mounts ...Object) { c["volumeMounts"] = append(c["volumeMounts"].([]Object), mounts...) }
	host := func(name, path, kind string) Object {
		return Object{"name": name, "hostPath": Object{"path": path, "type": kind}}
	}

	node := s.plugin(driverImage, "node", "--endpoint=unix://"+socket)
	node["securityContext"] = Object{"privileged": true, "readOnlyRootFilesystem": true}
	mount(node, Object{"name": "kubelet", "mountPath": kubelet, "mountPropagation": "Bidirectional"}, Object{"name": "devices", "mountPath": "/dev"})
	registrar := s.plugin("csi-node-driver-registrar", "--csi-address="+socket, "--kubelet-registration-path="+kubelet+"/plugins/"+driver+"/csi.sock")
	mount(registrar, Object{"name": "registry", "mountPath": "/registration"})

	return append(
		account(name, may("", "nodes", "get list watch"), may(storage, "csinodes volumeattachments", "get list watch")),
		daemonSet(name, Object{
			"securityContext": Object{"runAsUser": 0, "runAsGroup": 0},
			"containers":      []Object{node, registrar},
			"volumes": []Object{
				host("socket", kubelet+"/plugins/"+driver, "DirectoryOrCreate"), host("registry", kubelet+"/plugins_registry", "Directory"),
				host("kubelet", kubelet, "Directory"), host("devices", "/dev", "Directory"),
			},
		}))
}

func (s Settings) storage() []Object {
	class := global(storage+"/v1", "StorageClass", "gp3", Object{
		"provisioner": driver, "parameters": Object{"type": "gp3", "encrypted": "true"},
		// A volume is made in the zone of the first pod that uses it.
		"volumeBindingMode": "WaitForFirstConsumer", "allowVolumeExpansion": true,
	})
	class["metadata"].(Object)["annotations"] = Object{"storageclass.kubernetes.io/is-default-class": fmt.Sprint(s.DefaultStorageClass)}
	return []Object{class, global(storage+"/v1", "CSIDriver", driver, Object{"spec": Object{"attachRequired": true, "fsGroupPolicy": "File"}})}
}
