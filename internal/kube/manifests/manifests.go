// Package manifests keeps a cluster's objects in line with a list of manifests, by server-side apply. It takes over the
// objects that Talos has created, and leaves alone the objects and the fields that belong to anybody else.
//
// An object is "edited" if its manifest differs from the one that was last applied, which the inventory holds. An edit
// takes effect or is refused. Trouble with an object that is not edited only gets a warning, since it is not new.
package manifests

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// API is the part of a Kubernetes client that this package needs. *kube.Client implements it.
type API interface {
	Get(ctx context.Context, path string, into any) error
	ApplyAs(ctx context.Context, manager, path string, dryRun bool, object, into any) error
	UpdateAs(ctx context.Context, manager, path string, dryRun bool, object, into any) error
	SetManagedFields(ctx context.Context, path, resourceVersion string, entries []metav1.ManagedFieldsEntry) error
	DeleteExactly(ctx context.Context, path string, uid types.UID) error
}

// Object is one object of a manifest.
type Object struct {
	// Source names the manifest in messages.
	Source  string                     `json:"source"`
	Content *unstructured.Unstructured `json:"content"`
	// Secret says that no message may quote the object's values.
	Secret bool `json:"-"`
	// Default marks one of Talos's own objects, which the user may well have put another in place of.
	Default bool `json:"-"`
}

// Goal is what a cluster should hold.
type Goal struct {
	// Objects may hold one object twice, and then the first counts, as it does for Talos.
	Objects []Object
	// Unread lists the sources that are wanted, but whose objects are not known. What they had before is kept as it is.
	Unread []string
	// Before stands in for the inventory of a cluster that has none yet.
	Before []Object
}

// Parse reads YAML or JSON documents, and unwraps the lists among them.
func Parse(text string) (objects []*unstructured.Unstructured, _ error) {
	// The line before the text keeps the decoder from taking YAML that begins with a brace for JSON.
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader("#\n" + text)); ; {
		var document json.RawMessage
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, errors.New("is not valid YAML")
		}
		if len(document) == 0 || bytes.Equal(document, []byte("null")) || bytes.Equal(document, []byte("{}")) {
			continue
		}
		object := &unstructured.Unstructured{}
		if object.UnmarshalJSON(document) != nil {
			return nil, errNoKind
		}
		if !object.IsList() {
			objects = append(objects, normalize(object))
		} else if object.EachListItem(func(item runtime.Object) error {
			objects = append(objects, normalize(item.(*unstructured.Unstructured)))
			return nil
		}) != nil {
			return nil, errors.New("has a list whose items are not objects")
		}
	}
	// Nothing above checks the items of a list, and an inventory that held one without a kind could not be read again.
	// The inventory's decoder, like GroupVersionKind, finds no kind beside a malformed apiVersion.
	if slices.ContainsFunc(objects, func(object *unstructured.Unstructured) bool { return object.GroupVersionKind().Kind == "" }) {
		return nil, errNoKind
	}
	return objects, nil
}

var errNoKind = errors.New("has a document without an apiVersion and a kind")

// normalize drops what only the API server sets, as the output of `kubectl get` has it. It also encodes a Secret's
// stringData, because server-side apply would never remove a key that was given in that form.
func normalize(object *unstructured.Unstructured) *unstructured.Unstructured {
	delete(object.Object, "status")
	for _, field := range []string{"creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	if plain, found, _ := unstructured.NestedStringMap(object.Object, "stringData"); found && object.GroupVersionKind().GroupKind() == secretKind {
		data, _ := object.Object["data"].(map[string]any)
		if data == nil {
			data = map[string]any{}
		}
		for key, text := range plain {
			data[key] = base64.StdEncoding.EncodeToString([]byte(text))
		}
		object.Object["data"] = data
		delete(object.Object, "stringData")
	}
	return object
}

// describe names an object as "Deployment kube-system/coredns".
func describe(kind, namespace, name string) string {
	return fmt.Sprintf("%s %s", kind, strings.TrimPrefix(namespace+"/"+name, "/"))
}
