package addons

import (
	"path"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	namespace = metav1.NamespaceSystem
	// Every object has this label, and no object without it is changed or deleted.
	managerLabel, managerName = "app.kubernetes.io/managed-by", "kubetier"
)

// Object is a Kubernetes object in the form in which it is applied.
type Object = map[string]any

// manifest is a Kubernetes object of a type from k8s.io/api.
type manifest interface {
	metav1.Object
	runtime.Object
}

func typeMeta(version schema.GroupVersion, kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: version.String(), Kind: kind}
}

func clusterScoped(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{managerLabel: managerName}}
}

func namespaced(name string) metav1.ObjectMeta {
	metadata := clusterScoped(name)
	metadata.Namespace = namespace
	return metadata
}

func apiPath(m manifest) string {
	resource, _ := meta.UnsafeGuessKindToResource(m.GetObjectKind().GroupVersionKind())
	prefix := path.Join("/apis", resource.Group, resource.Version)
	if resource.Group == "" {
		prefix = path.Join("/api", resource.Version)
	}
	if m.GetNamespace() != "" {
		prefix = path.Join(prefix, "namespaces", m.GetNamespace())
	}
	return path.Join(prefix, resource.Resource, m.GetName())
}

// toObject drops the fields that the API types encode even when they are unset. Server-side apply would make us their
// manager, and they would change the digest of the objects, which is a stored input of the add-ons' resource.
func toObject(m manifest) (Object, error) {
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(m)
	if err != nil {
		return nil, err
	}
	delete(object, "status")
	if strategy, _, _ := unstructured.NestedMap(object, "spec", "updateStrategy"); len(strategy) == 0 {
		unstructured.RemoveNestedField(object, "spec", "updateStrategy")
	}
	return object, nil
}
