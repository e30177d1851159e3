// Package addons installs the AWS cloud controller and the EBS CSI driver in a cluster. Before the cluster is destroyed,
// it has the cloud controller delete the load balancers that it created.
package addons

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/compat"
)

// Settings say which add-ons a cluster runs. The zero value runs none.
type Settings struct {
	// ClusterID names the cluster in AWS tags.
	ClusterID           string `json:"clusterId"`
	CloudController     bool   `json:"cloudController"`
	Volumes             bool   `json:"volumes"`
	DefaultStorageClass bool   `json:"defaultStorageClass"`
	KubernetesVersion   string `json:"kubernetesVersion"`
	// Images overrides images. A key is the last part of the default image's name, such as csi-attacher.
	Images map[string]string `json:"images"`
}

const (
	controllerImage = "cloud-controller-manager"
	driverImage     = "aws-ebs-csi-driver"
)

// CheckImage says why an entry of Settings.Images is wrong, if it is.
func CheckImage(name, image string) error {
	if driverImages := compat.VolumeDriverImages(); name != controllerImage && driverImages[name] == "" {
		return fmt.Errorf("replaces no image; use the key %s or one of %s", controllerImage, strings.Join(slices.Sorted(maps.Keys(driverImages)), ", "))
	}
	if last := image[strings.LastIndex(image, "/")+1:]; !strings.Contains(last, ":") || strings.ContainsAny(image, " \t\r\n") {
		return fmt.Errorf("is not a pinned image; write it like example.com/%s:v1.2.3", name)
	}
	return nil
}

// Objects returns the Kubernetes objects that the settings ask for, by API path.
func (s Settings) Objects() (map[string]Object, error) {
	image := cmp.Or(s.Images[controllerImage], compat.CloudControllerImage(s.KubernetesVersion))
	if s.CloudController && image == "" {
		return nil, fmt.Errorf("no cloud controller is known for Kubernetes %s; name one in aws.images.%s", s.KubernetesVersion, controllerImage)
	}
	byPath := map[string]Object{}
	for _, m := range s.manifests(image) {
		object, err := toObject(m)
		if err != nil {
			return nil, err
		}
		byPath[apiPath(m)] = object
	}
	return byPath, nil
}

// AllPaths returns the API path of every object that any settings ask for.
func AllPaths() (paths []string) {
	for _, m := range (Settings{CloudController: true, Volumes: true}).manifests("") {
		paths = append(paths, apiPath(m))
	}
	return paths
}

func (s Settings) manifests(cloudControllerImage string) (manifests []manifest) {
	if s.CloudController {
		manifests = cloudController(cloudControllerImage)
	}
	if s.Volumes {
		manifests = slices.Concat(manifests, s.csiController(), s.csiNode(), []manifest{s.storageClass(), csiDriver()})
	}
	return manifests
}
